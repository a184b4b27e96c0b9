"""Supervised training: pre-training, both DomainShuttle stages, and DreamVideo-Omni's fine-tuning."""

from collections.abc import Callable

from torch import Tensor, nn

from datamodules.examples import Batch
from lightning_modules.base import Plan, StageModule
from lightning_modules.objective import SupervisedObjective


class Supervised(StageModule):
    def __init__(self, build: Callable[[], nn.Module], plan: Plan, objective: SupervisedObjective) -> None:
        super().__init__(build, plan)
        self.objective = objective

    def on_fit_start(self) -> None:
        self.objective.conditioner.to(self.place)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return self.objective(self.model, batch, self.objective.conditioner(batch.inputs, self.model.injection))
