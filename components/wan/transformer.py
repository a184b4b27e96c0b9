"""The transformer. Every module is called on every step, even for an empty stream, because ZeRO-3 needs that."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from components.conditions import Conditions
from components.wan.architecture import Architecture
from components.wan.attention import Rotation
from components.wan.block import Block, Context
from components.wan.copies import Copies, collapse_text
from components.wan.layers import Float32Linear, Head, PatchEmbedding, patchify, sinusoid
from components.wan.step_cache import Through, in_turn
from components.wan.streams import Streams, lay_out


class Features(NamedTuple):
    video: Tensor  # [B, video tokens, D]
    references: Tensor  # [B, reference tokens, D], or none of them where only the video was wanted
    streams: Streams
    time: Tensor  # float32 [B, D]


class WanEncoder(nn.Module):
    """Wan without its head: the generator's trunk, and the reward model's backbone."""

    video_only = False  # whether the last block may leave out the other tokens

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

    def forward(
        self, latents: Tensor, timestep: Tensor, conditions: Conditions, through: Through = in_turn
    ) -> Features:
        """`latents` is [B, C, F, H, W], and `timestep` is [B], from 0 to 1000."""
        options, shape = self.architecture, self.architecture.shape
        bound = self.binding(conditions)
        latents = self.injection.input(latents, bound.boxes)
        streams = lay_out(latents, bound, conditions, options.layout, options.rope, shape.patch, options.tracks)
        video, tracks, references, domains, counts = streams

        on_video_branch = self.patch_embedding(torch.cat([video.patches, tracks.patches], dim=1))
        on_reference_branch, domains = self.patch_embedding_ref(references.patches, domains, self.patch_embedding)
        boxes = self.injection.features(patchify(bound.boxes, shape.patch), self.patch_embedding)
        sin, cos = sinusoid(timestep, shape.time_width)
        time = self.time_embedding(torch.cat([cos, sin], dim=-1))
        text, text_copies = collapse_text(conditions.text)
        lengths, video_length = [on_video_branch.shape[1], on_reference_branch.shape[1]], video.real.shape[1]
        context = Context(
            lengths=lengths,
            outputs=lengths,
            rotation=Rotation.at(torch.cat([video.positions, tracks.positions, references.positions], dim=1), shape),
            copies=Copies.of(counts),
            text=self.text_embedding(text.to(on_video_branch.dtype)),
            text_copies=text_copies,
            time=self.time_projection(time).unflatten(1, (1, 6, -1)),
            domains=domains,
        )

        def layer(number: int, tokens: Tensor) -> Tensor:
            narrowing = self.video_only and number == shape.depth - 1
            given = context._replace(outputs=[video_length, 0]) if narrowing else context
            return self.injection.sites[number + 1](self.blocks[number](tokens, given), boxes)

        tokens = self.injection.sites[0](torch.cat([on_video_branch, on_reference_branch], dim=1), boxes)
        tokens = through([partial(layer, number) for number in range(shape.depth)], tokens)
        return Features(tokens[:, :video_length], tokens[:, lengths[0] :], streams, time)


class WanTransformer(WanEncoder):
    video_only = True

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.head = Head(architecture.shape)

    def forward(self, latents: Tensor, timestep: Tensor, conditions: Conditions, through: Through = in_turn) -> Tensor:  # type: ignore[override]
        """The velocity, float32 [B, C, F, H, W]."""
        features = super().forward(latents, timestep, conditions, through)
        output = self.head(features.video, features.time, *latents.shape[-2:])
        if self.architecture.shape.prediction == "velocity":
            return output
        return (latents - output) / (timestep.float() / 1000).clamp_min(1e-3).view(-1, 1, 1, 1, 1)
