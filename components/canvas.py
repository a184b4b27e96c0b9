"""Placing a reference image, uint8 RGBA [4, h, w] on white, on a canvas of the video's size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from components.clip import Clip
from components.pictures import from_image, to_image

NEAR_WHITE = 240
Bounds = tuple[int, int, int, int]  # x0, y0, x1, y1, ends exclusive


class Canvas(NamedTuple):
    pixels: Tensor  # uint8 [3, height, width]
    bounds: Bounds  # the part that shows the subject

    @classmethod
    def whole(cls, pixels: Tensor) -> "Canvas":
        return cls(pixels, (0, 0, pixels.shape[2], pixels.shape[1]))


def subject_mask(image: Tensor) -> np.ndarray:
    """Where the subject is: by transparency if the image has any, or else wherever it is not near white."""
    pixels = image.numpy()
    mask = pixels[3] > 0
    if mask.all():
        mask = (pixels[:3] <= NEAR_WHITE).any(0)
    return mask if mask.any() else np.ones_like(mask)


def bounds_of(mask: np.ndarray) -> Bounds:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def with_alpha(image: Tensor, mask: np.ndarray) -> Tensor:
    """RGBA, opaque on the mask alone, and cropped to it."""
    x0, y0, x1, y1 = bounds_of(mask)
    return torch.cat([image[:3], 255 * torch.from_numpy(mask)[None].byte()])[:, y0:y1, x0:x1]


def resize(pixels: Tensor, height: int, width: int) -> Tensor:
    if pixels.shape[1:] == (height, width):
        return pixels
    return from_image(to_image(pixels).resize((width, height), Image.Resampling.LANCZOS))


def centre(image: Tensor, bounds: Bounds, clip: Clip, left: int, room: int) -> Canvas:
    """Scale the image to fit the `room` columns from `left`, and centre it there. `bounds` follow."""
    height, (rows, columns) = clip.format.height, image.shape[1:]
    scale = min(height / rows, room / columns)
    new_rows, new_columns = max(1, round(rows * scale)), max(1, round(columns * scale))
    top, left = (height - new_rows) // 2, left + (room - new_columns) // 2
    pixels = torch.full((3, height, clip.format.width), 255, dtype=torch.uint8)
    pixels[:, top : top + new_rows, left : left + new_columns] = resize(image[:3], new_rows, new_columns)
    x0, y0, x1, y1 = bounds
    start = (left + x0 * new_columns // columns, top + y0 * new_rows // rows)
    return Canvas(pixels, (*start, left - (-x1 * new_columns // columns), top - (-y1 * new_rows // rows)))


def letterbox(image: Tensor, domain: str, clip: Clip, slot: int, slots: int) -> Canvas:
    """The whole image, as large as fits, on white. An opaque background is all subject, its white parts too."""
    whole = domain == "background" and bool(image[3].all())
    bounds = (0, 0, image.shape[2], image.shape[1]) if whole else bounds_of(subject_mask(image))
    return centre(image, bounds, clip, 0, clip.format.width)


def stretch_or_columns(image: Tensor, domain: str, clip: Clip, slot: int, slots: int) -> Canvas:
    """The DreamVideo-Omni release: stretched when motion is given, or else cropped into a column of its own."""
    if len(clip.tracks) or any(subject.boxes is not None for subject in clip.subjects):
        return Canvas.whole(resize(image[:3], clip.format.height, clip.format.width))
    x0, y0, x1, y1 = bounds_of(subject_mask(image))
    room = clip.format.width // slots
    return centre(image[:, y0:y1, x0:x1], (0, 0, x1 - x0, y1 - y0), clip, slot * room, room)


FITS: dict[str, Callable[[Tensor, str, Clip, int, int], Canvas]] = {
    "letterbox": letterbox,
    "stretch_or_columns": stretch_or_columns,
}
