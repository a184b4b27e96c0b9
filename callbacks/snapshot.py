"""What a checkpoint holds: `<kind>/<parameter name>` as whole float32 tensors, whatever the strategy and world size.

Ranks deal the tensors out in rounds, so all of them read or write at once and each holds two tensors at most.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from components.errors import InputError
from components.weights import Checkpoint
from components.weights.streaming import stream_weights
from lightning_modules.strategies.state import local, state_of, whole_shape


class Snapshot:
    """Only what trains is in it. Frozen weights are loaded again from where the stage started."""

    def __init__(self, module: Any, averages: Mapping[Tensor, Tensor]) -> None:
        self.strategy, self.averages = module.trainer.strategy, averages
        self.state, self.rank, self.ranks = state_of(self.strategy), module.global_rank, module.trainer.world_size
        trained = [(name, p) for name, p in module.model.named_parameters() if p.requires_grad]
        self.parameters = dict(sorted(trained, key=lambda item: -math.prod(whole_shape(item[1]))))  # for even rounds

    def parse(self, key: str) -> tuple[str, Tensor]:
        kind, name = key.split("/")
        return kind, self.parameters[name]

    def shape(self, key: str) -> tuple[int, ...]:
        return whole_shape(self.parse(key)[1])

    def rounds(self, keys: list[str]) -> Iterator[list[str]]:
        return (keys[start : start + self.ranks] for start in range(0, len(keys), self.ranks))

    def get(self, key: str) -> Tensor:
        kind, parameter = self.parse(key)
        if kind not in ("weight", "ema"):
            return self.state.moment(parameter, kind)
        return self.state.whole(parameter, local(parameter) if kind == "weight" else self.averages[parameter])

    def set(self, key: str, value: Tensor, step: int) -> None:
        kind, parameter = self.parse(key)
        if kind == "weight":
            self.state.set_weight(parameter, value)
        elif kind == "ema":
            self.averages[parameter].copy_(self.state.part(parameter, value))
        else:
            self.state.set_moment(parameter, kind, value, step)

    def own_share(self, keys: list[str]) -> Iterator[Tensor]:
        for dealt in self.rounds(keys):
            yield from [tensor for rank, tensor in enumerate(map(self.get, dealt)) if rank == self.rank]

    def write(self, folder: Path) -> None:
        """A rank whose disk fails still takes part to the end, so that no other waits for it."""
        keys = [
            f"{kind}/{name}"
            for name, parameter in self.parameters.items()
            for kind in ("weight", *self.state.moment_names(parameter), *["ema"] * bool(self.averages))
        ]
        shapes, tensors = {key: self.shape(key) for key in keys[self.rank :: self.ranks]}, self.own_share(keys)
        try:
            stream_weights(folder / f"{self.rank}.safetensors", shapes, tensors)
        except OSError:
            deque(tensors, maxlen=0)
            raise

    def read(self, folder: Path, step: int) -> None:
        files = [Checkpoint.of_file(path) for path in sorted(folder.glob("*.safetensors"))]
        holders = {key: file for file in files for key in file.entries}
        keys = [
            f"{kind}/{name}"
            for name in self.parameters
            for kind in ("weight", "exp_avg", "exp_avg_sq", "ema")
            if f"{kind}/{name}" in holders or kind == "weight" or (kind == "ema" and self.averages)
        ]
        for key in keys:
            if key not in holders or holders[key].entries[key].shape != self.shape(key):
                raise InputError(f"{folder}: {key} is missing or misshapen; delete this folder to go on without it")
        device = self.strategy.root_device
        for dealt in self.rounds(keys):
            own = [holders[key].read(key).to(device) for key in dealt[self.rank : self.rank + 1]]
            for rank, key in enumerate(dealt):
                value = own[0] if rank == self.rank else torch.empty(self.shape(key), device=device)
                if self.ranks > 1:
                    torch.distributed.broadcast(value, rank)
                self.set(key, value, step)
        self.state.forget_gathered()
