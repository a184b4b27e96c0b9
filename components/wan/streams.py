"""From latent frames to token streams: cut patches, give them positions, and keep those that the layout wants."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from components.binding import Bound, scatter_tracks
from components.conditions import NOBODY, Conditions
from components.domains import DOMAINS
from components.layout import Layout
from components.rope import Rope, Slots
from components.wan.copies import slot_counts
from components.wan.layers import patchify


class Stream(NamedTuple):
    patches: Tensor  # [B, L, patch width]
    positions: Tensor  # int64 [B, L, 3]
    real: Tensor  # bool [B, L]; the rest is filler that evens out the batch
    frames: Tensor  # int64 [B, L]: the frame or slot that each token was cut from


class Streams(NamedTuple):
    video: Stream
    tracks: Stream
    references: Stream
    domains: Tensor  # [B, reference tokens, domains], one-hot, and zero for padding
    counts: Tensor  # int64 [B, all tokens]: how many equal tokens each stands for


def cut(latents: Tensor, origins: Tensor, keep: Tensor, patch: int) -> Stream:
    """Every patch of `latents` [B, C, F, H, W], of which `keep` [B, F, h, w] marks the real ones."""
    frame, row, column = torch.ones_like(keep[0]).nonzero(as_tuple=True)
    positions = origins[:, frame] + torch.stack([torch.zeros_like(row), row, column], dim=-1)
    return Stream(patchify(latents, patch), positions, keep.flatten(1), frame.expand(len(keep), -1))


def compact(stream: Stream) -> Stream:
    """Move each sample's real tokens to the front, in order, and drop the filler that no sample needs."""
    order = stream.real.argsort(dim=1, descending=True, stable=True)[:, : int(stream.real.sum(1).max())]
    samples = torch.arange(len(order), device=order.device)[:, None]
    return Stream(*(field[samples, order] for field in stream))


def any_in_patch(cells: Tensor, patch: int) -> Tensor:
    """bool [..., H, W] -> [..., h, w]."""
    return cells.unflatten(-1, (-1, patch)).any(-1).unflatten(-2, (-1, patch)).any(-2)


def lay_out(
    latents: Tensor, bound: Bound, conditions: Conditions, layout: Layout, rope: Rope, patch: int, takes_tracks: bool
) -> Streams:
    batch, _, frames, height, width = latents.shape
    rows, columns = height // patch, width // patch
    padding = layout.canvases(bound.references.shape[2]) - bound.references.shape[2]
    subjects = F.pad(conditions.reference_subjects, (0, padding), value=NOBODY)
    times = torch.arange(frames, device=latents.device).expand(batch, -1)
    origins = rope(Slots(times, conditions.frames[:, None], subjects, layout.used_slots(subjects), rows, columns))

    in_clip = (times < conditions.frames[:, None])[..., None, None].expand(-1, -1, rows, columns)
    cells = conditions.track_cells
    points = scatter_tracks(latents.new_ones(*cells.shape[:2], 1), cells, height, width)[:, 0] > 0
    keep_tracks = layout.keep_tracks(any_in_patch(points, patch)) & in_clip & takes_tracks

    more_slots = (0, 0, 0, 0, 0, padding)
    covered = any_in_patch(F.pad(conditions.reference_cells, more_slots), patch)
    counts = slot_counts(origins.references, subjects == NOBODY)
    keep_references = layout.keep_references(covered, subjects) & (counts > 0)[..., None, None]
    references = compact(cut(F.pad(bound.references, more_slots), origins.references, keep_references, patch))
    domains = F.pad(conditions.reference_domains, (0, padding)).gather(1, references.frames)
    is_image = (subjects != NOBODY).gather(1, references.frames)
    video = cut(latents, origins.video, in_clip, patch)
    tracks = compact(cut(bound.tracks, origins.tracks, keep_tracks, patch))
    return Streams(
        video=video,
        tracks=tracks,
        references=references,
        domains=(F.one_hot(domains, len(DOMAINS)) * is_image[..., None]).float(),
        counts=torch.cat([video.real, tracks.real, references.real * counts.gather(1, references.frames)], dim=1),
    )
