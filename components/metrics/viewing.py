"""One video under review, and what models have already said about it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

from components.clip import Clip

Item = TypeVar("Item", bound=Hashable)
Result = TypeVar("Result")


class Memory:
    """Results under a kind, which names the question and the `id` of each model that answers it."""

    def __init__(self) -> None:
        self.kept: dict[Hashable, Any] = {}

    def once(self, kind: Hashable, compute: Callable[[], Result]) -> Result:
        if kind not in self.kept:
            self.kept[kind] = compute()
        return self.kept[kind]

    def each(
        self, kind: Hashable, items: Sequence[Item], compute: Callable[[list[Item]], Iterable[Result]]
    ) -> list[Result]:
        """A result for each item. Those not yet known are computed in one call, so that a model can batch them."""
        known = self.kept.setdefault(kind, {})
        if new := [item for item in dict.fromkeys(items) if item not in known]:
            known.update(zip(new, compute(new), strict=True))
        return [known[item] for item in items]


@dataclass(frozen=True)
class Viewing:
    """Metrics that are given the same viewing share their detections, masks and embeddings."""

    video: Tensor  # uint8 [T, 3, height, width]
    clip: Clip  # the scene at the video's size and times
    asked: Clip | None = None  # all that the scene asks for, where the video may be too short or too narrow for it
    unit: tuple[float, float] = (1.0, 1.0)  # a video pixel's width and height, in the pixels that distances are told in
    extent: tuple[float, float] | None = None  # the scene's width and height in those pixels, if not the video's
    of_video: Memory = field(default_factory=Memory)
    of_scene: Memory = field(default_factory=Memory)  # about the references and the prompt, so good for any video

    def sampled(self, frames: int | None) -> list[int]:
        """Evenly spread frames, which repeat in a shorter video, as in OpenS2V-Eval. None means every frame."""
        count = len(self.video)
        return list(range(count)) if frames is None else np.linspace(0, count - 1, frames).astype(int).tolist()
