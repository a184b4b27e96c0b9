"""Which frames of a video make its training clips, and which lie around them for references."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from components.perception.base import require
from datamodules.curation.steps import Settings
from datamodules.media import Source
from datamodules.media.sources import Span
from datamodules.scenes.timing import SLACK

SHOT_SIZE = (128, 72)  # at which frames are compared


@dataclass(kw_only=True)
class Shots(Settings):
    """PySceneDetect's adaptive detector, which fast motion does not set off. It holds one frame at a time."""

    ratio: float  # of a frame's change to its neighbours'
    change: float  # the least change that can be a cut, in levels of 255

    def __post_init__(self) -> None:
        super().__post_init__()
        require("scenedetect", "perception")

    def __call__(self, source: Source) -> list[Span]:
        from scenedetect import AdaptiveDetector, FrameTimecode

        detector, count = AdaptiveDetector(self.ratio, min_scene_len=1, min_content_val=self.change), len(source.times)
        cuts = []
        for index, image in enumerate(source.frames(range(count), SHOT_SIZE)):
            bgr = np.ascontiguousarray(np.asarray(image)[..., ::-1])
            cuts += [cut.frame_num for cut in detector.process_frame(FrameTimecode(index, 1.0), bgr)]
        return list(pairwise([0, *cuts, count]))


class Cut(NamedTuple):
    """Numbers of source frames."""

    stretch: Span
    shown: list[int]  # the clip's annotated frames; empty if the stretch is too short for a clip
    before: list[int]
    after: list[int]


@dataclass(frozen=True)
class Cutter:
    """Divides a shot into stretches of at least two clips' length, and takes a clip from the middle of each."""

    frames: int
    fps: float
    views: int  # frames on each side of a clip that references may come from

    def __call__(self, times: np.ndarray, shot: Span) -> Iterator[Cut]:
        start, end = shot
        opening = self.shown(times, start, end)
        count = max(1, (end - start) // (2 * (opening[-1] + 1 - start))) if opening else 1
        for first, last in pairwise(start + (end - start) * n // count for n in range(count + 1)):
            shown = self.shown(times, first, last)
            if not shown:
                yield Cut((first, last), [], [], [])
                continue
            shown = self.shown(times, first + (last - 1 - shown[-1]) // 2, last) or shown
            yield Cut((first, last), shown, self.spread(shown[0], first), self.spread(shown[-1], last - 1))

    def shown(self, times: np.ndarray, first: int, end: int) -> list[int]:
        """The frames that training shows from `first` on. A slower source gives as many, over a longer time."""
        frames, tick = [first], 0
        while len(frames) < self.frames:
            if frames[-1] + 1 >= end:
                return []
            halfway = times[frames[-1] : frames[-1] + 2].mean()
            tick = max(tick + 1, int((halfway - times[first] + 1e-9) * self.fps) + 1)
            wanted = times[first] + tick / self.fps
            if wanted > times[end - 1] + (times[end - 1] - times[end - 2]) / 2 + 1e-9:
                return []
            after = min(int(np.searchsorted(times, wanted)), end - 1)
            frames.append(after - int(wanted - 1e-9 <= times[after - 1 : after + 1].mean()))
        # Training takes the last frame to last as long as the one before it, which at a variable rate may fall short.
        if 2 * times[frames[-1]] - times[frames[-1] - 1] - SLACK <= times[first] + (self.frames - 1) / self.fps:
            return [*frames, frames[-1] + 1] if frames[-1] + 1 < end else []
        return frames

    def spread(self, edge: int, furthest: int) -> list[int]:
        return sorted({round(frame) for frame in np.linspace(edge, furthest, self.views + 1).tolist()} - {edge})
