"""The `ccl` group: DomainShuttle's Cross-Pair Consistent Loss (Eq. 6)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class NoCCL:
    weight: float = 0.0

    def target(self, predict: Callable[[], Tensor]) -> Tensor | None:
        """The velocity to agree with, given a way to predict it from the other reference set. None for no loss."""
        return None


class StopGradientCCL(NoCCL):
    """The paper's frozen branch, read as the current weights without gradient."""

    def target(self, predict: Callable[[], Tensor]) -> Tensor:
        with torch.no_grad():
            return predict()
