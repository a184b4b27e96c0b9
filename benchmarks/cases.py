"""What is timed."""

from dataclasses import dataclass

import torch

from components.geometry import ClipFormat

FULL_SIZE, CPU_SIZE = ClipFormat(480, 832, 49, 16), ClipFormat(224, 416, 49, 16)
WAN_DEPTH, TEXT_TOKENS = 30, 512


@dataclass(frozen=True)
class Work:
    """What the peer does. Its extra latent frames stand for the authors' reference slots and track map."""

    training: bool
    slots: int = 0
    tracks: bool = False
    ccl: bool = False  # a second pass without gradient, and frozen cross-attention, as in DomainShuttle

    def latent_frames(self, format: ClipFormat) -> int:
        return ((format.frames - 1) // 4 + 1) * (1 + self.tracks) + self.slots


@dataclass(frozen=True)
class Case:
    work: Work
    overrides: tuple[str, ...]  # ours
    goal: float

    @property
    def plain(self) -> bool:
        return not self.work.slots


OMNI = ("experiment=dreamvideo_omni",)
PLAIN = (*OMNI, "layout=packed", "layout.slots=0", "binding=none", "injection=none", "tracks=false", "box_weight=0")
CASES = {
    "train_plain": Case(Work(True), PLAIN, 1.3),
    "sample_plain": Case(Work(False), PLAIN, 1.15),
    "train_packed": Case(Work(True, 10, True), (*OMNI, "layout=packed"), 5),
    "train_dense": Case(Work(True, 10, True), OMNI, 2),
    "sample_packed": Case(Work(False, 10, True), (*OMNI, "layout=packed"), 5),
    "sample_released": Case(Work(False, 10, True), (*OMNI, "injection=hierarchical_released"), 2),
    "train_domainshuttle": Case(Work(True, 5, ccl=True), ("experiment=domainshuttle", "layout=packed"), 2),
}


@dataclass(frozen=True)
class Bench:
    """Where and at what size both sides run."""

    device: str
    format: ClipFormat
    bf16: bool
    compiled: bool = False

    @classmethod
    def here(cls, compiled: bool) -> "Bench":
        """A CPU without bfloat16 units would spend all its time emulating them, so there both sides use float32."""
        if torch.cuda.is_available():
            return cls("cuda", FULL_SIZE, True, compiled)
        return cls("cpu", CPU_SIZE, torch.cpu._is_avx512_bf16_supported(), compiled)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32
