"""The `layout` group: which reference and track cells become tokens. A kept token is the same under every layout."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from components.conditions import NOBODY


@dataclass(frozen=True)
class Layout(ABC):
    slots: int  # the most reference images that a scene may have
    always_pad: bool = False  # DomainShuttle pads to `slots` even with no reference; DreamVideo-Omni does not

    def used_slots(self, subjects: Tensor) -> Tensor:
        """How many slots each sample has when dense, [B, 1]."""
        return self.slots * ((subjects != NOBODY).any(1, keepdim=True) | self.always_pad)

    @abstractmethod
    def canvases(self, references: int) -> int:
        """How many slots to lay out for a batch with up to this many references."""

    @abstractmethod
    def keep_references(self, covered: Tensor, subjects: Tensor) -> Tensor:
        """Choose among tokens [B, R, h, w], given those that a cut-out covers and each slot's subject [B, R]."""

    @abstractmethod
    def keep_tracks(self, occupied: Tensor) -> Tensor:
        """Choose among tokens [B, F, h, w], given those that hold a point."""


class Dense(Layout):
    """What the authors run: a whole canvas per slot, padding slots, and a track map as large as the video."""

    def canvases(self, references: int) -> int:
        return self.slots

    def keep_references(self, covered: Tensor, subjects: Tensor) -> Tensor:
        return (self.used_slots(subjects) > 0)[..., None, None].expand_as(covered)

    def keep_tracks(self, occupied: Tensor) -> Tensor:
        return torch.ones_like(occupied)


class Packed(Layout):
    """No padding, cut-outs cropped to their subject, and only the track cells that hold a point."""

    def canvases(self, references: int) -> int:
        return references

    def keep_references(self, covered: Tensor, subjects: Tensor) -> Tensor:
        return covered

    def keep_tracks(self, occupied: Tensor) -> Tensor:
        return occupied
