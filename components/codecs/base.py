"""What the rest of the code needs from an encoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn


class Codec(nn.Module, ABC):
    """Causal in time: the first frame is encoded alone, and no latent frame depends on later pixels."""

    channels: int
    frame_stride: int
    pixel_stride: int

    @abstractmethod
    def encode(self, pixels: Tensor) -> Tensor:
        """[B, 3, T, height, width], from -1 to 1 -> float32 [B, C, F, H, W], of about unit variance."""

    @abstractmethod
    def decode(self, latents: Tensor) -> Tensor:
        """The way back."""


class TextEncoder(nn.Module, ABC):
    width: int

    @abstractmethod
    def forward(self, prompts: Sequence[str]) -> Tensor:
        """float32 [B, S, width], zero after each prompt."""
