"""How well a video's subjects match their references and domains."""

from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor

from components.clip import Clip
from components.metrics.base import CaseMetric
from components.metrics.perception import Detector, Embedder, Judge


class RegionSimilarity(CaseMetric):
    """Cosine between a subject's detected crop and its references, as in R-DINO. A miss scores 0."""

    def __init__(self, detector: Detector, embedder: Embedder) -> None:
        super().__init__()
        self.detector, self.embedder = detector, embedder

    def score(self, video: Tensor, clip: Clip) -> float | None:
        scores = []
        for subject, found in zip(clip.subjects, self.detector(video, clip), strict=True):
            expected = len(video) if subject.boxes is None else int(subject.boxes.isfinite().all(1).sum())
            if not (subject.reference_sets and expected):
                continue
            if subject.boxes is not None:
                found = torch.where(subject.boxes.isfinite(), found, torch.nan)
            corners = found.nan_to_num().long().tolist()
            crops = [frame[:, y0:y1, x0:x1] for frame, (x0, y0, x1, y1) in zip(video, corners, strict=True)]
            crops = [crop for crop in crops if crop.numel()]
            reference = self.embedder(subject.reference_sets[0]).mean(0, keepdim=True)
            scores.append(float(F.cosine_similarity(self.embedder(crops), reference).sum()) / expected if crops else 0)
        return fmean(scores) if scores else None


class DomainAccuracy(CaseMetric):
    """The share of subjects that the judge finds in the domain asked for. A miss is wrong."""

    def __init__(self, detector: Detector, judge: Judge) -> None:
        super().__init__()
        self.detector, self.judge = detector, judge

    def score(self, video: Tensor, clip: Clip) -> float | None:
        pairs = zip(clip.subjects, self.detector(video, clip), strict=True)
        verdicts = [self.judge(video, boxes) == subject.domain for subject, boxes in pairs if subject.domain != "other"]
        return fmean(verdicts) if verdicts else None
