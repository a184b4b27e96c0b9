"""Sampling the test clips with a trained model, and scoring the samples."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from callbacks.board import add_gif, as_gif
from components.clip import Clip
from components.generator import Generator
from components.metrics.scoring import Cases, by_metric, score_clip
from components.seeding import derive_seed
from components.weights import Checkpoint
from datamodules.drawing import beside_references
from datamodules.media import write_video
from datamodules.source import Source
from omnishuttle.evaluation.choosing import build_metrics
from omnishuttle.models.folder import StoredModel
from omnishuttle.pipeline import Pipeline
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.job import WEIGHTS, Job
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.reporting import Progress, open_board

SCORES = "scores.json"


def stored_generator(job: Job, ranks: Ranks) -> Generator:
    spec = Assembly(job.settings, job.catalogue).spec(job.settings["sampler"])
    checkpoints = [Checkpoint.of_file(job.result_of(role) / WEIGHTS) for role in sorted(job.stage.parents)]
    return Pipeline(StoredModel(spec, checkpoints), job.catalogue, ranks.device, offload=len(checkpoints) > 1).generator


def probed(source: Source, case: int, probe: str | None) -> Clip:
    """The test clip, or a version that lacks what a score is meant to depend on."""
    clip = source.clip(case)
    if probe == "without_tracks":
        return replace(clip, tracks=clip.tracks[:0], track_owners=clip.track_owners[:0])
    if probe == "other_references":
        others = [s.reference_sets for s in source.clip((case + 1) % len(source)).subjects if s.reference_sets] or [[]]
        sets = [[images[:1] for images in others[n % len(others)]] for n in range(len(clip.subjects))]
        return replace(
            clip, subjects=[replace(s, reference_sets=own) for s, own in zip(clip.subjects, sets, strict=True)]
        )
    return clip


def sample(job: Job, ranks: Ranks, result: Path) -> None:
    """Videos are kept without loss, since compression would change their scores. A rerun keeps finished ones."""
    settings, batch = job.settings, job.run["micro_batch"]
    source, generator = Assembly(settings, job.catalogue).source(settings["test"]), stored_generator(job, ranks)
    count, kept = min(settings["cases"], len(source)), job.folder.checkpoints
    kept.mkdir(exist_ok=True)
    progress = Progress(job.folder.progress, count)
    for start in range(0, count, batch):
        cases = range(start, min(start + batch, count))
        if not all((kept / f"{case}.npz").exists() for case in cases):
            clips = [probed(source, case, settings["probe"]) for case in cases]
            videos = generator(clips, [derive_seed(settings["seed"], "test", case) for case in cases])
            for case, video in zip(cases, videos, strict=True):
                np.savez_compressed(kept / "draft.npz", video=video.numpy())
                (kept / "draft.npz").replace(kept / f"{case}.npz")
        progress(cases.stop)
    kept.rename(result / "videos")


def score(job: Job, ranks: Ranks, result: Path) -> None:
    sampled, videos = job.stage.parents["samples"].settings, job.result_of("samples") / "videos"
    source, metrics = Assembly(sampled, job.catalogue).source(sampled["test"]), build_metrics(job.settings["metrics"])
    count, scores = min(sampled["cases"], len(source)), {}
    progress = Progress(job.folder.progress, count)
    with open_board(job) as writer:
        for case in range(count):
            clip, video = source.clip(case), torch.from_numpy(np.load(videos / f"{case}.npz")["video"])
            scores[clip.id] = score_clip(metrics, video, clip)
            if case < job.settings["shown"]:
                shown = beside_references(video, clip)
                write_video(result / "videos" / f"{clip.id}.mp4", shown, clip.format.fps)
                add_gif(writer, f"test/{clip.id}", as_gif(shown, clip.format.fps), 0)
            progress()
    write_scores(result, by_metric(scores))


def write_scores(result: Path, cases: Cases) -> None:
    (result / SCORES).write_text(json.dumps({"version": 1, "cases": cases}))


def read_scores(result: Path) -> Cases:
    return json.loads((result / SCORES).read_bytes())["cases"]
