"""How well a video follows its boxes and tracks (DreamVideo-Omni, IV-A)."""

import torch
from torch import Tensor

from components.clip import CAMERA, Clip
from components.inputs import stack_boxes
from components.metrics.base import CaseMetric
from components.metrics.perception import Detector, Tracker


class MeanIoU(CaseMetric):
    """Overlap of detected and asked boxes, over subjects and frames. A subject that is not found scores 0."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def score(self, video: Tensor, clip: Clip) -> float | None:
        asked = stack_boxes([clip])[0]
        given = asked.isfinite().all(-1)
        if not given.any():
            return None
        asked, found = asked[given], self.detector(video, clip)[given]
        sides = torch.minimum(asked[:, 2:], found[:, 2:]) - torch.maximum(asked[:, :2], found[:, :2])
        shared = sides.clamp_min(0).prod(1)
        areas = sum((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (asked, found))
        return float((shared / (areas - shared)).nan_to_num().mean())


class EndPointError(CaseMetric):
    """Mean distance in output pixels between the asked tracks and their first points as tracked in the video.

    The first frame, where the error is zero by construction, and hidden points are left out.
    `camera` keeps only camera tracks if true, and only subject tracks if false.
    """

    def __init__(self, tracker: Tracker, camera: bool | None = None) -> None:
        super().__init__()
        self.tracker, self.camera = tracker, camera

    def score(self, video: Tensor, clip: Clip) -> float | None:
        tracks = clip.tracks if self.camera is None else clip.tracks[(clip.track_owners == CAMERA) == self.camera]
        tracks = tracks[tracks[:, :1].isfinite().flatten(1).all(1)]
        visible = tracks[:, 1:].isfinite().all(-1)
        if not visible.any():
            return None
        return float((self.tracker(video, tracks[:, 0]) - tracks)[:, 1:].norm(dim=-1)[visible].mean())
