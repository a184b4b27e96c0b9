"""Which of a video's frames are scored, and where each lies among its scene's frames."""

import math
from typing import NamedTuple

import numpy as np

from components.errors import InputError
from components.geometry import Geometry
from datamodules.limits import MAX_CLIP_FRAMES
from datamodules.scenes.timing import SLACK
from omnishuttle.evaluation.settings import Asked

USUAL_FPS = 16  # Wan's


class Timeline(NamedTuple):
    kept: list[int]  # frames of the video
    positions: np.ndarray  # in the scene's frames: one for each that is kept, then for each that the video lacks
    fps: float

    @property
    def short(self) -> bool:
        return len(self.positions) > len(self.kept)


def frame_step(times: np.ndarray) -> float:
    return float(times[-1]) / (len(times) - 1) if len(times) > 1 else 1 / USUAL_FPS


def timeline(times: np.ndarray, source: np.ndarray | None, last: int | None, asked: Asked) -> Timeline:
    """`times` are the video's and `source` those of the scene's own video. `last` is the last annotated frame."""
    count, step = len(times), frame_step(times)
    if source is None and asked.fps is None:  # the scene has no clock, so its frames are the video's
        times = np.arange(count) * step
    asked_step = 1 / asked.fps if asked.fps else step
    source_end = math.inf if source is None else source[-1] + frame_step(source)
    end = asked.frames * asked_step if asked.frames else math.inf

    if asked.frames:
        owed = math.ceil((min(end, source_end) - min(SLACK, step / 4)) / step)
    elif last is not None:
        moment = last * asked_step if source is None else source[min(last, len(source) - 1)]
        owed = math.floor((moment + min(SLACK, step / 4)) / step) + 1
    else:
        owed = 0
    rounded = owed == count + 1 and (source is not None or not math.isclose(step, asked_step, rel_tol=1e-2))
    trimmed = source is not None and count > 1 and Geometry().usable_frames(owed) == count  # to 4n+1, as Wan needs
    lacking = 0 if rounded or trimmed else max(0, owed - count)

    if lacking > MAX_CLIP_FRAMES:
        raise InputError(f"ends more than {MAX_CLIP_FRAMES:,} frames before its scene; give frames=")
    times = np.concatenate([times, times[-1] + step * np.arange(1, lacking + 1)])
    times = times[times < (end if last is None else min(end, source_end)) - min(SLACK, step / 4)]
    frames = np.arange(len(times))
    if source is None or last is None:
        positions = times / asked_step
        positions = np.where(abs(positions - positions.round()) < 0.02, positions.round(), positions)
    else:  # each of the source's frames is compared once, with the nearest in time
        nearest = np.searchsorted((source[1:] + source[:-1]) / 2, times - 1e-9)
        by_distance = np.argsort(abs(times - source[nearest]), kind="stable")
        positions, first = np.unique(nearest[by_distance], return_index=True)
        frames = by_distance[first]
    return Timeline(frames[frames < count].tolist(), positions, 1 / frame_step(times[frames]))
