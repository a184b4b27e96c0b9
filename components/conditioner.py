"""From pixel-space inputs to latent conditions, through the frozen encoders."""

from dataclasses import dataclass

import torch
from torch import Tensor

from components.boxes import latent_masks, spans
from components.codecs.base import Codec, TextEncoder
from components.conditions import NOBODY, Conditions
from components.geometry import Geometry
from components.injection import NoInjection
from components.inputs import Inputs


@dataclass(frozen=True)
class Conditioner:
    codec: Codec
    text_encoder: TextEncoder
    geometry: Geometry

    @torch.no_grad()
    def __call__(self, inputs: Inputs, injection: NoInjection | None = None) -> Conditions:
        """Boxes are drawn as `injection` wants them, and not at all if it takes none."""
        height, width = inputs.references.shape[-2:]
        geometry = self.geometry
        box_masks = latent_masks(inputs.boxes, height, width, geometry)
        if injection is not None and injection.takes_boxes:
            has_boxes = inputs.boxes.isfinite().flatten(1).any(1).view(-1, 1, 1, 1, 1)
            boxes = self.codec.encode(injection.render(inputs.boxes, inputs.box_colours, height, width) * has_boxes)
        else:
            boxes = box_masks.new_zeros(len(box_masks), self.codec.channels, *box_masks.shape[2:])
        return Conditions(
            text=self.text(inputs.prompts, boxes.device),
            frames=geometry.latent_frames(inputs.frames),
            boxes=boxes,
            box_masks=box_masks,
            track_cells=self.track_cells(inputs),
            track_subjects=inputs.track_subjects,
            **self.references(inputs),
        )

    def to(self, device: torch.device) -> None:
        self.codec.to(device)
        self.text_encoder.to(device)

    @torch.no_grad()
    def text(self, prompts: list[str], device: torch.device) -> Tensor:
        return self.text_encoder(prompts).to(device)

    def references(self, inputs: Inputs) -> dict[str, Tensor]:
        """The fields of `Conditions` that describe references."""
        return {
            "references": self.encode_references(inputs),
            "reference_subjects": inputs.reference_subjects,
            "reference_domains": inputs.reference_domains,
            "reference_cells": self.reference_cells(inputs),
        }

    @torch.no_grad()
    def encode_video(self, video: Tensor) -> Tensor:
        """uint8 [B, T, 3, height, width] -> [B, C, F, H, W]."""
        return self.codec.encode(video.transpose(1, 2) / 127.5 - 1)

    def latents(self, video: Tensor) -> Tensor:
        """Of a video that is in pixels, or that is latents already."""
        return video if video.is_floating_point() else self.encode_video(video)

    @torch.no_grad()
    def decode_video(self, latents: Tensor) -> Tensor:
        return ((self.codec.decode(latents).clamp(-1, 1) + 1) * 127.5).round().byte().transpose(1, 2)

    def encode_references(self, inputs: Inputs) -> Tensor:
        used = inputs.reference_subjects != NOBODY
        grid = [side // self.geometry.pixel_stride for side in inputs.references.shape[-2:]]
        latents = inputs.boxes.new_zeros(*used.shape, self.codec.channels, *grid)
        if used.any():
            latents[used] = self.encode_video(inputs.references[used][:, None])[:, :, 0]
        return latents

    def reference_cells(self, inputs: Inputs) -> Tensor:
        stride, (height, width) = self.geometry.pixel_stride, inputs.references.shape[-2:]
        start, end = (inputs.reference_bounds / stride).chunk(2, dim=-1)
        rows, columns = spans(torch.cat([start, end.ceil()], dim=-1), height // stride, width // stride)
        return rows[..., None] & columns[..., None, :]

    def track_cells(self, inputs: Inputs) -> Tensor:
        stride, (height, width) = self.geometry.pixel_stride, inputs.references.shape[-2:]
        x, y = inputs.tracks[:, :, :: self.geometry.frame_stride].unbind(-1)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return torch.where(inside, y // stride * (width // stride) + x // stride, NOBODY).long()
