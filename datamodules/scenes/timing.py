"""Which source frames a clip shows, and what the annotations say at those frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from components.errors import InputError
from components.geometry import ClipFormat, Geometry

SLACK = 2e-3  # seconds; some containers round timestamps to milliseconds


@dataclass(frozen=True)
class Window:
    """The frames that a clip shows, numbered as the scene's keys number them."""

    shown: np.ndarray  # int [T], ascending; a frame repeats where the source is slower than the output
    times: np.ndarray | None = None  # of all the source's frames, in seconds; None without a video

    @classmethod
    def of_video(cls, times: np.ndarray, format: ClipFormat, geometry: Geometry, start: float) -> "Window":
        """The source frame nearest to each output time. The window opens on a source frame, chosen by `start`."""
        if len(times) == 1:
            return cls(np.zeros(1, int), times)
        available = int(frames_in(playable_seconds(times), format.fps))
        offsets = np.arange(geometry.usable_frames(min(format.frames, available))) / format.fps
        openings = np.count_nonzero(times <= times[-1] - (format.frames - 1) / format.fps + _slack(times))
        wanted = times[int(start * openings)] + offsets
        midpoints = (times[1:] + times[:-1]) / 2
        return cls(np.searchsorted(midpoints, wanted - 1e-9), times)

    def keyed(self, keys: Mapping[int, Sequence[float] | None], width: int) -> np.ndarray:
        """[T, width]: linear in time between values, and held beyond the ends and up to a null.

        A null gives NaN from its frame until the next value. At a key, the value is exactly the key's.
        """
        frames = np.array(sorted(keys))
        values = np.array([keys[frame] or [np.nan] * width for frame in frames.tolist()], dtype=np.float64)
        following = np.searchsorted(frames, self.shown, side="right")
        before, after = (following - 1).clip(0), following.clip(max=len(frames) - 1)
        key_times = self._time(frames)
        span = key_times[after] - key_times[before]
        elapsed = self._time(self.shown) - key_times[before]
        change = np.nan_to_num(values[after] - values[before])
        return values[before] + change * (elapsed / np.where(span > 0, span, np.inf))[:, None]

    def rows(self, length: int) -> np.ndarray:
        """The rows to take from a dense annotation. Without a video, its last row is held."""
        check_length(length, self.times)
        return self.shown.clip(max=length - 1)

    def _time(self, frames: np.ndarray) -> np.ndarray:
        if self.times is None or len(self.times) == 1:
            return frames.astype(np.float64)
        last = len(self.times) - 1
        return self.times[frames.clip(max=last)] + (frames - last).clip(0) * self.times[-1] / last


def playable_seconds(times: np.ndarray) -> float:
    """A shade less than a video's length, so that a rounded timestamp cannot add a frame. 0 for a still."""
    return 0.0 if len(times) == 1 else _duration(times) - _slack(times)


def frames_in(seconds: np.ndarray | float, fps: float) -> np.ndarray:
    return np.ceil(seconds * fps).astype(np.int64)


def _duration(times: np.ndarray) -> float:
    return float(times[-1] + (times[-1] - times[-2]))


def _slack(times: np.ndarray) -> float:
    return min(SLACK, _duration(times) / len(times) / 4)


def check_length(length: int, times: np.ndarray | None) -> None:
    """A dense annotation of another length than its video was made for another video, or has its axes swapped."""
    if times is not None and length != len(times):
        raise InputError(f"has {length} frames, but the video has {len(times)}")
