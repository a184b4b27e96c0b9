"""Closed questions answered by embeddings, in place of a chat model that is too small to answer them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from components.perception.roles import Embedder, Images, JointEmbedder
from datamodules.curation.steps import Settings


class Judge(Protocol):
    """Every vision-language model is one."""

    def choose(self, images: Images, prompt: str, options: Sequence[str]) -> str: ...


@dataclass(kw_only=True)
class Likeness(Settings):
    """The first option if the two images look alike, and otherwise the last."""

    embedder: Embedder
    least: float  # cosine

    def choose(self, images: Images, prompt: str, options: Sequence[str]) -> str:
        first, second = self.embedder(list(images))
        return options[0] if torch.cosine_similarity(first, second, dim=0) >= self.least else options[-1]


@dataclass(kw_only=True)
class Nearest(Settings):
    """The option that has the description nearest to the image."""

    embedder: JointEmbedder
    descriptions: dict[str, list[str]]

    def choose(self, images: Images, prompt: str, options: Sequence[str]) -> str:
        (image,) = self.embedder(list(images))
        return max(options, key=lambda option: float((self.embedder.text(self.descriptions[option]) @ image).max()))
