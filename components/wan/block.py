"""Wan's transformer block."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from components.wan.attention import CrossAttention, Rotation, SelfAttention
from components.wan.copies import Copies
from components.wan.layers import Float32LayerNorm
from components.wan.shape import WanShape


class Context(NamedTuple):
    """What a block is given beside its tokens."""

    lengths: list[int]  # tokens on the video branch (video, then tracks), and on the reference branch
    outputs: list[int]  # how many of each come out: all, or from the last block the video's alone
    rotation: Rotation
    copies: Copies
    text: Tensor  # [B, S, D]
    text_copies: Copies
    time: Tensor  # float32 [B, 1, 6, D]
    domains: Tensor  # [B, reference tokens, any], in the form that the `mot` option chose


class AdaLN(NamedTuple):
    """One branch's coefficients for one sub-layer, each float32 [B, 1 or that branch's length, D]."""

    shift: Tensor
    scale: Tensor
    gate: Tensor

    def first(self, length: int) -> "AdaLN":
        return AdaLN(*(coefficient[:, :length] for coefficient in self))


def modulate(tokens: Tensor, lengths: list[int], branches: list[AdaLN], eps: float) -> Tensor:
    normed = F.layer_norm(tokens.float(), tokens.shape[-1:], eps=eps).split(lengths, dim=1)
    parts = zip(normed, branches, strict=True)
    return torch.cat([torch.addcmul(ada.shift, part, 1 + ada.scale).type_as(tokens) for part, ada in parts], dim=1)


def add_gated(tokens: Tensor, update: Tensor, lengths: list[int], branches: list[AdaLN]) -> Tensor:
    parts = zip(tokens.split(lengths, dim=1), update.split(lengths, dim=1), branches, strict=True)
    return torch.cat([torch.addcmul(old, new, ada.gate).type_as(tokens) for old, new, ada in parts], dim=1)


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
        """[B, L, D] -> [B, outputs, D]."""
        lengths, outputs = context.lengths, context.outputs
        for_attention, for_ffn = self.modulation(context.time, context.domains)
        normed = modulate(tokens, lengths, for_attention, self.eps)
        attended = self.self_attn(normed, lengths, sum(outputs), context.rotation, context.copies)
        for_attention, for_ffn = (list(map(AdaLN.first, branches, outputs)) for branches in (for_attention, for_ffn))
        tokens = add_gated(tokens[:, : sum(outputs)], attended, outputs, for_attention)
        tokens = tokens + self.cross_attn(self.norm3(tokens), context.text, context.text_copies)
        return add_gated(tokens, self.ffn(modulate(tokens, outputs, for_ffn, self.eps)), outputs, for_ffn)
