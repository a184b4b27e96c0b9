"""A stage, with all that a process needs in order to run it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from omnishuttle.catalogue import Catalogue, Option
from omnishuttle.models.folder import ONE_EXPERT
from omnishuttle.stages.stage import STORE_VERSION, Stage, StageFolder, Store

WEIGHTS = ONE_EXPERT[0]  # in a training stage's result
TIMING = "timing.json"


@dataclass(frozen=True)
class Array:
    """Work on numbered items that any number of tasks can share. `begin` gives a task its way to do one."""

    items: int
    begin: Callable[[torch.device], Callable[[int], Any]]
    grain: int = 1  # the fewest items that are worth a task


@dataclass(frozen=True)
class Job:
    stage: Stage
    store: Store
    catalogue: Catalogue
    run: dict[str, Any]  # the config's `run` block
    strategy: Option
    validation: dict[str, Any]  # the clips, sampler and metrics to watch training by
    boards: list[Path] = field(default_factory=list)  # the TensorBoard runs that show this stage
    array: Array | None = None
    cache: Stage | None = None  # the stage that fills the cache that this one reads; it is no part of the key

    @property
    def awaited(self) -> list[Stage]:
        """The stages that must finish first."""
        return [*self.stage.parents.values(), *([self.cache] if self.cache else [])]

    @property
    def folder(self) -> StageFolder:
        return self.store[self.stage]

    @property
    def settings(self) -> dict[str, Any]:
        return self.stage.settings

    @property
    def validation_cases(self) -> int:
        """None for the reward model, nor for one of two experts, which cannot sample alone."""
        samples = self.stage.kind != "reward_model" and self.settings["model"]["boundary"] is None
        return self.run["validate_cases"] if samples and self.run["validate_steps"] else 0

    def result_of(self, role: str) -> Path:
        return self.store[self.stage.parents[role]].result

    def write_record(self) -> None:
        record = {"version": STORE_VERSION, "identity": self.stage.identity, "settings": self.settings}
        self.folder.record.write_text(json.dumps(record, indent=1))
