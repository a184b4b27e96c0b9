"""Attention, and rotary positions computed from coordinates: no table, so no length limit."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from components.wan.copies import Copies
from components.wan.layers import Float32RMSNorm
from components.wan.shape import WanShape


class Rotation(NamedTuple):
    """Rotates adjacent channel pairs. Both fields are float32 [B, L, 1, head width]."""

    cos: Tensor
    signed_sin: Tensor

    @classmethod
    def at(cls, positions: Tensor, shape: WanShape) -> "Rotation":
        """`positions` is [B, L, 3] as time, row, column. Rows and columns get a sixth of the head each, in pairs."""
        spatial = shape.head_width // 6
        angles = []
        for axis, pairs in enumerate((shape.head_width // 2 - 2 * spatial, spatial, spatial)):
            exponents = torch.arange(pairs, dtype=torch.float64, device=positions.device) / pairs
            angles.append(positions[..., axis, None].double() * shape.rope_theta**-exponents)
        angle = torch.cat(angles, dim=-1)[:, :, None]
        cos, sin = angle.cos().float(), angle.sin().float()
        return cls(torch.stack([cos, cos], -1).flatten(-2), torch.stack([-sin, sin], -1).flatten(-2))

    def apply(self, vectors: Tensor) -> Tensor:
        """[B, the first tokens, D] -> the same shape, every head alike."""
        cos, signed_sin = (factor[:, : vectors.shape[1]] for factor in self)
        heads = vectors.unflatten(-1, (-1, cos.shape[-1]))
        swapped = heads.unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
        return torch.addcmul(heads * cos, swapped, signed_sin).flatten(-2).type_as(vectors)


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, copies: Copies) -> Tensor:
    """Multi-head attention over [B, L, D] tensors."""
    parts = (query, copies.spread(key), copies.spread(value))
    query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    bias = None if copies.bias is None else copies.bias.type_as(query)
    return F.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)


class Attention(nn.Module):
    """What both kinds share: normalised queries and keys, and the output projection."""

    def __init__(self, shape: WanShape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.norm_q = Float32RMSNorm(shape.width, shape.eps)
        self.norm_k = Float32RMSNorm(shape.width, shape.eps)
        self.o = nn.Linear(shape.width, shape.width)


class SelfAttention(Attention):
    """One attention over all streams. `qkv` decides whether references have projections of their own."""

    def __init__(self, shape: WanShape, qkv: nn.Module) -> None:
        super().__init__(shape)
        self.qkv = qkv

    def forward(self, tokens: Tensor, lengths: list[int], asking: int, rotation: Rotation, copies: Copies) -> Tensor:
        """Gives outputs for the first `asking` tokens."""
        query, key, value = self.qkv(tokens, lengths)
        query, key = rotation.apply(self.norm_q(query[:, :asking])), rotation.apply(self.norm_k(key))
        return self.o(attend(query, key, value, self.heads, copies))


class CrossAttention(Attention):
    """Every token reads the text, its zero padding included, as in Wan."""

    def __init__(self, shape: WanShape) -> None:
        super().__init__(shape)
        self.q, self.k, self.v = (nn.Linear(shape.width, shape.width) for _ in range(3))

    def forward(self, tokens: Tensor, text: Tensor, copies: Copies) -> Tensor:
        return self.o(attend(self.norm_q(self.q(tokens)), self.norm_k(self.k(text)), self.v(text), self.heads, copies))
