"""Reference augmentation, against copy-paste (DreamVideo-Omni, III-A3)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode, v2


@dataclass(frozen=True)
class ReferenceAugmentation:
    """The paper names the transforms; their strengths are ours. Hue is left alone, since colour is identity."""

    probability: float = 0.0
    degrees: float = 15.0  # of rotation, and of shear
    zoom: tuple[float, float] = (0.8, 1.15)  # above 1, the edges are cropped
    jitter: float = 0.2
    blur: float = 1.5  # the largest sigma, in pixels

    @cached_property
    def transforms(self) -> tuple[v2.Transform, v2.Transform]:
        affine = v2.RandomAffine(
            self.degrees, (0.05, 0.05), self.zoom, self.degrees, InterpolationMode.BILINEAR, fill=[255, 255, 255, 0]
        )
        blur = v2.RandomApply([v2.GaussianBlur(2 * round(2 * self.blur) + 1, (0.1, self.blur))])
        colour = v2.ColorJitter(self.jitter, self.jitter, self.jitter)
        return v2.Compose([v2.RandomHorizontalFlip(), affine]), v2.Compose([colour, blur])

    def __call__(self, image: Tensor, random: np.random.Generator) -> Tensor:
        """RGBA in, RGBA out. What was background stays white."""
        if random.random() >= self.probability:
            return image
        geometric, photometric = self.transforms
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(random.integers(2**63)))
            moved = geometric(image)
            colours = photometric(moved[:3])
        blank = (moved[3] == 0) | (moved[:3] == 255).all(0)
        return torch.cat([colours.masked_fill(blank, 255), moved[3:]])
