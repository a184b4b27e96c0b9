"""Flow matching with Wan's sign: `noisy = (1 - sigma) * clean + sigma * noise`, and the velocity is `noise - clean`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

Level = TypeVar("Level", float, Tensor)


def shifted(level: Level, shift: float) -> Level:
    """Move a level in 0..1 towards noise. `1 / shift` undoes it."""
    return shift * level / (1 + (shift - 1) * level)


@dataclass(frozen=True)
class NoiseLevels:
    """Training sigmas: uniform, then shifted, within the range of shifted sigmas that this model serves."""

    shift: float
    lowest: float = 0.0
    highest: float = 1.0

    def __call__(self, uniform: Tensor) -> Tensor:
        low, high = shifted(self.lowest, 1 / self.shift), shifted(self.highest, 1 / self.shift)
        return shifted(low + (high - low) * uniform, self.shift).clamp(self.lowest, self.highest)


def seeded_noise(seeds: Sequence[int], frames: Sequence[int], like: Tensor) -> Tensor:
    """Noise shaped like `like` [B, C, F, H, W]. A sample's depends on its seed and its own length alone."""
    noise = torch.zeros(like.shape)
    for row, seed, length in zip(noise, seeds, frames, strict=True):
        row[:, :length] = torch.randn(row[:, :length].shape, generator=torch.Generator().manual_seed(seed))
    return noise.to(like.device)


def add_noise(clean: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
    return torch.lerp(clean, noise, sigma.view(-1, 1, 1, 1, 1))


def squared_error(prediction: Tensor, target: Tensor, frames: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """Each sample's mean over its own `frames`, [B]. `weights` broadcasts against [B, F, H, W]."""
    by_frame = ((prediction - target).square().mean(1) * weights).mean((2, 3))
    real = torch.arange(by_frame.shape[1], device=frames.device) < frames[:, None]
    return (by_frame * real).sum(1) / frames
