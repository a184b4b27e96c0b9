"""Weights and the optimiser's moments as whole tensors, wherever a strategy keeps them."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Tensor


def whole_shape(parameter: Tensor) -> tuple[int, ...]:
    """A parameter that ZeRO-3 has sharded looks empty."""
    return tuple(getattr(parameter, "ds_shape", parameter.shape))


def local(parameter: Tensor) -> Tensor:
    """The part that this rank keeps: all of it, or a flat shard."""
    return getattr(parameter, "ds_tensor", parameter).data


@contextmanager
def editing(parameters: Iterable[Tensor]) -> Iterator[bool]:
    """Make parameters whole before training starts. Gives whether this rank's changes to them count."""
    if not (sharded := [parameter for parameter in parameters if hasattr(parameter, "ds_id")]):
        yield True
        return
    from deepspeed.runtime.zero import GatheredParameters

    with GatheredParameters(sharded, modifier_rank=0):
        yield torch.distributed.get_rank() == 0


def writing(parameter: Tensor) -> AbstractContextManager[bool]:
    """For `load_weights`."""
    return editing([parameter])


class Replicated:
    """Every rank has everything. In the sharded subclasses, methods that give a whole tensor are collectives."""

    def __init__(self, strategy: Any) -> None:
        self.strategy, self.optimiser = strategy, strategy.optimizers[0]

    def whole(self, parameter: Tensor, part: Tensor) -> Tensor:
        """Join tensors that are laid out as `local(parameter)` is."""
        return part

    def part(self, parameter: Tensor, whole: Tensor) -> Tensor:
        return whole

    def forget_gathered(self) -> None:
        """Call after changing `local` tensors, so that no earlier copy of them is used."""

    def set_weight(self, parameter: Tensor, whole: Tensor) -> None:
        local(parameter).copy_(self.part(parameter, whole))

    def moment_names(self, parameter: Tensor) -> list[str]:
        return sorted(self.optimiser.state[parameter].keys() - {"step"})

    def moment(self, parameter: Tensor, name: str) -> Tensor:
        return self.optimiser.state[parameter][name]

    def set_moment(self, parameter: Tensor, name: str, whole: Tensor, step: int) -> None:
        count = torch.tensor(float(step), device=parameter.device)
        self.optimiser.state[parameter] |= {name: whole.to(parameter.device), "step": count}


def state_of(strategy: Any) -> Replicated:
    """Once the strategy has made its optimiser."""
    return getattr(strategy, "state_type", Replicated)(strategy)
