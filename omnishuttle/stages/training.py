"""Running a training stage."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from callbacks.checkpoints import Checkpoints, last_step
from callbacks.ema import Ema
from callbacks.monitor import Monitor, RestartClock
from callbacks.validation import Validation
from components.generator import Generator
from components.lirm import PAIR_LOSSES
from components.metrics.base import CaseMetric
from components.perception import Model
from components.sampling import Sampler
from components.seeding import derive_seed
from components.wan.execution import Execution
from components.wan.initialisation import start_local
from components.weights import Checkpoint, load_weights, open_wan
from datamodules.loading import Batching, Passes, Samples, loader
from datamodules.preferences.cached import CachedPairs
from lightning_modules.base import Plan, StageModule
from lightning_modules.export import export
from lightning_modules.optimisation import is_block_matrix
from lightning_modules.reward_feedback import RewardFeedback, Rollout
from lightning_modules.reward_model import RewardModel
from lightning_modules.strategies.state import editing, writing
from lightning_modules.supervised import Supervised
from omnishuttle.evaluation.choosing import build_metrics
from omnishuttle.models.folder import CONFIG
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.caching import assembly_of, draws_name, validation_clips
from omnishuttle.stages.footprint import footprint
from omnishuttle.stages.job import TIMING, WEIGHTS, Job
from omnishuttle.stages.preferences import pair_examples
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.reporting import Progress, open_board
from omnishuttle.stages.starting import WanPart, open_init


def init_checkpoint(job: Job) -> Checkpoint:
    return open_init(job.settings["init"]).checkpoints[job.settings["expert"]]


def base_checkpoint(job: Job) -> Checkpoint:
    if "init" in job.settings:
        whole = init_checkpoint(job)
        return WanPart(whole.repository, whole.files, whole.foreign)
    if "base" in job.stage.parents:
        return Checkpoint.of_file(job.result_of("base") / WEIGHTS)
    return open_wan(job.settings["base"]["source"]).checkpoints[job.settings["expert"]]


def execution(job: Job, assembly: Assembly, ranks: Ranks) -> Execution:
    run, gigabytes = job.run, job.run["gpu_gb"]
    if not run["checkpoint_blocks"]:
        return Execution(None, run["compile"])
    if ranks.accelerator == "cuda":
        gigabytes = min(gigabytes, torch.cuda.get_device_properties(ranks.device).total_memory / 2**30)
        gigabytes -= torch.cuda.memory_allocated(ranks.device) / 2**30  # by the validation metrics' models
    spare = footprint(job, ranks, assembly.conditioner.geometry).spare_per_block(gigabytes)
    return Execution(run["keep_share"] * spare, run["compile"])


def starting_generator(job: Job, assembly: Assembly) -> nn.Module:
    torch.manual_seed(derive_seed(job.settings["seed"], "weights"))
    transformer = assembly.transformer()
    if "generator" in job.stage.parents:
        load_weights(transformer, Checkpoint.of_file(job.result_of("generator") / WEIGHTS), writing=writing)
    elif "init" in job.settings:
        load_weights(transformer, init_checkpoint(job), writing=writing)
    elif "base" in job.stage.parents or "base" in job.settings:
        load_weights(transformer, base_checkpoint(job), as_base=True, writing=writing)
    else:
        with editing(p for name, p in transformer.named_parameters() if not is_block_matrix(name, p)):
            start_local(transformer, job.settings["local_heads"])
    return transformer


def starting_reward_model(job: Job, assembly: Assembly) -> nn.Module:
    torch.manual_seed(derive_seed(job.settings["seed"], "reward weights"))
    network: Any = assembly.reward_network()
    load_weights(network.backbone, base_checkpoint(job), as_base=True, writing=writing)
    return network


def trained_reward_model(job: Job) -> nn.Module:
    network = Assembly(job.stage.parents["reward_model"].settings, job.catalogue).reward_network()
    load_weights(network, Checkpoint.of_file(job.result_of("reward_model") / WEIGHTS), writing=writing)
    return network


def module_and_samples(job: Job, assembly: Assembly, ranks: Ranks) -> tuple[StageModule, Samples]:
    settings = job.settings
    first_step = last_step(job.folder.checkpoints)
    plan = Plan(
        assembly.optimisation(),
        first_step,
        settings["precision"] == "bf16",
        assembly.lora(),
        execution(job, assembly, ranks),
    )
    if job.stage.kind == "reward_model":
        build, loss = partial(starting_reward_model, job, assembly), PAIR_LOSSES[settings["lirm"]["loss"]]
        pairs, cache = pair_examples(job, assembly), assembly.cache
        samples = CachedPairs(pairs, cache, draws_name(job.cache)) if cache and job.cache else pairs
        return RewardModel(build, plan, assembly.conditioner, assembly.levels, loss), samples
    common = (partial(starting_generator, job, assembly), plan, assembly.objective())
    if job.stage.kind == "supervised":
        return Supervised(*common), assembly.examples()
    rollout = Rollout(Sampler(**settings["rollout"]).exact(), assembly.seed, settings["last_steps"])
    return RewardFeedback(
        *common, partial(trained_reward_model, job), rollout, settings["reward_weight"]
    ), assembly.examples()


def loaded_metrics(job: Job, ranks: Ranks) -> dict[str, CaseMetric]:
    """Weights that are missing, or that do not fit, stop the stage before it has work to lose."""
    metrics = build_metrics(job.validation["metrics"], str(ranks.device)) if job.validation_cases else {}
    for metric in metrics.values():
        for part in vars(metric).values():
            _ = isinstance(part, Model) and part.network
    return metrics


def validation(
    job: Job,
    assembly: Assembly,
    ranks: Ranks,
    metrics: dict[str, CaseMetric],
    writer: SummaryWriter | None,
    checkpoints: Checkpoints,
) -> list[Callback]:
    if not job.validation_cases:
        return []
    sampler = Sampler(**job.validation["sampler"]).exact()
    clips = validation_clips(assembly, job.validation["test"], job.validation_cases)
    if job.settings["dropping"].get("references") == 1:
        clips = [replace(clip, subjects=[replace(s, reference_sets=[]) for s in clip.subjects]) for clip in clips]

    def generator_of(transformer: Any) -> Generator:
        return Generator([transformer], assembly.conditioner, assembly.collator, sampler, ranks.device)

    prefix = f"{job.stage.name}_validation"
    return [Validation(writer, prefix, job.run["validate_steps"], clips, generator_of, metrics, checkpoints)]


def train(job: Job, ranks: Ranks, result: Path, extra: Callable[[Checkpoints], list[Callback]] = lambda _: []) -> None:
    """Every rank calls this. The first writes `result`. `extra` gives further callbacks, which may ask for a save."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    assembly, run, steps = assembly_of(job), job.run, job.stage.steps
    metrics = loaded_metrics(job, ranks)
    module, samples = module_and_samples(job, assembly, ranks)
    batching = Batching(job.settings["batch"], ranks.count, run["micro_batch"])
    writer = open_board(job) if ranks.first else None
    report: Callable[[int, str], None] = Progress(job.folder.progress, steps) if ranks.first else lambda *_: None
    monitor = Monitor(writer, job.stage.name, batching.batch, run["log_steps"], report)
    ema = Ema(job.settings.get("ema"))
    checkpoints = Checkpoints(job.folder.checkpoints, run["save_minutes"], run["save_steps"], ema)
    trainer = Trainer(
        accelerator=ranks.accelerator,
        devices=ranks.devices,
        num_nodes=ranks.nodes,
        strategy=job.catalogue.factory("strategy", job.strategy)(ranks.count, ranks.accelerator),
        plugins=[LightningEnvironment()],
        max_epochs=1,
        accumulate_grad_batches=batching.accumulation,
        callbacks=[
            ema,
            monitor,
            checkpoints,
            *validation(job, assembly, ranks, metrics, writer, checkpoints),
            *extra(checkpoints),
            RestartClock(monitor),
        ],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
    trainer.fit(
        module, loader(samples, Passes(batching, range(module.plan.first_step, steps), ranks.rank), run["workers"])
    )
    if module.step != steps:
        raise RuntimeError(f"training stopped at step {module.step} of {steps}")
    export(module, result / WEIGHTS, ema.averages)
    if writer:
        writer.close()
        timing = {"seconds_per_step": monitor.seconds_per_step} if monitor.durations else {}
        (result / TIMING).write_text(json.dumps(timing))
        if job.stage.kind != "reward_model" and assembly.model.boundary is None:
            (result / CONFIG).write_text(assembly.spec(job.validation["sampler"]).model_dump_json(indent=2), "utf-8")
