"""Saving a stage's state as it trains, and restoring it. A checkpoint is a folder that appears whole or not at all."""

import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lightning import Trainer

from callbacks.ema import Ema
from callbacks.monitor import AfterStep
from callbacks.snapshot import Snapshot
from components.errors import InputError

VERSION = 1
KEPT = 2
STATE = "state.json"


def saved(folder: Path) -> list[Path]:
    return sorted(folder.glob("step_*"))


def read_state(checkpoint: Path) -> dict[str, int]:
    try:
        state = json.loads((checkpoint / STATE).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{checkpoint}: {STATE} cannot be read; delete this folder to go on without it") from None
    if state["version"] > VERSION:
        raise InputError(
            f"{checkpoint}: checkpoint format {state['version']} is newer than {VERSION}; upgrade OmniShuttle"
        )
    return state


def last_step(folder: Path) -> int:
    """The step to go on from: 0 if nothing is saved."""
    return read_state(found[-1])["step"] if (found := saved(folder)) else 0


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Checkpoints(AfterStep):
    """Goes after `ema` among the callbacks."""

    def __init__(self, folder: Path, minutes: float, steps: int | None, ema: Ema) -> None:
        self.folder, self.minutes, self.steps, self.ema = folder, minutes, steps, ema
        self.draft = folder / ".partial-checkpoint"

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        self.saved_step = module.plan.first_step
        if self.saved_step:
            last = saved(self.folder)[-1]
            if not all((last / f"{rank}.safetensors").exists() for rank in range(read_state(last).get("files", 1))):
                raise InputError(f"{last}: a file is missing; delete this folder to go on without it")
            Snapshot(module, self.ema.averages).read(last, self.saved_step)
        self.clock = time.monotonic()

    def after_step(self, trainer: Trainer, module: Any) -> None:
        due = time.monotonic() - self.clock >= 60 * self.minutes or bool(self.steps and module.step % self.steps == 0)
        if module.step < module.optimisation.steps and trainer.strategy.reduce_boolean_decision(due, all=False):
            self.save(trainer, module)

    def save(self, trainer: Trainer, module: Any) -> None:
        """Every rank calls this, after a step. On return the checkpoint is in place, for all of them."""
        if module.step == self.saved_step:
            return
        first = trainer.is_global_zero
        self.together(module, self.begin if first else None)
        self.together(module, lambda: Snapshot(module, self.ema.averages).write(self.draft))
        self.together(module, (lambda: self.publish(module.step, trainer.world_size)) if first else None)
        self.saved_step, self.clock = module.step, time.monotonic()

    def together(self, module: Any, action: Callable[[], None] | None) -> None:
        """Wait for every rank's part. If any failed, all stop: training on unsaved would only waste more."""
        failure = None
        try:
            if action:
                action()
        except OSError as error:
            failure = error.strerror or str(error)
        if cause := next(filter(None, module.gather_objects(failure)), None):
            if module.trainer.is_global_zero:
                shutil.rmtree(self.draft, ignore_errors=True)
            module.gather_objects(None)
            raise InputError(
                f"{self.folder}: cannot save step {module.step} ({cause}); "
                f"a new run goes on from step {last_step(self.folder)}"
            )

    def begin(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir(parents=True)

    def publish(self, step: int, files: int) -> None:
        (self.draft / STATE).write_text(json.dumps({"version": VERSION, "step": step, "files": files}))
        flush(self.draft / STATE)
        flush(self.draft)
        self.draft.rename(self.folder / f"step_{step:08d}")
        flush(self.folder)
        for old in saved(self.folder)[:-KEPT]:
            shutil.rmtree(old.rename(self.draft))  # so that a kill leaves no half of one under its name
