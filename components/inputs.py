"""From clips to one batch of pixel-space conditions. This runs in the data loader's workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from components.canvas import FITS, Canvas
from components.clip import Clip
from components.conditions import NOBODY
from components.domains import DOMAINS
from components.errors import InputError


class Inputs(NamedTuple):
    """T, R, M and N are the batch's largest counts. Coordinates are float32 pixels."""

    prompts: list[str]
    frames: Tensor  # int64 [B]: each clip's own length
    references: Tensor  # uint8 [B, R, 3, height, width]
    reference_bounds: Tensor  # int64 [B, R, 4]: the cut-out on its canvas
    reference_subjects: Tensor  # int64 [B, R], NOBODY in unused slots
    reference_domains: Tensor  # int64 [B, R]
    boxes: Tensor  # [B, M, T, 4], NaN where absent
    box_colours: Tensor  # [B, M, 3], from -1 to 1
    tracks: Tensor  # [B, N, T, 2], NaN where hidden
    track_subjects: Tensor  # int64 [B, N]

    def to(self, device: torch.device) -> "Inputs":
        return Inputs(self.prompts, *(tensor.to(device) for tensor in self[1:]))


def stack_padded(tensors: Sequence[Tensor], fill: float) -> Tensor:
    """Stack tensors of one rank, filling each out to the largest size on every axis."""
    sizes = [max(axis) for axis in zip(*(tensor.shape for tensor in tensors), strict=True)]
    stacked = tensors[0].new_full((len(tensors), *sizes), fill)
    for row, tensor in zip(stacked, tensors, strict=True):
        row[tuple(slice(size) for size in tensor.shape)] = tensor
    return stacked


def stack_boxes(clips: Sequence[Clip]) -> Tensor:
    """[B, M, T, 4]."""
    subjects, frames = max(len(clip.subjects) for clip in clips), max(clip.format.frames for clip in clips)
    boxes = torch.full((len(clips), subjects, frames, 4), torch.nan)
    for sample, clip in enumerate(clips):
        for index, subject in enumerate(clip.subjects):
            if subject.boxes is not None:
                boxes[sample, index, : clip.format.frames] = subject.boxes
    return boxes


@dataclass(frozen=True)
class Collator:
    """Batches clips of one size. Each subject brings its first reference set; a first frame comes last."""

    fit: str = "letterbox"

    def __post_init__(self) -> None:
        if self.fit not in FITS:
            raise InputError(f"reference_fit={self.fit}: choose one of {', '.join(FITS)}")

    def __call__(self, clips: Sequence[Clip], seeds: Sequence[int]) -> Inputs:
        """`seeds` draw each clip's box colours."""
        height, width = clips[0].format.height, clips[0].format.width
        slots = [self.slots(clip) for clip in clips]
        size = (len(clips), max(map(len, slots)))
        references = torch.zeros(*size, 3, height, width, dtype=torch.uint8)
        labels = torch.tensor([NOBODY, 0, 0, 0, 0, 0]).repeat(*size, 1)
        for sample, images in enumerate(slots):
            for slot, (subject, domain, canvas) in enumerate(images):
                references[sample, slot] = canvas.pixels
                labels[sample, slot] = torch.tensor([subject, DOMAINS.index(domain), *canvas.bounds])

        boxes = stack_boxes(clips)
        tracks = torch.full((len(clips), max(len(clip.tracks) for clip in clips), boxes.shape[2], 2), torch.nan)
        for row, clip in zip(tracks, clips, strict=True):
            row[: clip.tracks.shape[0], : clip.tracks.shape[1]] = clip.tracks
        colours = [
            torch.rand(len(clip.subjects), 3, generator=torch.Generator().manual_seed(seed)) * 2 - 1
            for clip, seed in zip(clips, seeds, strict=True)
        ]
        return Inputs(
            prompts=[clip.prompt for clip in clips],
            frames=torch.tensor([clip.format.frames for clip in clips]),
            references=references,
            reference_bounds=labels[..., 2:],
            reference_subjects=labels[..., 0],
            reference_domains=labels[..., 1],
            boxes=boxes,
            box_colours=stack_padded(colours, 0),
            tracks=tracks,
            track_subjects=stack_padded([clip.track_owners for clip in clips], NOBODY),
        )

    def slots(self, clip: Clip) -> list[tuple[int, str, Canvas]]:
        owners = [
            (index, subject.domain, image)
            for index, subject in enumerate(clip.subjects)
            for images in subject.reference_sets[:1]
            for image in images
        ]
        slots = [
            (index, domain, FITS[self.fit](image, domain, clip, slot, len(owners)))
            for slot, (index, domain, image) in enumerate(owners)
        ]
        if clip.first_frame is not None:
            slots.append((len(clip.subjects), "background", Canvas.whole(clip.first_frame)))
        return slots
