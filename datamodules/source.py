"""What training, scoring and pair building need from a data set."""

from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor

from components.clip import Clip
from components.geometry import ClipFormat, Geometry
from datamodules.editing import erase, paste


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
