"""Videos and still images behind one interface: a still is a video of one frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from components.errors import InputError
from datamodules.limits import MAX_CLIP_PIXELS
from datamodules.media.cover import Cover, Size
from datamodules.media.images import from_image, is_still, read_image
from datamodules.media.video import Video, probe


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


Source = Still | Video


def open_source(path: Path) -> Source:
    """Tell a still from a video by content, since a name can lie."""
    return Still(read_image(path)) if is_still(path) else probe(path)


def read_frames(source: Source, indices: Sequence[int], target: Size) -> Tensor:
    """uint8 [len(indices), 3, height, width]: the frames at ascending `indices`, covering `target`."""
    frames = torch.empty(len(indices), 3, target[1], target[0], dtype=torch.uint8)
    for position, image in enumerate(source.frames(indices, target)):
        frames[position] = from_image(image)
    return frames


def read_video(path: Path) -> Tensor:
    """uint8 [T, 3, height, width]: every frame of a short video, upright."""
    source = open_source(path)
    count, (width, height) = len(source.times), source.size
    if count * width * height > MAX_CLIP_PIXELS:
        raise InputError(f"{path}: {count} frames of {width}x{height} pass the limit of {MAX_CLIP_PIXELS:,} pixels")
    return read_frames(source, range(count), source.size)
