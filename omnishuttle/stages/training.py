"""Running a training stage."""

import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from callbacks.checkpoints import Checkpoints, last_step
from callbacks.ema import Ema
from callbacks.monitor import Monitor, RestartClock
from components.lirm import PAIR_LOSSES
from components.sampling import Sampler
from components.wan.execution import Execution
from datamodules.loading import Batching, Passes, Samples, loader
from datamodules.preferences.cached import CachedPairs
from lightning_modules.base import Plan, StageModule
from lightning_modules.export import export
from lightning_modules.reward_feedback import RewardFeedback, Rollout
from lightning_modules.reward_model import RewardModel
from lightning_modules.supervised import Supervised
from omnishuttle.models.folder import CONFIG
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.caching import assembly_of, draws_name
from omnishuttle.stages.footprint import footprint
from omnishuttle.stages.job import TIMING, WEIGHTS, Job
from omnishuttle.stages.networks import starting_generator, starting_reward_model, trained_reward_model
from omnishuttle.stages.preferences import pair_examples
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.reporting import Progress, open_board
from omnishuttle.stages.validating import loaded_metrics, validation


def execution(job: Job, assembly: Assembly, ranks: Ranks) -> Execution:
    run, gigabytes = job.run, job.run["gpu_gb"]
    if not run["checkpoint_blocks"]:
        return Execution(None, run["compile"])
    if ranks.accelerator == "cuda":
        gigabytes = min(gigabytes, torch.cuda.get_device_properties(ranks.device).total_memory / 2**30)
        gigabytes -= torch.cuda.memory_allocated(ranks.device) / 2**30  # by the validation metrics' models
    spare = footprint(job, ranks, assembly.conditioner.geometry).spare_per_block(gigabytes)
    return Execution(run["keep_share"] * spare, run["compile"])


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
