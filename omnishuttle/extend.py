"""What a component of your own builds on. The other top-level packages have generic names, so import from here."""

from components.binding import Marks, NoBinding
from components.ccl import NoCCL
from components.clip import Clip, ClipSubject
from components.injection import InputOnly
from components.layout import Layout
from components.lirm import LIRM
from components.metrics.base import CaseMetric
from components.mot import Shared
from components.perception import Model, ModelError
from components.rope import Origins, Slots, at_time
from components.wan.shape import WanShape
from datamodules.curation.draft import Draft
from datamodules.curation.steps import Dropped, Step
from datamodules.source import Source

__all__ = [
    "LIRM",
    "CaseMetric",
    "Clip",
    "ClipSubject",
    "Draft",
    "Dropped",
    "InputOnly",
    "Layout",
    "Marks",
    "Model",
    "ModelError",
    "NoBinding",
    "NoCCL",
    "Origins",
    "Shared",
    "Slots",
    "Source",
    "Step",
    "WanShape",
    "at_time",
]
