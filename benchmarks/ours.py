"""A step of ours, put together from the same config and parts as `train` and `generate` use."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch

from benchmarks.cases import FULL_SIZE, Bench, Case
from benchmarks.workload import CONDITIONER, batch_of
from components.geometry import ClipFormat
from components.sampling import Experts, Sampler
from components.wan.architecture import Architecture
from components.wan.execution import Execution
from components.wan.transformer import WanTransformer
from datamodules.examples import Batch
from lightning_modules.objective import SupervisedObjective
from omnishuttle.catalogue import Catalogue
from omnishuttle.models.placement import lower_precision
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.footprint import footprint
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.job import Job
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.recipe import plan
from omnishuttle.stages.stage import Store

ONE_CARD = ("scale=paper", "backbone=wan21_1_3b", "strategy=auto", "data=world", "lirm=none", "supervised=[video]")


@cache
def full_size_job(case: Case) -> Job:
    catalogue = Catalogue()
    recipe = plan([*ONE_CARD, *case.overrides, f"frames={FULL_SIZE.frames}"], Ingredients(catalogue, download=False))
    return Job(recipe.generator[0], Store(Path()), catalogue, recipe.config["run"], recipe.strategy, {})


def our_architecture(case: Case) -> Architecture:
    job = full_size_job(case)
    return Assembly(job.settings, job.catalogue).model.architecture(job.catalogue)


def our_batch(
    case: Case, architecture: Architecture, format: ClipFormat, device: str, subjects: int, tracks: int
) -> Batch:
    return batch_of(format, subjects * (not case.plain), tracks * architecture.tracks, device)


def kept_bytes(job: Job, bench: Bench) -> float:
    """A block may keep as much of each token as `train` would let it at full size, in bf16, on one 80 GB card."""
    spare = footprint(job, Ranks("cuda", 1), CONDITIONER.geometry).spare_per_block(job.run["gpu_gb"])
    smaller = bench.format.height * bench.format.width / (FULL_SIZE.height * FULL_SIZE.width)
    return job.run["keep_share"] * spare * smaller * bench.dtype.itemsize / 2


def our_step(case: Case, bench: Bench, depth: int, subjects: int = 2, tracks: int = 32) -> Callable[[], object]:
    job = full_size_job(case)
    assembly = Assembly(job.settings, job.catalogue)
    architecture = our_architecture(case)
    model = WanTransformer(replace(architecture, shape=replace(architecture.shape, depth=depth))).to(bench.device)
    Execution(kept_bytes(job, bench), bench.compiled).apply(model)
    batch = our_batch(case, architecture, bench.format, bench.device, subjects, tracks)
    conditions = CONDITIONER(batch.inputs, model.injection)
    if not case.work.training:
        lower_precision(model, bench.dtype)
        sampler, negative = Sampler("euler", 1, 5.0, 5.0), CONDITIONER.text([""], conditions.text.device)
        return lambda: sampler(Experts([model]), torch.randn_like(conditions.boxes), conditions, negative)

    objective = SupervisedObjective(CONDITIONER, assembly.levels, job.settings["box_weight"], assembly.ccl())
    optimisation = assembly.optimisation()
    optimisation.freeze_rest(model)
    optimiser = optimisation.optimiser(model)

    def train() -> None:
        with torch.autocast(bench.device, torch.bfloat16, enabled=bench.bf16, cache_enabled=False):
            loss = objective(model, batch, conditions)["total"].mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), optimisation.clip, foreach=True)
        optimiser.step()
        optimiser.zero_grad()

    return train
