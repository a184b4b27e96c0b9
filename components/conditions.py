"""What the transformer is told, apart from the noisy video and the timestep."""

from typing import NamedTuple

import torch
from torch import Tensor

NOBODY = -1  # the subject of an unused reference slot or a camera track; also the cell of a hidden track point


class Conditions(NamedTuple):
    """Latent conditions. R, M and N are the batch's largest counts, and may be zero."""

    text: Tensor  # [B, S, text width], zero after the prompt
    frames: Tensor  # int64 [B]: each sample's own latent length; later frames are filler
    references: Tensor  # [B, R, C, H, W], zero in unused slots, which come last
    reference_subjects: Tensor  # int64 [B, R]; a subject's images are adjacent
    reference_domains: Tensor  # int64 [B, R], indices into DOMAINS
    reference_cells: Tensor  # bool [B, R, H, W]: the cut-out's bounding box
    boxes: Tensor  # [B, C, F, H, W]: the encoded box video
    box_masks: Tensor  # [B, M, F, H, W], from 0 to 1
    track_cells: Tensor  # int64 [B, N, F]: `y * W + x` on the latent grid
    track_subjects: Tensor  # int64 [B, N]

    @classmethod
    def of_text(cls, text: Tensor, latents: Tensor) -> "Conditions":
        """Text alone, for a video shaped like `latents`."""
        batch, channels, frames, height, width = latents.shape
        none = latents.new_zeros(batch, 0, dtype=torch.long)
        return cls(
            text=text,
            frames=none.new_full((batch,), frames),
            references=latents.new_zeros(batch, 0, channels, height, width),
            reference_subjects=none,
            reference_domains=none,
            reference_cells=latents.new_zeros(batch, 0, height, width, dtype=torch.bool),
            boxes=torch.zeros_like(latents),
            box_masks=latents.new_zeros(batch, 0, frames, height, width),
            track_cells=none.new_zeros(batch, 0, frames),
            track_subjects=none,
        )
