"""How well a video follows its boxes and tracks (DreamVideo-Omni, IV-A)."""

import math

import torch
from torch import Tensor

from components.clip import CAMERA, Clip
from components.metrics.base import BoundedMetric, Score
from components.metrics.finding import AnyDetector, detections, expected, frames_with, match, overlaps
from components.metrics.viewing import Viewing
from components.perception.roles import Tracker


class MeanIoU(BoundedMetric):
    """Overlap of detected and asked boxes, over subjects and frames. A subject that is not found scores 0."""

    def __init__(self, detector: AnyDetector, frames: int | None = None) -> None:
        super().__init__(frames)
        self.detector = detector

    def due(self, clip: Clip) -> Tensor:
        return expected(clip, lambda subject: clip.subjects[subject].boxes is not None)

    def asks(self, viewing: Viewing) -> int:
        return int(self.due(viewing.clip).sum())

    def measure(self, viewing: Viewing) -> Score:
        due, values = self.due(viewing.clip), []
        frames = frames_with(viewing, due, self.frames)
        for frame, found in zip(frames, detections(viewing, self.detector, frames), strict=True):
            ious = overlaps(found.boxes, viewing.clip, frame)
            values += [float(ious[box, owner]) for owner, box in match(ious, (found.scores > 0) & due[frame]).items()]
        sought = int(due[frames].sum())
        return Score(math.fsum(values) / sought, sought, sought - len(values))


class EndPointError(BoundedMetric):
    """Mean distance between the asked tracks and their first points as tracked in the video.

    The first frame, where the error is zero by construction, and hidden points are left out. The worst error is the
    picture's diagonal. `camera` keeps only camera tracks if true, and only subject tracks if false.
    """

    higher_is_better = False

    def __init__(self, tracker: Tracker, camera: bool | None = None) -> None:
        super().__init__()
        self.tracker, self.camera = tracker, camera

    def followed(self, clip: Clip) -> Tensor:
        tracks = clip.tracks if self.camera is None else clip.tracks[(clip.track_owners == CAMERA) == self.camera]
        return tracks[tracks[:, :1].isfinite().flatten(1).all(1)]

    def asks(self, viewing: Viewing) -> int:
        return int(self.followed(viewing.clip)[:, 1:].isfinite().all(-1).sum())

    def worst(self, viewing: Viewing) -> float:
        return math.hypot(*(viewing.extent or (viewing.clip.format.width, viewing.clip.format.height)))

    def measure(self, viewing: Viewing) -> Score:
        tracks, worst = self.followed(viewing.clip), self.worst(viewing)
        offsets = (self.tracker(viewing.video, tracks[:, 0]) - tracks) * torch.tensor(viewing.unit)
        errors = offsets[:, 1:].norm(dim=-1)[tracks[:, 1:].isfinite().all(-1)]
        return Score(float(errors.nan_to_num(worst).clamp_max(worst).mean()))
