"""Saving a stage's state as it trains, and restoring it. A checkpoint is a folder that appears whole or not at all."""

import json
import shutil
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from safetensors.torch import load_file, save_file

from callbacks.monitor import AfterStep
from components.errors import InputError
from components.files import atomic_path

VERSION = 1
KEPT = 2


def saved(folder: Path) -> list[Path]:
    return sorted(folder.glob("step_*"))


def last_step(folder: Path) -> int:
    """The step to go on from: 0 if nothing is saved."""
    if not (found := saved(folder)):
        return 0
    state = json.loads((found[-1] / "state.json").read_bytes())
    if state["version"] > VERSION:
        raise InputError(
            f"{found[-1]}: checkpoint format {state['version']} is newer than {VERSION}; upgrade OmniShuttle"
        )
    return state["step"]


class Checkpoints(AfterStep):
    def __init__(self, folder: Path, minutes: float, steps: int | None) -> None:
        self.folder, self.minutes, self.steps = folder, minutes, steps

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.clock = time.monotonic()
        if not module.plan.first_step:
            return
        tensors, state = load_file(saved(self.folder)[-1] / "0.safetensors"), trainer.optimizers[0].state
        parameters = dict(module.model.named_parameters())
        for key, tensor in tensors.items():
            kind, name = key.split("/")
            parameter = parameters[name]
            if kind == "weight":
                parameter.data.copy_(tensor)
            else:
                state[parameter][kind] = tensor.to(parameter.device)

    def after_step(self, trainer: Trainer, module: Any) -> None:
        due = time.monotonic() - self.clock >= 60 * self.minutes or bool(self.steps and module.step % self.steps == 0)
        if module.step < module.optimisation.steps and trainer.strategy.reduce_boolean_decision(due, all=False):
            self.save(trainer, module)
            self.clock = time.monotonic()

    def save(self, trainer: Trainer, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        tensors: dict[str, torch.Tensor] = {}
        for name, parameter in module.model.named_parameters():
            if parameter.requires_grad:
                own = {"weight": parameter.data, **trainer.optimizers[0].state[parameter]}
                tensors |= {f"{kind}/{name}": tensor.cpu().contiguous() for kind, tensor in own.items()}
        with atomic_path(self.folder / f"step_{module.step:08d}") as draft:
            draft.mkdir()
            save_file(tensors, draft / "0.safetensors")
            (draft / "state.json").write_text(json.dumps({"version": VERSION, "step": module.step}))
        for old in saved(self.folder)[:-KEPT]:
            shutil.rmtree(old)
