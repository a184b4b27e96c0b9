"""An exponential moving average of the trained weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import Trainer
from torch import Tensor

from callbacks.monitor import AfterStep
from lightning_modules.strategies.state import local, state_of


class Ema(AfterStep):
    """Each rank averages the part of a parameter that it keeps. With no decay there are no averages."""

    def __init__(self, decay: float | None) -> None:
        self.decay = decay
        self.averages: dict[Tensor, Tensor] = {}

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        if self.decay is not None:
            self.averages = {p: local(p).clone() for p in module.model.parameters() if p.requires_grad}

    def after_step(self, trainer: Trainer, module: Any) -> None:
        """Debiased as Adam's moments are, so that the starting weights have no share even in a short stage."""
        if self.decay is not None:
            share = (1 - self.decay) / (1 - self.decay**module.step)
            torch._foreach_lerp_(list(self.averages.values()), [local(p) for p in self.averages], share)

    @contextmanager
    def applied(self, trainer: Trainer) -> Iterator[None]:
        """The model computes with the averages inside this block."""
        self.swap(trainer)
        try:
            yield
        finally:
            self.swap(trainer)

    def swap(self, trainer: Trainer) -> None:
        state_of(trainer.strategy).forget_gathered()
        for parameter, average in self.averages.items():
            trained = local(parameter).clone()
            local(parameter).copy_(average)
            average.copy_(trained)
