"""Encoders with no weights, so that the built-in world needs no download."""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from components.codecs.base import Codec, TextEncoder


class PixelCodec(Codec):
    """Folds blocks of pixels into channels, losing nothing. The first frame is repeated to fill a block."""

    def __init__(self, frame_stride: int, pixel_stride: int, gain: float) -> None:
        super().__init__()
        self.frame_stride, self.pixel_stride, self.gain = frame_stride, pixel_stride, gain
        self.channels = 3 * frame_stride * pixel_stride**2
        self.block = {"t": frame_stride, "p": pixel_stride, "q": pixel_stride}

    def encode(self, pixels: Tensor) -> Tensor:
        filled = torch.cat([pixels[:, :, :1]] * (self.frame_stride - 1) + [pixels], dim=2)
        return self.gain * rearrange(filled, "b c (f t) (h p) (w q) -> b (c t p q) f h w", **self.block)

    def decode(self, latents: Tensor) -> Tensor:
        filled = rearrange(latents / self.gain, "b (c t p q) f h w -> b c (f t) (h p) (w q)", **self.block)
        first, later = filled.tensor_split([self.frame_stride], dim=2)
        return torch.cat([first.mean(2, keepdim=True), later], dim=2)


@lru_cache(maxsize=65536)
def word_vector(word: str, width: int) -> np.ndarray:
    """Plus and minus ones, read from a hash so that they are the same on every machine and version."""
    digest = hashlib.shake_128(word.encode()).digest(width)
    return np.where(np.frombuffer(digest, np.uint8) < 128, np.float32(-1), np.float32(1))


class WordEncoder(TextEncoder):
    """A fixed vector per word. As context, a token also carries the word before it and its place in the prompt."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.width, self.length = width, length

    def forward(self, prompts: Sequence[str]) -> Tensor:
        text = np.zeros((len(prompts), self.length, self.width), np.float32)
        for tokens, prompt in zip(text, prompts, strict=True):
            words = re.findall(r"\w+", prompt.casefold())[: self.length]
            for place, (before, word) in enumerate(zip(["", *words], words, strict=False)):
                tokens[place] = sum(word_vector(part, self.width) for part in (word, f"after {before}", f"at {place}"))
        return torch.from_numpy(text) / 3**0.5
