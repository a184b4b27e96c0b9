"""Saving and stopping between two steps, when the job is told to make way."""

from typing import Any, Protocol

from lightning import Trainer

from callbacks.checkpoints import Checkpoints
from callbacks.monitor import AfterStep


class Stopped(Exception):
    """Training has saved its state, and ends before its last step."""


class Notice(Protocol):
    received: set[int]  # signal numbers

    def listen(self) -> None: ...


class Preemption(AfterStep):
    """A signal reaches the ranks at different moments, so they agree on the step to stop at."""

    def __init__(self, notice: Notice, checkpoints: Checkpoints) -> None:
        self.notice, self.checkpoints = notice, checkpoints

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        """Lightning has just set its own SIGTERM handler, which would stop without saving."""
        self.notice.listen()

    def after_step(self, trainer: Trainer, module: Any) -> None:
        asked = trainer.strategy.reduce_boolean_decision(bool(self.notice.received), all=False)
        if asked and module.step < module.optimisation.steps:
            self.checkpoints.save(trainer, module)
            raise Stopped(f"saved at step {module.step}")
