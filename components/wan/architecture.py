"""The choices that make one transformer."""

from collections.abc import Callable
from dataclasses import dataclass, field

from components.binding import NoBinding
from components.injection import NoInjection
from components.layout import Layout, Packed
from components.mot import Shared
from components.rope import Rope, TemporalConcat
from components.wan.shape import WanShape


@dataclass(frozen=True)
class Architecture:
    """One option from each group. The defaults give plain Wan."""

    shape: WanShape
    mot: Shared = field(default_factory=Shared)
    rope: Rope = field(default_factory=TemporalConcat)
    binding: Callable[[int], NoBinding] = NoBinding  # given the latent channels
    injection: Callable[[WanShape], NoInjection] = NoInjection
    layout: Layout = field(default_factory=lambda: Packed(slots=0))
    tracks: bool = False
