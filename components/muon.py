"""Muon for the block matrices and AdamW for the rest, as one optimiser.

`torch.optim.Muon` orthogonalises one matrix at a time in bfloat16, which takes longer than the tiny model's whole step
on a CPU without bfloat16 units. This does the same iteration in float32, on all matrices of one shape at once.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def orthogonalise(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps on [count, rows, columns], which bring every singular value near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x


class Muon(torch.optim.AdamW):
    """Groups marked `"matrices": True` get Muon, scaled to AdamW's step size so that both share a learning rate."""

    def __init__(self, params: list[dict[str, Any]], momentum: float = 0.9, **adamw: Any) -> None:
        super().__init__(params, **adamw)
        self.momentum = momentum

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in group["params"] if group.get("matrices") else ():
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                updates = orthogonalise(torch.stack([self.take_gradient(matrix) for matrix in matrices]))
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    matrix.add_(update, alpha=-group["lr"] * 0.2 * max(shape) ** 0.5)
        super().step()
        return loss

    def take_gradient(self, matrix: Tensor) -> Tensor:
        """Its Nesterov direction. The gradient is removed, so that AdamW passes this matrix over."""
        gradient, matrix.grad = matrix.grad, None
        assert gradient is not None
        average = self.state[matrix].setdefault("exp_avg", torch.zeros_like(matrix))
        return gradient.lerp(average.lerp_(gradient, 1 - self.momentum), self.momentum)
