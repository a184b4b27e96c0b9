"""What a command says before it runs anything: the plan, its estimates, and what it would ask SLURM for."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hydra.types import RunMode
from omegaconf import OmegaConf
from rich.console import Console

from components.conditions import Conditions
from components.errors import InputError
from components.wan.architecture import Architecture
from components.wan.shape import WanShape
from components.wan.transformer import WanTransformer
from components.weights.repository import Repository
from datamodules.media import write_video
from omnishuttle.ablation import ablate
from omnishuttle.catalogue import Catalogue
from omnishuttle.stages.allocation import Allocation
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.changes import remember
from omnishuttle.stages.footprint import block_bytes
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.recipe import plan
from omnishuttle.stages.slurm_task import rendezvous
from omnishuttle.stages.sweep import Entry, Sweep
from omnishuttle.training import train

CATALOGUE = Catalogue((str(Path(__file__).parent / "cluster" / "conf"),))
SPECK = ["scale=speck", "lirm=none"]
TRAINING, SAMPLING = SimpleNamespace(steps=1), SimpleNamespace(steps=0)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def paper(tmp_path):
    write_video(tmp_path / "a.mp4", torch.zeros(81, 3, 32, 32, dtype=torch.uint8), 16)
    (tmp_path / "scenes.jsonl").write_text(json.dumps({"id": "a", "prompt": "Night.", "video": "a.mp4"}))
    return ["scale=paper", "data=scenes", f"data.path={tmp_path / 'scenes.jsonl'}", "lirm=none"]


def launcher(*settings):
    overrides = ["hydra/launcher=slurm", *(f"hydra.launcher.{setting}" for setting in settings)]
    config = CATALOGUE.loader().load_configuration("train", overrides, RunMode.RUN, from_shell=False)
    return {**OmegaConf.to_container(config.hydra.launcher), "submitit_folder": ""}


def console():
    return Console(file=io.StringIO(), width=200)


def sweep_of(*overrides, slurm=None):
    recipe = plan([*overrides, "dry_run=true"], Ingredients(CATALOGUE, download=False))
    return Sweep([Entry(recipe, Path("out/tensorboard"))], CATALOGUE, console(), slurm)


def dry_run(*overrides, slurm=None):
    shown = console()
    assert train([("", [*overrides, "dry_run=true"])], CATALOGUE, shown, slurm)
    return shown.file.getvalue()


def test_a_paper_scale_dry_run_opens_no_model_and_writes_only_the_index(paper, monkeypatch):
    monkeypatch.setattr(Repository, "open", lambda source: pytest.fail(f"opened {source}"))
    text = dry_run(*paper, "experiment=dreamvideo_omni", slurm=launcher("nodes=2", "gpus_per_node=8"))
    assert "Estimates for 2 nodes of 8 GPUs, strategy=zero3" in text
    least, most = ((13 + 13 + slots) * 30 * 52 for slots in (2, 10))  # equal padding slots count as one
    assert re.search(rf"video-\w+ +1.42B +1.42B +{least:,}-{most:,} ", text)
    assert "not fit" not in text
    assert [str(path) for path in Path().glob("*/*/*")] == ["outputs/store/index"]


def test_a_dry_run_says_how_large_the_cache_may_grow(paper):
    text = dry_run(*paper, "experiment=dreamvideo_omni", "+data.videos.scenes.windows=1000")
    assert f"adds up to {1000 * (4 * 16 * 13 * 60 * 104 + 3 * 480 * 832) / 2**30:.1f} GB of latents" in text


def test_a_set_up_that_cannot_fit_says_so(paper):
    overrides = [*paper, "experiment=domainshuttle"]
    assert "not fit" not in dry_run(*overrides, slurm=launcher("nodes=4", "gpus_per_node=8"))
    text = dry_run(*overrides, "strategy=ddp", slurm=launcher("nodes=4", "gpus_per_node=8"))
    assert len(re.findall(r"will not fit in run.gpu_gb=80, at \d+ GB; try strategy=zero3", text)) == 4


def test_each_further_kind_of_sharding_needs_less(paper):
    cluster, strategies = launcher("gpus_per_node=8"), ("ddp", "zero2", "zero3", "zero3_offload")
    sweeps = [sweep_of(*paper, "experiment=dreamvideo_omni", f"strategy={name}", slurm=cluster) for name in strategies]
    sizes = [sweep.footprints()[0][1] for sweep in sweeps]
    assert [size.state for size in sizes] == sorted({size.state for size in sizes}, reverse=True)
    assert sizes[0].state == pytest.approx(16 * sizes[0].parameters + 0.5e9, rel=0.01)


@pytest.mark.parametrize("layout", ["dense", "packed"])
def test_counts_are_those_of_the_real_model_and_its_samples(layout):
    job, size = sweep_of(*SPECK, f"layout={layout}", "dropping.references=0").footprints()[-1]
    assembly = Assembly(job.settings, CATALOGUE)
    model, examples, lengths = assembly.transformer(), assembly.examples(), set()
    assert size.parameters == sum(p.numel() for p in model.parameters())
    assert size.parameters - size.trainable == sum(p.numel() for p in model.blocks[0].cross_attn.parameters())
    model.blocks[0].register_forward_pre_hook(lambda _, arguments: lengths.add(arguments[0].shape[1]))
    for number in range(6):
        conditions = assembly.conditioner(examples.collate([examples[number]]).inputs, model.injection)
        model(conditions.boxes, torch.tensor([500.0]), conditions)
    least, most = size.tokens
    assert lengths == {least} == {most} if layout == "dense" else least <= min(lengths) <= max(lengths) <= most


@pytest.mark.parametrize("bf16", [False, True])
def test_the_activation_formula_is_what_autograd_keeps(bf16):
    def kept(depth, frames):
        model = WanTransformer(Architecture(WanShape(64, 320, 2, depth, text_width=8, text_length=4)))
        latents, storages = torch.randn(1, 16, frames, 8, 8), {}

        def note(tensor):
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(note, lambda t: t), torch.autocast("cpu", enabled=bf16):
            model(latents, torch.tensor([500.0]), Conditions.of_text(torch.randn(1, 4, 8), latents))
        return sum(storage.nbytes() for storage in storages.values())

    per_block_and_token = (kept(2, 4) - kept(2, 2) - kept(1, 4) + kept(1, 2)) / (2 * 16)
    assert block_bytes(WanShape(64, 320, 2, 1), bf16) == pytest.approx(per_block_and_token, rel=0.15)


def test_a_table_estimates_every_kind_of_stage():
    shown, overrides = console(), ["scale=speck", "dry_run=true"]
    config = {"table": "omni_reward_weight", "seeds": [0], "out": "out", "dry_run": True}
    assert ablate(config, overrides, CATALOGUE, shown)
    estimated = set(re.findall(r"^(\w+)-\w{16} ", shown.file.getvalue().partition("Estimates")[2], re.MULTILINE))
    assert estimated >= {"pretrain", "video", "reward_model", "feedback"}


def begin(sweep, name, step):
    """Leave the store as a run that was killed in that stage leaves it."""
    (entry,) = sweep.entries
    remember(entry.store, entry.board, entry.recipe.stages)
    for job in sweep.jobs.values():
        job.folder.path.mkdir()
        job.folder.record.write_text(json.dumps({"identity": job.stage.identity}))
        if job.stage.name == name:
            (checkpoint := job.folder.checkpoints / f"step_{step:08d}").mkdir(parents=True)
            (checkpoint / "state.json").write_text(json.dumps({"version": 1, "step": step}))
            return job.folder
        job.folder.result.mkdir()
    raise KeyError(name)


def plan_text(*overrides):
    sweep = sweep_of(*SPECK, *overrides)
    sweep.print_plan()
    return sweep.console.file.getvalue()


def test_a_changed_config_says_what_changed_and_that_the_checkpoint_is_kept():
    old = begin(sweep_of(*SPECK, "stages.pretrain.lr=0.25"), "video", 7)
    same = plan_text("stages.pretrain.lr=0.25", "run.micro_batch=2")
    assert "resume at step 7" in same and "changed" not in same
    text = plan_text("stages.pretrain.lr=0.5", "stages.video.lr=0.125", "data.videos.originals.size=9")
    assert text.partition(f"the unfinished {old.path.name}, as these settings changed:\n")[2].splitlines() == [
        "  pretrain optimisation.lr: 0.25 -> 0.5",
        "  video optimisation.lr: 0.002 -> 0.125",
        "  video data.originals: other content",
        f"  Its checkpoint at step 7 is kept in {old.checkpoints}; the old settings continue from it.",
    ]
    old.result.mkdir()
    assert "changed" not in plan_text("stages.video.lr=0.125")


def test_training_takes_the_whole_allocation_and_sampling_one_device():
    allocation, keys = Allocation(launcher("nodes=4", "gpus_per_node=8")), ("nodes", "ntasks_per_node", "gpus_per_node")
    assert [allocation.request(TRAINING)[key] for key in keys] == [4, 8, 8]
    assert [allocation.request(SAMPLING)[key] for key in keys] == [1, 1, 1]
    assert (allocation.ranks.accelerator, allocation.ranks.count) == ("cuda", 32)


@pytest.mark.parametrize(
    ("gres", "devices", "one"),
    [("gpu:8", 8, "gpu:1"), ("gpu:h100:4", 4, "gpu:h100:1"), ("lscratch:9,gpu:a100", 1, "lscratch:9,gpu:a100:1")],
)
def test_gpus_may_be_named_by_gres(gres, devices, one):
    allocation = Allocation(launcher(f"gres='{gres}'"))
    training, sampling = allocation.request(TRAINING), allocation.request(SAMPLING)
    assert (training["gres"], training["ntasks_per_node"], sampling["gres"]) == (gres, devices, one)
    assert "gpus_per_node" not in training | sampling


def test_ranks_on_several_nodes_meet_on_the_first(monkeypatch):
    from submitit.slurm.slurm import SlurmJobEnvironment

    task = {"JOB_ID": 1230042, "NTASKS": 16, "JOB_NUM_NODES": 2, "NODEID": 1, "PROCID": 11, "LOCALID": 3}
    for name, value in {**task, "JOB_NODELIST": "gpu[07-08]"}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert rendezvous(SlurmJobEnvironment()) == {
        **{"RANK": "11", "LOCAL_RANK": "3", "WORLD_SIZE": "16", "NODE_RANK": "1"},
        **{"MASTER_ADDR": "gpu07", "MASTER_PORT": "20042"},
    }


@pytest.mark.parametrize(
    ("settings", "overrides", "message"),
    [
        (["nodes=0"], [], "nodes=0: must be 1 or more"),
        (["timeout_min=5"], [], "signal_delay_s=600"),
        (["gpus_per_node=2", "tasks_per_node=4"], [], "each GPU gets one task"),
        (["gpus_per_task=1"], [], "use gpus_per_node"),
        (["gpus_per_node=2"], ["run.devices=1"], "comes from hydra.launcher"),
        (["nodes=3"], [], "does not split evenly over 3"),
    ],
)
def test_a_senseless_allocation_is_refused_before_the_queue(settings, overrides, message):
    with pytest.raises(InputError, match=message):
        sweep_of(*SPECK, *overrides, slurm=launcher(*settings))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train -m hydra/launcher=submitit_local seed=0,1", "choose slurm"),
        ("inspect hydra/launcher=slurm scenes=a", "only train, ablate, curate submit"),
    ],
)
def test_a_launcher_that_cannot_serve_is_refused_without_importing_torch(arguments, message):
    line = [sys.executable, "-X", "importtime", "-m", "omnishuttle", *arguments.split()]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)
