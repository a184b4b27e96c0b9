"""A scene as tensors at the output size: what training, generation and scoring all start from."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from components.geometry import ClipFormat

CAMERA = -1  # the owner of a track that follows no subject


@dataclass(frozen=True)
class ClipSubject:
    """One subject. Coordinates are output pixels, with (0, 0) at the top left corner of the top left pixel."""

    name: str
    domain: str = "other"
    # Sets of uint8 RGBA images [4, h, w] at their own sizes, colour already composited on white.
    # The first set is the one to generate with; training draws from all of them.
    reference_sets: list[list[Tensor]] = field(default_factory=list)
    boxes: Tensor | None = None  # float32 [T, 4] as x0, y0, x1, y1, clipped to the frame; NaN where absent
    masks: Tensor | None = None  # bool [T, height, width]


@dataclass(frozen=True)
class Clip:
    """A prepared scene. `format.frames` is this clip's own length: 1 for a still, less than asked for a short video."""

    id: str
    prompt: str
    format: ClipFormat
    video: Tensor | None = None  # uint8 [T, 3, height, width]
    first_frame: Tensor | None = None  # uint8 [3, height, width], for image-to-video
    subjects: list[ClipSubject] = field(default_factory=list)
    # float32 [N, T, 2] as x, y; NaN where hidden or out of the frame. A track's index decides its code.
    tracks: Tensor = field(default_factory=lambda: torch.empty(0, 0, 2))
    # int64 [N]: an index into `subjects`, or CAMERA
    track_owners: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.long))
    tags: tuple[str, ...] = ()  # names of the subsets that scores are also reported for
