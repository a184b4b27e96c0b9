"""The `binding` group: telling the model which reference, box and tracks belong to one subject."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from components.conditions import NOBODY, Conditions
from components.wan.layers import sinusoid


class Bound(NamedTuple):
    """Conditions as latent videos, ready to be cut into patches."""

    references: Tensor  # [B, C, R, H, W]
    boxes: Tensor  # [B, C, F, H, W]
    tracks: Tensor  # [B, C, F, H, W]


class Marks(NamedTuple):
    """What a binding adds to the latent channels. Each broadcasts against the shape given."""

    references: Tensor  # [B, R, C]
    boxes: Tensor  # [B, C, F, H, W]
    tracks: Tensor  # [B, N, C]


def scatter_tracks(codes: Tensor, cells: Tensor, height: int, width: int) -> Tensor:
    """Write each track's code [B, N, C] at its cells [B, N, F]; collisions add up. Gives [B, C, F, H, W]."""
    batch, _, frames = cells.shape
    sample, track, frame = (cells != NOBODY).nonzero(as_tuple=True)
    blank = codes.new_zeros(batch, frames, height * width, codes.shape[-1])
    filled = blank.index_put((sample, frame, cells[sample, track, frame]), codes[sample, track], accumulate=True)
    return filled.permute(0, 3, 1, 2).unflatten(-1, (height, width))


class NoBinding(nn.Module):
    """Conditions go in unmarked. Tracks still carry a sinusoidal code of their number (after Motion Prompting)."""

    max_subjects: int | None = None

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def forward(self, conditions: Conditions) -> Bound:
        marks = self.marks(conditions)
        numbers = torch.ones_like(conditions.track_subjects).cumsum(1)
        codes = torch.cat(sinusoid(numbers, self.channels), dim=-1) + marks.tracks
        return Bound(
            references=(conditions.references + marks.references[..., None, None]).transpose(1, 2),
            boxes=conditions.boxes + marks.boxes,
            tracks=scatter_tracks(codes, conditions.track_cells, *conditions.boxes.shape[-2:]),
        )

    def marks(self, conditions: Conditions) -> Marks:
        nothing = conditions.boxes.new_zeros(1, 1, 1)
        return Marks(nothing, nothing, nothing)


class GroupRole(NoBinding):
    """DreamVideo-Omni III-A3: a group embedding per subject, and a role embedding for appearance or for control."""

    def __init__(self, channels: int, groups: int, init_std: float) -> None:
        super().__init__(channels)
        self.max_subjects = groups - 1  # subject i has row i + 1, as in the release
        self.init_std = init_std
        self.object_role = nn.Parameter(torch.empty(channels))
        self.control_role = nn.Parameter(torch.empty(channels))
        self.groups = nn.Parameter(torch.empty(groups, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in (self.object_role, self.control_role, self.groups):
            nn.init.normal_(parameter, std=self.init_std)

    def marks(self, conditions: Conditions) -> Marks:
        groups, control = self.groups.float(), self.control_role.float()

        def group_of(subjects: Tensor) -> Tensor:
            return F.embedding(subjects + 1, groups) * (subjects != NOBODY)[..., None]

        subjects, masks = conditions.reference_subjects, conditions.box_masks
        in_boxes = torch.einsum("bmfhw,mc->bcfhw", masks, groups[1 : masks.shape[1] + 1])
        return Marks(
            references=group_of(subjects) + self.object_role.float() * (subjects != NOBODY)[..., None],
            boxes=in_boxes + control[:, None, None, None],
            tracks=group_of(conditions.track_subjects) + control,
        )
