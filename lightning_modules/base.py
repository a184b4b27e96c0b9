"""What the three kinds of training share."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

from components.wan.execution import Execution
from lightning_modules.lora import Lora
from lightning_modules.optimisation import Optimisation


@dataclass(frozen=True)
class Plan:
    optimisation: Optimisation
    first_step: int = 0
    bf16: bool = False
    lora: Lora | None = None
    execution: Execution = field(default_factory=Execution)


class StageModule(LightningModule):
    """Trains `self.model`, which is built late so that a sharding strategy can split it as it is made.

    A resumed stage is a new fit that starts at `first_step`. Every draw depends on the step's number, so nothing but
    the weights and the optimiser's state has to be restored.
    """

    model: Any

    def __init__(self, build: Callable[[], nn.Module], plan: Plan) -> None:
        super().__init__()
        self.build, self.plan, self.optimisation = build, plan, plan.optimisation
        self.terms: dict[str, list[Tensor]] = defaultdict(list)  # since they were last logged

    @property
    def step(self) -> int:
        """Optimiser steps that the stage has finished."""
        return self.plan.first_step + self.trainer.global_step

    @property
    def place(self) -> torch.device:
        """Lightning's `device` stays the CPU under ZeRO-3, which never moves the module."""
        return self.trainer.strategy.root_device

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Each sample's terms [B]. The one called "total" is minimised."""
        raise NotImplementedError

    def computing(self) -> AbstractContextManager[Any]:
        """Autocast is applied here and not by Lightning, whose bf16 modes would round timesteps and coordinates.

        Its cache would keep a whole bf16 copy of a sharded model on every rank.
        """
        return torch.autocast(self.place.type, torch.bfloat16, enabled=self.plan.bf16, cache_enabled=False)

    def configure_model(self) -> None:
        """New weights are drawn on the CPU, so that they are the same on every device and under every strategy."""
        if hasattr(self, "model"):
            return
        with torch.device("cpu"):
            self.model = self.plan.execution.apply(self.build())
            self.optimisation.freeze_rest(self.model)
            if self.plan.lora:
                self.plan.lora.apply(self.model)

    def configure_optimizers(self) -> Any:
        optimiser = self.optimisation.optimiser(self.model)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda n: self.optimisation.rate(self.plan.first_step + n)
        )
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        with self.computing():
            terms = self.losses(batch)
        self.stop_if_non_finite(terms["total"], batch.ids)
        for name, values in terms.items():
            self.terms[name].append(values.detach().mean())
        return terms["total"].mean()

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        """Not called under ZeRO, whose engine clips and whose strategy then calls `check_gradient`."""
        self.check_gradient(nn.utils.clip_grad_norm_(self.model.parameters(), self.optimisation.clip, foreach=True))

    def check_gradient(self, norm: Tensor) -> None:
        if not norm.isfinite():
            raise FloatingPointError(f"the gradient is not finite at step {self.step}; no weight was changed")
        self.terms["gradient_norm"].append(norm)

    def stop_if_non_finite(self, losses: Tensor, ids: list[str]) -> None:
        """All ranks stop together, before the backward pass."""
        bad = [name for name, finite in zip(ids, losses.isfinite().tolist(), strict=True) if not finite]
        if self.trainer.strategy.reduce_boolean_decision(bool(bad), all=False):
            culprits = ", ".join(name for names in self.gather_objects(bad) for name in names)
            raise FloatingPointError(f"the loss of {culprits} is not finite at step {self.step}; no weight was changed")

    def gather_objects(self, own: Any) -> list[Any]:
        """Every rank's value, on every rank."""
        values = [own] * self.trainer.world_size
        if len(values) > 1:
            torch.distributed.all_gather_object(values, own)
        return values
