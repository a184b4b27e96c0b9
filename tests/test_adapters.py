"""LoRA, exporting, and starting from a trained model."""

import re

import miniature
import pytest
import torch
from ranks import Probe, StopAt, Watch, attempt, distance, job_of, last_checkpoint, recipe, trained, varied
from safetensors.torch import load_file, save_file

from components.errors import InputError
from components.weights.names import PLAIN_WAN
from omnishuttle.models.opening import open_model
from omnishuttle.pipeline import Pipeline
from omnishuttle.stages.job import WEIGHTS

LORA = "lora={rank:2,alpha:6}"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def folder(store):
    job = job_of("video", store)
    trained(job)
    return job.folder.result


class FinalOutput(Watch):
    """What the model in training makes of its last input, after its last step."""

    def on_train_end(self, trainer, module):
        given = [self.passes[-1][name] for name in ("noisy", "timestep", "conditions")]
        with torch.no_grad():
            self.keep((given, module.model(*given)))


@pytest.mark.parametrize("overrides", [(), (LORA,)], ids=["partly frozen", "lora"])
def test_an_export_loads_strictly_and_gives_the_same_output(overrides, store, folder, tmp_path):
    job = varied(job_of("video", store, *overrides), tmp_path)
    trained(job, 1, [FinalOutput()])
    given, expected = FinalOutput.kept(job)
    (transformer,) = Pipeline.from_pretrained(job.folder.result, device="cpu").generator.transformers
    torch.testing.assert_close(transformer(*given), expected, atol=1e-5, rtol=1e-5)


def test_lora_changes_wans_layers_by_its_rank_and_new_modules_in_full(store):
    job = job_of("video", store, LORA, "run.save_steps=3")
    final, base = trained(job), load_file(job.result_of("base") / WEIGHTS)
    for name in base:
        adapted = re.fullmatch(r"blocks\.\d\.(self_attn\.(qkv\..|o)|ffn\.\d)\.weight", name)
        change = final[name] - base[name]
        assert torch.linalg.matrix_rank(change, atol=1e-6) == 2 if adapted else not change.any(), name
    change = final["blocks.0.self_attn.qkv.v_ref.weight"] - base["blocks.0.self_attn.qkv.v.weight"]
    assert torch.linalg.matrix_rank(change, atol=1e-6) > 2
    kept = {key.removeprefix("weight/") for key in last_checkpoint(job) if key.startswith("weight/")}
    assert {name for name in kept if ".lora_" not in name} == {name for name in final if not PLAIN_WAN.fullmatch(name)}


def test_lora_with_an_average_is_the_same_sharded_and_resumed(store, tmp_path):
    job = job_of("video", store, LORA, "ema=0.5")
    expected, sharded = trained(job), varied(job, tmp_path, "zero3", checkpoint_blocks=True)
    assert attempt(sharded, 2, [StopAt(2)]) == ["killed"] * 2
    assert distance(expected, trained(sharded, 2)) < 1e-5


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("lora={rank:0}", "lora.rank: must be greater than 0"),
        ("lora={rank:2,target:[a]}", "lora.target: Extra inputs"),
        ("lora={rank:2,targets:[transformer.blocks.*]}", "matches no linear layer"),
        ("lora={rank:2,targets:[*.cross_attn.*]}", "leave none of them to train"),
        ("ema=1.0", "ema: must be less than 1"),
        ("reference_time=100", "init=PATH, which is not set"),
    ],
)
def test_bad_settings_are_refused_when_planning(override, message):
    with pytest.raises(InputError, match=message):
        recipe(override)


class FirstWeights(Probe):
    def on_train_start(self, trainer, module):
        self.keep(module.model.state_dict())


def test_training_starts_from_a_model_folder_with_its_architecture(folder, tmp_path):
    overrides = (f"init={folder}", "experiment=dreamvideo_omni", "mot=domain_mot", "backbone.shape.depth=2")
    planned = recipe(*overrides, shape=None)
    assert planned.spec == open_model(folder).spec and "pretrain" not in [stage.name for stage in planned.stages]
    for name, prefix in (("video", ""), ("reward_model", "backbone.")):
        job = job_of(name, tmp_path, *overrides, "max_steps=1", shape=None)
        trained(job, 1, [FirstWeights()])
        first = {
            key.removeprefix(prefix): value for key, value in FirstWeights.kept(job).items() if key.startswith(prefix)
        }
        assert distance(first, {key: value for key, value in load_file(folder / WEIGHTS).items() if key in first}) == 0


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("mot=shared", "which has mot=domain_mot"),
        ("tracks=false", "which has tracks=True"),
        ("layout.slots=3", "which has layout.slots=10"),
        ("backbone.shape={depth:3}", "which has backbone.shape.depth=2"),
        ("backbone.source=elsewhere", "wan= says where the encoders are"),
    ],
)
def test_an_override_that_contradicts_the_starting_model_is_refused(override, message, folder):
    with pytest.raises(InputError, match=message):
        recipe(f"init={folder}", override, shape=None)


def test_the_starting_model_is_known_by_its_content_and_checked_strictly(folder, tmp_path):
    def key_of(name, tensors):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_bytes((folder / "config.json").read_bytes())
        save_file(tensors, tmp_path / name / WEIGHTS)
        return recipe(f"init={tmp_path / name}", shape=None).generator[0].key

    weights = load_file(folder / WEIGHTS)
    changed = weights | {"head.modulation": weights["head.modulation"] + 1}
    assert key_of("copy", weights) == recipe(f"init={folder}", shape=None).generator[0].key != key_of("other", changed)
    with pytest.raises(InputError, match="for which the model has no place"):
        key_of("adapter", weights | {"base_model.blocks.0.ffn.0.lora_A.weight": torch.zeros(2, 24)})


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(miniature, "TEXT_WIDTH", 24)  # as the miniature releases have it
        return miniature.make_wan(tmp_path_factory.mktemp("wan"))


@pytest.mark.parametrize(
    ("release", "stage", "expert"),
    [
        ("dreamvideo_omni", "video", 0),
        ("domainshuttle", "video_high_noise", 0),
        ("domainshuttle", "video_low_noise", 1),
    ],
)
def test_a_release_trains_on_under_zero3_with_wans_encoders(release, stage, expert, parity_dir, encoders, tmp_path):
    overrides = (
        f"init={parity_dir / release}",
        f"wan={encoders}",
        "lirm=none",
        "stages.video={steps:1,batch:2,lr:1e-3}",
    )
    job = varied(job_of(stage, tmp_path, *overrides, shape=None), tmp_path, "zero3", checkpoint_blocks=True)
    start = open_model(parity_dir / release, wan=encoders).checkpoints[expert]
    assert 0 < distance(trained(job, 2), {name: start.read(name).float() for name in start.entries}) < 1e-3
