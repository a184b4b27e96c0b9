"""The shapes that training clips may take, and which one suits each clip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from components.geometry import ClipFormat


@dataclass(frozen=True)
class Shapes:
    """The sizes, as [width, height], and the lengths that clips may take besides the model's own."""

    sizes: Sequence[Sequence[int]] = ()
    frames: Sequence[int] = ()

    def formats(self, own: ClipFormat) -> list[ClipFormat]:
        sizes = dict.fromkeys([(own.width, own.height), *map(tuple, self.sizes)])
        return [replace(own, width=w, height=h, frames=n) for w, h in sizes for n in {own.frames, *self.frames}]

    def sort(self, own: ClipFormat, aspects: np.ndarray, frames: np.ndarray) -> dict[ClipFormat, np.ndarray]:
        """The clips of each bucket, given their widths over heights and their lengths, which are 0 for stills.

        A clip takes the nearest aspect, and the longest length that it fills, or else the shortest.
        """
        sizes = list(dict.fromkeys([(own.width, own.height), *map(tuple, self.sizes)]))
        lengths = sorted({own.frames, *(length for length in self.frames if length < own.frames)})
        ratios, firsts = np.unique(np.log([width / height for width, height in sizes]), return_index=True)
        size = firsts[np.searchsorted((ratios[1:] + ratios[:-1]) / 2, np.log(aspects))]
        length = np.where(frames == 0, 1, np.array(lengths)[(np.searchsorted(lengths, frames, "right") - 1).clip(0)])
        buckets = {
            replace(own, width=width, height=height, frames=count): np.flatnonzero((size == n) & (length == count))
            for n, (width, height) in enumerate(sizes)
            for count in {1, *lengths}
        }
        return {format: members for format, members in buckets.items() if len(members)}
