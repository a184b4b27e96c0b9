"""A clip on its way through curation. Pixels and coordinates are at the working size; T counts the frames shown."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from components.canvas import bounds_of
from components.metrics.viewing import Memory
from datamodules.scenes import Scene, Subject


@dataclass
class Figure:
    """A subject."""

    given: Subject = field(default_factory=Subject)  # as imported
    name: str = ""
    domain: str | None = None
    portraits: list[Tensor] = field(default_factory=list)  # the imported main references
    sighting: tuple[int, Tensor] | None = None  # a frame and its box there, to follow it from
    boxes: Tensor | None = None  # [T, 4], NaN where absent
    masks: Tensor | None = None  # bool [T, h, w]
    tracks: Tensor | None = None  # [N, T, 2], NaN where hidden
    references: list[Tensor] = field(default_factory=list)  # RGBA cut-outs made here, each a set of its own

    @property
    def clearest(self) -> tuple[int, Tensor] | None:
        """The frame in which its box is largest, and that box."""
        if self.boxes is None or self.boxes.isnan().all():
            return self.sighting
        frame = int((self.boxes[:, 2:] - self.boxes[:, :2]).prod(1).nan_to_num().argmax())
        return frame, self.boxes[frame]


@dataclass
class Draft:
    scene: Scene  # as imported
    video: Tensor  # uint8 [T, 3, h, w]
    times: np.ndarray  # [T], in seconds
    before: Tensor  # frames outside the clip, in order, and then the clip's first; from the reference video, if any
    after: Tensor  # the clip's last frame, and then frames outside it
    prompt: str
    figures: list[Figure]
    camera: Tensor | None = None  # tracks [N, T, 2]
    names: list[str] = field(default_factory=list)  # of things to look for, where the import gave no subjects
    labelled: dict[str, str] = field(default_factory=dict)
    measured: dict[str, float] = field(default_factory=dict)  # the figures that filters went by
    memory: Memory = field(default_factory=Memory)

    @property
    def still(self) -> bool:
        return len(self.video) == 1

    def spread(self, count: int) -> list[int]:
        """The middle frames of `count` equal parts."""
        return sorted({len(self.video) * (2 * n + 1) // (2 * count) for n in range(count)})

    def crop(self, frame: int, box: Tensor) -> Tensor:
        (x0, y0), (x1, y1) = box[:2].floor().long().tolist(), box[2:].ceil().long().tolist()
        return self.video[frame, :, y0:y1, x0:x1]

    def credit(self, part: str, model: Any) -> None:
        model = getattr(model, "embedder", model)  # a judge goes by its model's name
        kind = type(model).__name__
        self.labelled[part] = model.weights if "/" in model.weights else f"{kind} {model.weights}".removesuffix(" none")


def boxes_of(masks: Tensor) -> Tensor:
    return torch.tensor([bounds_of(mask.numpy()) if mask.any() else [torch.nan] * 4 for mask in masks]).float()


def filled(box: Tensor, height: int, width: int) -> Tensor:
    """bool [h, w]: the pixels whose centres are in a box, and none for NaN."""
    rows, columns = torch.arange(height)[:, None] + 0.5, torch.arange(width) + 0.5
    return (rows >= box[1]) & (rows <= box[3]) & (columns >= box[0]) & (columns <= box[2])
