"""A RoPE variant of your own: all references lie on top of one another, just before the video."""

from dataclasses import dataclass

import torch

from omnishuttle.extend import Origins, Slots, at_time


@dataclass(frozen=True)
class StackedRoPE:
    gap: int

    def __call__(self, slots: Slots) -> Origins:
        video = at_time(slots.times)
        return Origins(video=video, tracks=video, references=at_time(torch.full_like(slots.subjects, -self.gap)))
