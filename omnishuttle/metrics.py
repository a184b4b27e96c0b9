"""The metric classes, for use with models of your own, and the bases of a new one. `load_metrics` builds the usual."""

from components.metrics.base import BoundedMetric, CaseMetric, Score
from components.metrics.faces import FaceSimilarity
from components.metrics.frames import Aesthetics, EditSimilarity, MotionSmoothness, PromptSimilarity
from components.metrics.judging import JudgeScore
from components.metrics.motion import EndPointError, MeanIoU
from components.metrics.pasting import CopyPaste
from components.metrics.subjects import IdentitySwap, RegionSimilarity, SegmentSimilarity
from components.metrics.viewing import Viewing

__all__ = [
    "Aesthetics",
    "BoundedMetric",
    "CaseMetric",
    "CopyPaste",
    "EditSimilarity",
    "EndPointError",
    "FaceSimilarity",
    "IdentitySwap",
    "JudgeScore",
    "MeanIoU",
    "MotionSmoothness",
    "PromptSimilarity",
    "RegionSimilarity",
    "Score",
    "SegmentSimilarity",
    "Viewing",
]
