"""The transformer. Every module is called on every step, even for an empty stream, because ZeRO-3 needs that."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from components.conditions import Conditions
from components.wan.architecture import Architecture
from components.wan.attention import Rotation
from components.wan.block import Block, Context
from components.wan.layers import Float32Linear, Head, PatchEmbedding, patchify, sinusoid
from components.wan.streams import Streams, lay_out


class Features(NamedTuple):
    video: Tensor  # [B, video tokens, D]
    references: Tensor  # [B, reference tokens, D]
    streams: Streams
    time: Tensor  # float32 [B, D]


class WanEncoder(nn.Module):
    """Wan without its head: the generator's trunk, and the reward model's backbone."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        shape, mot, width = architecture.shape, architecture.mot, architecture.shape.width
        self.patch_embedding = PatchEmbedding(shape)
        self.text_embedding = nn.Sequential(
            nn.Linear(shape.text_width, width), nn.GELU("tanh"), nn.Linear(width, width)
        )
        self.time_embedding = nn.Sequential(
            Float32Linear(shape.time_width, width), nn.SiLU(), Float32Linear(width, width)
        )
        self.time_projection = nn.Sequential(nn.SiLU(), Float32Linear(width, 6 * width))
        self.blocks = nn.ModuleList(Block(shape, mot.qkv(shape), mot.modulation(shape)) for _ in range(shape.depth))
        self.patch_embedding_ref = mot.embedding(shape)
        self.binding = architecture.binding(shape.channels)
        self.injection = architecture.injection(shape)

    def forward(self, latents: Tensor, timestep: Tensor, conditions: Conditions) -> Features:
        """`latents` is [B, C, F, H, W], and `timestep` is [B], from 0 to 1000."""
        options, shape = self.architecture, self.architecture.shape
        bound = self.binding(conditions)
        latents = self.injection.input(latents, bound.boxes)
        streams = lay_out(latents, bound, conditions, options.layout, options.rope, shape.patch, options.tracks)
        video, tracks, references, domains = streams

        on_video_branch = self.patch_embedding(torch.cat([video.patches, tracks.patches], dim=1))
        on_reference_branch, domains = self.patch_embedding_ref(references.patches, domains, self.patch_embedding)
        boxes = self.injection.features(patchify(bound.boxes, shape.patch), self.patch_embedding)
        sin, cos = sinusoid(timestep, shape.time_width)
        time = self.time_embedding(torch.cat([cos, sin], dim=-1))
        real = torch.cat([video.real, tracks.real, references.real], dim=1)
        context = Context(
            lengths=[on_video_branch.shape[1], on_reference_branch.shape[1]],
            rotation=Rotation.at(torch.cat([video.positions, tracks.positions, references.positions], dim=1), shape),
            real=None if real.all() else real,
            text=self.text_embedding(conditions.text.to(on_video_branch.dtype)),
            time=self.time_projection(time).unflatten(1, (1, 6, -1)),
            domains=domains,
        )

        tokens = self.injection.sites[0](torch.cat([on_video_branch, on_reference_branch], dim=1), boxes)
        for block, inject in zip(self.blocks, list(self.injection.sites)[1:], strict=True):
            tokens = inject(block(tokens, context), boxes)
        return Features(tokens[:, : video.real.shape[1]], tokens[:, context.lengths[0] :], streams, time)


class WanTransformer(WanEncoder):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.head = Head(architecture.shape)

    def forward(self, latents: Tensor, timestep: Tensor, conditions: Conditions) -> Tensor:  # type: ignore[override]
        """The velocity, float32 [B, C, F, H, W]."""
        features = super().forward(latents, timestep, conditions)
        output = self.head(features.video, features.time, *latents.shape[-2:])
        if self.architecture.shape.prediction == "velocity":
            return output
        return (latents - output) / (timestep.float() / 1000).clamp_min(1e-3).view(-1, 1, 1, 1, 1)
