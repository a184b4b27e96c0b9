"""`omnishuttle calibrate`: look for condition-aware RoPE's two time indices by the denoising loss.

DreamVideo-Omni's release does not say which it was trained with. A model should denoise best at its own.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt
from rich.console import Console
from torch import Tensor

from components.clip import Clip
from components.errors import InputError
from components.files import write_text
from components.flow import add_noise, seeded_noise, squared_error
from components.generator import Generator
from components.rope import ConditionAwareRoPE
from components.seeding import derive_seed
from components.weights.repository import Repository
from datamodules.progress import tracked
from datamodules.scenes import check_files, load_scenes, prepare
from datamodules.scenes.messages import validated
from omnishuttle.catalogue import Catalogue
from omnishuttle.models.folder import is_model_folder
from omnishuttle.models.limits import check_scene
from omnishuttle.models.opening import open_model
from omnishuttle.pipeline import Pipeline

FIELDS = ("reference_time", "padding_time")


class Search(BaseModel):
    seed: NonNegativeInt
    sigmas: list[Annotated[float, Field(gt=0, le=1)]] = Field(min_length=1)
    near: tuple[int, int]
    far: list[int]
    rounds: PositiveInt


class Trials:
    """Every candidate meets the same clips, noise and levels, so that their losses can be compared in pairs."""

    def __init__(self, generator: Generator, clips: list[Clip], search: Search) -> None:
        (self.model,) = generator.transformers
        self.cases, self.known = [], dict[ConditionAwareRoPE, Tensor]()
        for clip in clips:
            assert clip.video is not None
            conditions = generator.conditions(generator.collator([clip], [search.seed]))
            clean = generator.conditioner.encode_video(clip.video[None].to(generator.device))
            for sigma in search.sigmas:
                noise = seeded_noise([derive_seed(search.seed, clip.id, sigma)], [clean.shape[2]], clean)
                self.cases.append((clean, noise, clean.new_tensor([sigma]), conditions))

    @torch.no_grad()
    def losses(self, rope: ConditionAwareRoPE) -> Tensor:
        if rope not in self.known:
            self.model.architecture = replace(self.model.architecture, rope=rope)
            self.known[rope] = torch.cat(
                [
                    squared_error(
                        self.model(add_noise(clean, noise, sigma), 1000 * sigma, given), noise - clean, given.frames
                    )
                    for clean, noise, sigma, given in self.cases
                ]
            ).double()
        return self.known[rope]


def rank(trials: Trials, start: ConditionAwareRoPE, field: str, times: list[int]) -> list[dict[str, Any]]:
    """Candidates for one index, best first. One is `ruled_out` if it is two standard errors worse than the best."""
    losses = {time: trials.losses(replace(start, **{field: time})) for time in tracked(times, f"Trying each {field}")}
    order = sorted(times, key=lambda time: float(losses[time].mean()))
    gaps = {time: losses[time] - losses[order[0]] for time in order}
    return [
        {
            "time": time,
            "loss": float(losses[time].mean()),
            "ruled_out": bool(gap.mean() > 2 * gap.std() / len(gap) ** 0.5),
        }
        for time, gap in gaps.items()
    ]


def open_with_any_times(config: dict[str, Any], catalogue: Catalogue) -> Pipeline:
    path = str(config["model"])
    ours = not path.endswith(".safetensors") and is_model_folder(Repository.open(path))
    model = open_model(path, wan=config["wan"], **({} if ours else dict.fromkeys(FIELDS, 0)))
    if model.spec.rope["name"] != "condition_aware" or model.spec.boundary is not None:
        raise InputError(f"{path}: calibrate takes a model with one transformer and rope=condition_aware")
    return Pipeline(model, catalogue, config["device"])


def calibrate(config: dict[str, Any], catalogue: Catalogue, console: Console) -> dict[str, Any]:
    search, pipeline = validated(Search, config, Path()), open_with_any_times(config, catalogue)
    times = sorted({*range(search.near[0], search.near[1] + 1), *search.far})
    target, clips = Path(config["out"]) / "calibration.json", []
    if not times:
        raise InputError("near and far leave no time index to try")
    if target.exists():
        raise InputError(f"{target}: exists; move it or choose another out=")
    for scene in load_scenes(Path(str(config["scenes"])).expanduser()):
        if scene.video is None or not any(subject.references for subject in scene.subjects):
            raise InputError(f"{scene.where}: calibrating needs its video, and a subject with references")
        check_files(scene)
        clips.append(
            prepare(check_scene(scene, pipeline.spec, catalogue), pipeline.spec.format, pipeline.conditioner.geometry)
        )

    trials, result = Trials(pipeline.generator, clips, search), dict[str, Any](version=1)
    best = ConditionAwareRoPE(times[-1], times[-1])
    fields = FIELDS if pipeline.spec.layout["name"] == "dense" else FIELDS[:1]  # packed tokens have no padding
    for field in fields * search.rounds:
        result[field] = rank(trials, best, field, times)
        best = replace(best, **{field: result[field][0]["time"]})
    write_text(target, json.dumps(result, indent=1) + "\n")
    for field in fields:
        first, *others = (entry["time"] for entry in result[field] if not entry["ruled_out"])
        console.print(
            f"{field}={first} has the lowest loss; {len(others)} of {len(times) - 1} others are not ruled out",
            highlight=False,
        )
    return result
