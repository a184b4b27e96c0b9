"""Models that are given the clip, as the built-in world's are, and two simple ones that work on any footage."""

from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from components.clip import Clip
from components.inputs import stack_boxes
from components.perception import ModelError


class Detector(Protocol):
    def __call__(self, video: Tensor, clip: Clip) -> Tensor:
        """Each subject's box in each frame, [M, T, 4], NaN where it is not found."""


class Judge(Protocol):
    def __call__(self, video: Tensor, boxes: Tensor) -> str | None:
        """The domain of whatever is in the boxes [T, 4]."""


class GivenBoxes:
    """Detects nothing: it looks where the scene says that the subject should be."""

    def __call__(self, video: Tensor, clip: Clip) -> Tensor:
        return stack_boxes([clip])[0]


class ColourHistogram:
    """Square roots of the shares of 64 coarse colours among the opaque pixels."""

    def __call__(self, images: list[Tensor]) -> Tensor:
        histograms = []
        for image in images:
            red, green, blue = (image[:3, (image[3:] > 127).all(0)] // 64).long()
            histograms.append((16 * red + 4 * green + blue).bincount(minlength=64))
        return torch.stack(histograms).sqrt()


def cosines(first: Tensor, second: Tensor) -> Tensor:
    """[A, D] and [B, D] -> [A, B]. None is below 0, so that a miss, which scores 0, never beats a poor likeness."""
    values = F.cosine_similarity(first[:, None].float(), second[None].float(), dim=-1)
    if not values.isfinite().all():
        raise ModelError("an embedding is not finite")
    return values.clamp(0, 1)
