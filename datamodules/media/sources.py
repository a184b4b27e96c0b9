"""Videos and still images behind one interface: a still is a video of one frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from components.errors import InputError
from components.pictures import from_image
from datamodules.media.cover import Cover, Size
from datamodules.media.images import is_still, read_image
from datamodules.media.video import Video, probe

Span = tuple[int, int]  # frames, the end left out
Crop = tuple[int, int, int, int]  # x0, y0, x1, y1 of the upright picture


@dataclass(frozen=True)
class Still:
    image: Image.Image

    @property
    def size(self) -> Size:
        return self.image.size

    @property
    def times(self) -> np.ndarray:
        return np.zeros(1)

    def frames(self, indices: Sequence[int], target: Size) -> Iterator[Image.Image]:
        yield from [Cover(self.size, target).image(self.image.convert("RGB"))] * len(indices)


@dataclass(frozen=True)
class Part:
    """Some frames and some pixels of a source, as if its file held only those."""

    whole: Still | Video
    span: Span
    crop: Crop | None

    @property
    def size(self) -> Size:
        return (self.crop[2] - self.crop[0], self.crop[3] - self.crop[1]) if self.crop else self.whole.size

    @property
    def times(self) -> np.ndarray:
        return self.whole.times[slice(*self.span)] - self.whole.times[self.span[0]]

    def frames(self, indices: Sequence[int], target: Size) -> Iterator[Image.Image]:
        images = self.whole.frames([self.span[0] + n for n in indices], self.whole.size if self.crop else target)
        return (Cover(self.size, target).image(image.crop(self.crop)) if self.crop else image for image in images)


Source = Still | Video | Part


def open_source(path: Path, span: Span | None = None, crop: Crop | None = None) -> Source:
    """Tell a still from a video by content, since a name can lie."""
    whole = Still(read_image(path)) if is_still(path) else probe(path)
    if span and span[1] > len(whole.times):
        raise InputError(f"{path}: has {len(whole.times)} frames, but span ends at {span[1]}")
    if crop and (crop[2] > whole.size[0] or crop[3] > whole.size[1]):
        raise InputError(f"{path}: is {whole.size[0]}x{whole.size[1]}, but crop ends at {crop[2]}, {crop[3]}")
    return Part(whole, span or (0, len(whole.times)), crop) if span or crop else whole


class Footage(NamedTuple):
    """All that annotations need of a source."""

    size: Size
    times: np.ndarray

    @classmethod
    def of_file(cls, path: Path, span: Span | None = None, crop: Crop | None = None) -> "Footage":
        source = open_source(path, span, crop)
        return cls(source.size, source.times)


def read_frames(source: Source, indices: Sequence[int], target: Size) -> Tensor:
    """uint8 [len(indices), 3, height, width]: the frames at ascending `indices`, covering `target`."""
    frames = torch.empty(len(indices), 3, target[1], target[0], dtype=torch.uint8)
    for position, image in enumerate(source.frames(indices, target)):
        frames[position] = from_image(image)
    return frames
