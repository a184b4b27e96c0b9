"""What training, scoring and pair building need from a data set."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from components.clip import Clip
from components.geometry import ClipFormat, Geometry
from datamodules.editing import erase, paste
from datamodules.shapes import Shapes


class Target(NamedTuple):
    """What a training sample is made from. `clip.video` may be None."""

    clip: Clip
    video: Tensor  # uint8 [T, 3, height, width], or float latents [C, F, H, W] from a cache
    first_frame: Tensor | None  # uint8 [3, height, width]; None for a single frame, which would give itself away


class Source(ABC):
    """Numbered clips. `variant` seeds whatever a source varies between visits; None gives the clip as it is."""

    def __init__(self, format: ClipFormat, geometry: Geometry) -> None:
        self.format, self.geometry = format, geometry

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def clip(self, index: int, variant: int | None = None) -> Clip: ...

    @abstractmethod
    def fingerprint(self) -> str:
        """Check the data, and name its content. Where the files lie is no part of the name."""

    def target(self, index: int, variant: int) -> Target:
        clip = self.clip(index, variant)
        assert clip.video is not None
        return Target(clip, clip.video, clip.video[0] if len(clip.video) > 1 else None)

    def buckets(self, shapes: Shapes) -> Mapping[ClipFormat, Sequence[int] | np.ndarray]:
        """The clips that suit each format. Those with no shape of their own take the model's."""
        return {self.format: range(len(self))}

    def at(self, format: ClipFormat) -> Self:
        """The same clips, prepared at another format."""
        other = copy(self)
        other.format = format
        return other

    def without(self, index: int, clip: Clip, subject: int) -> Tensor:
        """The video of `clip`, which is clip `index`, with one subject taken out."""
        return erase(clip, subject)

    def replaced(self, index: int, clip: Clip, subject: int, random: np.random.Generator) -> Tensor | None:
        """The same video with an outsider in that subject's place, or None if no outsider turns up."""
        boxes = clip.subjects[subject].boxes
        assert boxes is not None
        for other in random.integers(len(self), size=16).tolist():
            strangers = [] if other == index else [s for s in self.clip(other).subjects if s.reference_sets]
            if strangers:
                cutout = strangers[random.integers(len(strangers))].reference_sets[0][0]
                return paste(self.without(index, clip, subject), cutout, boxes)
        return None
