"""Wan's transformer block."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from components.wan.attention import CrossAttention, Rotation, SelfAttention
from components.wan.layers import Float32LayerNorm
from components.wan.shape import WanShape


class Context(NamedTuple):
    """All that stays the same from block to block."""

    lengths: list[int]  # tokens on the video branch (video, then tracks), and on the reference branch
    rotation: Rotation
    real: Tensor | None  # bool [B, L], or None when no token is filler
    text: Tensor  # [B, S, D]
    time: Tensor  # float32 [B, 1, 6, D]
    domains: Tensor  # [B, reference tokens, any], in the form that the `mot` option chose


class AdaLN(NamedTuple):
    """One branch's coefficients for one sub-layer, each float32 [B, 1 or that branch's length, D]."""

    shift: Tensor
    scale: Tensor
    gate: Tensor


def modulate(tokens: Tensor, lengths: list[int], branches: list[AdaLN], eps: float) -> Tensor:
    normed = F.layer_norm(tokens.float(), tokens.shape[-1:], eps=eps).split(lengths, dim=1)
    parts = [torch.addcmul(ada.shift, part, 1 + ada.scale) for part, ada in zip(normed, branches, strict=True)]
    return torch.cat(parts, dim=1).type_as(tokens)


def add_gated(tokens: Tensor, update: Tensor, lengths: list[int], branches: list[AdaLN]) -> Tensor:
    parts = [part * ada.gate for part, ada in zip(update.split(lengths, dim=1), branches, strict=True)]
    return (tokens + torch.cat(parts, dim=1)).type_as(tokens)


class Block(nn.Module):
    def __init__(self, shape: WanShape, qkv: nn.Module, modulation: nn.Module) -> None:
        super().__init__()
        self.eps = shape.eps
        self.modulation = modulation
        self.self_attn = SelfAttention(shape, qkv)
        self.norm3 = Float32LayerNorm(shape.width, shape.eps)
        self.cross_attn = CrossAttention(shape)
        self.ffn = nn.Sequential(
            nn.Linear(shape.width, shape.ffn_width), nn.GELU("tanh"), nn.Linear(shape.ffn_width, shape.width)
        )

    def forward(self, tokens: Tensor, context: Context) -> Tensor:
        """[B, L, D] -> [B, L, D]."""
        lengths = context.lengths
        for_attention, for_ffn = self.modulation(context.time, context.domains)
        normed = modulate(tokens, lengths, for_attention, self.eps)
        attended = self.self_attn(normed, lengths, context.rotation, context.real)
        tokens = add_gated(tokens, attended, lengths, for_attention)
        tokens = tokens + self.cross_attn(self.norm3(tokens), context.text)
        return add_gated(tokens, self.ffn(modulate(tokens, lengths, for_ffn, self.eps)), lengths, for_ffn)
