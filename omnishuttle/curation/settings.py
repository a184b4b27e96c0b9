"""The settings of `curate`, checked."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from components.errors import InputError
from datamodules.limits import MAX_CLIP_FRAMES, MAX_CLIP_PIXELS
from datamodules.scenes.fields import File, Index, OneOrMany
from datamodules.scenes.messages import validated

SCENES, BENCHMARK, SUMMARY, WORK = "scenes.jsonl", "benchmark.jsonl", "curation.json", "work"
DROPPED, PAGE, PREVIEWS = "dropped.csv", "report.html", "previews"
MOST_VIEWS = 16


class Benchmark(BaseModel):
    share: Annotated[float, Field(ge=0, lt=1)]
    single: Index
    multi: Index
    seed: int


class Settings(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    source: File
    kind: str | None
    media: File | None
    out: File
    frames: Annotated[Index, Field(ge=2, le=MAX_CLIP_FRAMES)]
    fps: Annotated[float, Field(gt=0, le=1000)]
    pixels: Annotated[Index, Field(ge=32 * 32)]
    views: Annotated[Index, Field(le=MOST_VIEWS)]
    skip: Annotated[list[str], OneOrMany]
    steps: dict[str, dict[str, Any]]
    benchmark: Benchmark
    previews: Annotated[Index, Field(le=1000)]
    run: dict[str, Any]

    @property
    def skipped(self) -> dict[str, str]:
        """Why each step that does not run is left out. The option `none` of a model's group is `{}`."""
        lacking = {name: "no model is chosen for it" for name, step in self.steps.items() if {} in step.values()}
        return lacking | dict.fromkeys(self.skip, "skipped")

    @property
    def running(self) -> dict[str, dict[str, Any]]:
        return {name: step for name, step in self.steps.items() if name not in self.skipped}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if unknown := [name for name in self.skip if name not in self.steps]:
            raise ValueError(f"skip: there is no step {unknown[0]!r}; there are {', '.join(self.steps)}")
        if classless := [name for name, step in self.steps.items() if "_target_" not in step]:
            raise ValueError(f"steps.{classless[0]}: needs a _target_, which names its class")
        if self.frames * self.pixels > MAX_CLIP_PIXELS:
            raise ValueError(f"frames={self.frames} of pixels={self.pixels} pass the limit of {MAX_CLIP_PIXELS:,}")
        return self


def read_settings(config: dict[str, Any]) -> Settings:
    settings = validated(Settings, {**config, "source": str(config["source"])}, Path())
    out, source = settings.out.resolve(), settings.source.resolve()
    if out.exists() and not out.is_dir():
        raise InputError(f"out={out}: is a file, not a folder")
    if source in (out, out / SCENES, out / BENCHMARK):
        raise InputError(f"out={out}: is where the source is; choose another folder")
    taken = [name for name in (SCENES, BENCHMARK, DROPPED, PAGE, PREVIEWS) if (out / name).exists()]
    if taken and not any(out.glob(f"{WORK}/curate-*")):
        raise InputError(f"out={out}: holds a {taken[0]} that curate did not write; choose another folder")
    return settings
