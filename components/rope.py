"""The `rope` group: where each stream's frames sit in rotary position space.

An option gives each frame an origin as (time, row, column). A token's position is its frame's origin plus its row and
column in that frame.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from components.conditions import NOBODY


class Slots(NamedTuple):
    """What an option may base its origins on."""

    times: Tensor  # int64 [B, F]: 0, 1, 2...
    frames: Tensor  # int64 [B, 1]: each sample's own latent length
    subjects: Tensor  # int64 [B, R]: the subject in each reference slot, NOBODY in a padding slot
    used: Tensor  # int64 [B, 1]: reference and padding slots that the sample has in the dense layout
    rows: int  # the token grid
    columns: int

    @property
    def images(self) -> Tensor:
        """Each slot's number, [B, R]."""
        return torch.ones_like(self.subjects).cumsum(1) - 1


class Origins(NamedTuple):
    video: Tensor  # [B, F, 3]
    tracks: Tensor  # [B, F, 3]
    references: Tensor  # [B, R, 3]


class Rope(Protocol):
    def __call__(self, slots: Slots) -> Origins: ...


def at_time(times: Tensor) -> Tensor:
    return torch.stack([times, torch.zeros_like(times), torch.zeros_like(times)], dim=-1)


class TemporalConcat:
    """The baseline of both papers: video, references, padding and tracks are numbered one after another in time."""

    def __call__(self, slots: Slots) -> Origins:
        tracks = slots.frames + slots.used + slots.times
        return Origins(at_time(slots.times), at_time(tracks), at_time(slots.frames + slots.images))


class DualRoPE:
    """DomainShuttle, Eq. 5: references sit at time 0, a grid down for each subject and a grid across for each image."""

    def __call__(self, slots: Slots) -> Origins:
        video = at_time(slots.times + 1)
        down, across = slots.rows * self.steps_down(slots), slots.columns * (slots.images + 1)
        return Origins(video, video, torch.stack([torch.zeros_like(down), down, across], dim=-1))

    def steps_down(self, slots: Slots) -> Tensor:
        subjects = slots.subjects
        return ((slots.images == 0) | (subjects != subjects.roll(1, dims=1)) | (subjects == NOBODY)).cumsum(1)


class DualRoPEPerImage(DualRoPE):
    """Fig. 5c's rival, which the release uses: every image moves down, whatever its subject."""

    def steps_down(self, slots: Slots) -> Tensor:
        return slots.images + 1


@dataclass(frozen=True)
class ConditionAwareRoPE:
    """DreamVideo-Omni: all references share one time, all padding another, and tracks have the video's."""

    reference_time: int
    padding_time: int

    def __call__(self, slots: Slots) -> Origins:
        times = torch.where(slots.subjects == NOBODY, self.padding_time, self.reference_time)
        return Origins(at_time(slots.times), at_time(slots.times), at_time(times))
