"""Loss terms, learning rate and throughput, to TensorBoard and to whoever shows progress."""

import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from lightning import Callback, Trainer
from torch.utils.tensorboard import SummaryWriter


class AfterStep(Callback):
    """Acts once per optimiser step, however many passes make one."""

    seen = 0

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        if trainer.global_step > self.seen:
            self.seen = trainer.global_step
            self.after_step(trainer, module)

    def after_step(self, trainer: Trainer, module: Any) -> None:
        raise NotImplementedError


class Monitor(AfterStep):
    """`writer` is None on every rank but the first."""

    def __init__(
        self, writer: SummaryWriter | None, prefix: str, batch: int, every: int, report: Callable[[int, str], None]
    ) -> None:
        self.writer, self.prefix, self.batch, self.every, self.report = writer, prefix, batch, every, report
        self.durations: list[float] = []
        self.note = ""

    @property
    def seconds_per_step(self) -> float | None:
        """The mean, without validation and saving, and without the first step, which warms things up."""
        return fmean(self.durations[1:] or self.durations) if self.durations else None

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.clock = time.perf_counter()

    def after_step(self, trainer: Trainer, module: Any) -> None:
        self.durations.append(time.perf_counter() - self.clock)
        if module.step % self.every == 0 or module.step == module.optimisation.steps:
            terms = {
                f"loss_{name}" if name in ("total", "flow", "ccl") else name: float(
                    trainer.strategy.reduce(torch.stack(values).mean(), reduce_op="mean")
                )
                for name, values in module.terms.items()
            }
            module.terms.clear()
            self.note = f"loss {terms['loss_total']:.3f}"
            seconds = fmean(self.durations[-self.every :])
            terms |= {
                "learning_rate": module.optimisation.lr * module.optimisation.rate(module.step - 1),
                "seconds_per_step": seconds,
                "samples_per_second": self.batch / seconds,
            }
            for name, value in terms.items() if self.writer else ():
                self.writer.add_scalar(f"{self.prefix}/{name}", value, module.step)  # type: ignore[union-attr]
        self.report(module.step, self.note)


class RestartClock(AfterStep):
    """Goes after all other callbacks, so that their time is not counted as the next step's."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor

    def after_step(self, trainer: Trainer, module: Any) -> None:
        self.monitor.clock = time.perf_counter()
