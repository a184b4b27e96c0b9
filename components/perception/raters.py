"""Models that give a picture, or a few frames, one number."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from components.errors import InputError
from components.perception.base import Model
from components.perception.language import LocalModel
from components.perception.roles import Embedder, Images
from components.pictures import to_image

WORDS = ("excellent", "good", "fair", "poor", "bad")
WORTH = (1.0, 0.75, 0.5, 0.25, 0.0)


@dataclass(kw_only=True, eq=False)
class AestheticHead(Model):
    """LAION's improved predictor: five linear layers, with nothing between them, on CLIP ViT-L/14's unit embedding."""

    clip: Embedder

    def load(self) -> Any:
        widths = pairwise((768, 1024, 128, 64, 16, 1))
        layers = nn.ModuleDict({number: nn.Linear(*pair) for number, pair in zip("02467", widths, strict=True)})
        nn.ModuleDict({"layers": layers}).load_state_dict(self.tensors("aesthetic-model.pth"))
        return nn.Sequential(*layers.values())

    def __call__(self, images: Images) -> Tensor:
        head = self.network
        return self.in_batches(lambda batch: head(self.clip(list(batch)))[:, 0], images)


@dataclass(kw_only=True, eq=False)
class QAlign(Model):
    """Q-Align through pyiqa, whose copy of the network runs on current transformers. It needs half precision."""

    batch: int = 8
    needs, extra = "pyiqa", "quality"

    def load(self) -> Any:
        from pyiqa.archs.q_align.modeling_mplug_owl2 import MPLUGOwl2LlamaForCausalLM

        model = self.pretrained(MPLUGOwl2LlamaForCausalLM, torch.float16)
        model.tokenizer.add_bos_token = True  # as in training; transformers 5 leaves it out
        return model

    def __call__(self, videos: Sequence[Tensor]) -> Tensor:
        def rate(batch: Sequence[Tensor]) -> Tensor:
            pictures = [[*map(to_image, video)] for video in batch]
            logits = self.network.score(pictures, "quality", "video", return_dict=True)["logits"]
            return logits.float().cpu().softmax(-1) @ torch.tensor(WORTH)

        return self.in_batches(rate, videos)


@dataclass(kw_only=True, eq=False)
class RatingWords(Model):
    """Q-Align's way of scoring, on a general model that was not trained for it."""

    vlm: LocalModel
    weights: str = "none"
    licence: str = "that of its vlm"
    prompt: str = f"Rate the quality of this video as one of: {', '.join(WORDS)}."
    opening: str = "The quality of the video is"
    stand_in = True

    def check(self) -> None:
        if not isinstance(self.vlm, LocalModel):
            raise InputError("rating words are read from a model's logits, so its vlm must be a local one")

    def load(self) -> Any:
        return self.vlm.network

    def __call__(self, videos: Sequence[Tensor]) -> Tensor:
        chances = (self.vlm.next_word(video, self.prompt, self.opening, WORDS).cpu() for video in videos)
        return torch.tensor([float(chance @ torch.tensor(WORTH)) for chance in chances])
