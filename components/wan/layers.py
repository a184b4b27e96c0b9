"""Wan's embeddings, norms and head. Attribute names follow Wan's checkpoint keys."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from components.wan.shape import WanShape


def patchify(latents: Tensor, patch: int) -> Tensor:
    """[B, C, F, H, W] -> [B, L, C * patch * patch], frame by frame and row by row."""
    return rearrange(latents, "b c f (h p) (w q) -> b (f h w) (c p q)", p=patch, q=patch)


def sinusoid(values: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Sines and cosines [..., width / 2] of `values`, at wavelengths rising geometrically to 10000."""
    exponents = torch.arange(width // 2, dtype=torch.float64, device=values.device) / (width // 2)
    angles = values.double()[..., None] * 10000.0**-exponents
    return angles.sin().float(), angles.cos().float()


class PatchEmbedding(nn.Conv3d):
    """Wan's patch convolution, applied to patches that are already cut out, so that any subset can be embedded."""

    def __init__(self, shape: WanShape) -> None:
        super().__init__(shape.channels, shape.width, (1, shape.patch, shape.patch), (1, shape.patch, shape.patch))

    def forward(self, patches: Tensor) -> Tensor:
        return F.linear(patches.to(self.weight.dtype), self.weight.flatten(1), self.bias)


class Float32Linear(nn.Linear):
    """Computes in float32 whatever the weights' type and the autocast, as Wan does for all that depends on time."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return F.linear(input.float(), self.weight.float(), self.bias.float())


class Float32LayerNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        weight, bias = self.weight.float(), self.bias.float()
        return F.layer_norm(input.float(), self.normalized_shape, weight, bias, self.eps).type_as(input)


class Float32RMSNorm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x.float(), self.normalized_shape, self.weight.float(), self.eps).type_as(x)


class Head(nn.Module):
    """Video tokens [B, L, D] -> latents [B, C, F, H, W]."""

    def __init__(self, shape: WanShape) -> None:
        super().__init__()
        self.shape = shape
        self.modulation = nn.Parameter(torch.randn(1, 2, shape.width) / shape.width**0.5)
        self.head = Float32Linear(shape.width, shape.patch_width)

    def forward(self, tokens: Tensor, time: Tensor, height: int, width: int) -> Tensor:
        shift, scale = (self.modulation.float() + time[:, None]).chunk(2, dim=1)
        normed = F.layer_norm(tokens.float(), tokens.shape[-1:], eps=self.shape.eps)
        patches, patch = self.head(torch.addcmul(shift, normed, 1 + scale)), self.shape.patch
        return rearrange(
            patches, "b (f h w) (p q c) -> b c f (h p) (w q)", h=height // patch, w=width // patch, p=patch, q=patch
        )
