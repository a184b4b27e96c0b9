"""Setting up the sampling and scoring by which a training stage is watched."""

from dataclasses import replace
from typing import Any

from lightning import Callback
from torch.utils.tensorboard import SummaryWriter

from callbacks.checkpoints import Checkpoints
from callbacks.validation import Validation
from components.generator import Generator
from components.metrics.base import CaseMetric
from components.perception import Model
from components.sampling import Sampler
from omnishuttle.evaluation.choosing import build_metrics
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.caching import validation_clips
from omnishuttle.stages.job import Job
from omnishuttle.stages.ranks import Ranks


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
