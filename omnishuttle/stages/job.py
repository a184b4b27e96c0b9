"""A stage, with all that a process needs in order to run it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omnishuttle.catalogue import Catalogue, Option
from omnishuttle.models.folder import ONE_EXPERT
from omnishuttle.stages.stage import Stage, StageFolder, Store

WEIGHTS = ONE_EXPERT[0]  # in a training stage's result
TIMING = "timing.json"


@dataclass(frozen=True)
class Job:
    stage: Stage
    store: Store
    catalogue: Catalogue
    run: dict[str, Any]  # the config's `run` block
    strategy: Option
    validation: dict[str, Any]  # the clips, sampler and metrics to watch training by
    boards: list[Path] = field(default_factory=list)  # the TensorBoard runs that show this stage

    @property
    def folder(self) -> StageFolder:
        return self.store[self.stage]

    @property
    def settings(self) -> dict[str, Any]:
        return self.stage.settings

    def result_of(self, role: str) -> Path:
        return self.store[self.stage.parents[role]].result
