"""CLIP, DINO and DINOv2, each with its own library's preprocessing."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from components.perception.base import Model
from components.perception.roles import Images
from components.pictures import to_image
from components.weights.repository import anchored


@dataclass(kw_only=True, eq=False)
class ImageEmbedder(Model):
    @abstractmethod
    def embed(self, pictures: list[Image.Image]) -> Tensor: ...

    def __call__(self, images: Images) -> Tensor:
        return F.normalize(self.in_batches(lambda batch: self.embed([*map(to_image, batch)]), images), dim=-1)


@dataclass(kw_only=True, eq=False)
class OpenClip(ImageEmbedder):
    architecture: str
    needs = "open_clip"

    def load(self) -> Any:
        import open_clip

        # Given weights that were trained with QuickGELU and an architecture without it, open_clip only warns.
        quick = open_clip.get_pretrained_cfg(self.architecture, self.weights).get("quick_gelu", False)
        model, _, transform = open_clip.create_model_and_transforms(
            self.architecture, anchored(self.weights), device=self.place, force_quick_gelu=quick
        )
        return model.eval(), transform, open_clip.get_tokenizer(self.architecture)

    def embed(self, pictures: list[Image.Image]) -> Tensor:
        model, transform, _ = self.network
        return model.encode_image(torch.stack([*map(transform, pictures)]).to(self.place))

    def text(self, texts: Sequence[str]) -> Tensor:
        """CLIP reads the first 75 tokens."""
        model, _, tokenizer = self.network
        embeddings = self.in_batches(lambda batch: model.encode_text(tokenizer(list(batch)).to(self.place)), texts)
        return F.normalize(embeddings, dim=-1)


@dataclass(kw_only=True, eq=False)
class Timm(ImageEmbedder):
    needs = "timm"

    def load(self) -> Any:
        import timm

        source = anchored(self.weights)
        name = f"local-dir:{source}" if Path(source).is_dir() else f"hf-hub:{source}"
        model = timm.create_model(name, pretrained=True, num_classes=0).to(self.place).eval()
        return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def embed(self, pictures: list[Image.Image]) -> Tensor:
        model, transform = self.network
        return model(torch.stack([*map(transform, pictures)]).to(self.place))


@dataclass(kw_only=True, eq=False)
class DinoV2(ImageEmbedder):
    def load(self) -> Any:
        from transformers import AutoImageProcessor, AutoModel

        return self.pretrained(AutoModel), AutoImageProcessor.from_pretrained(anchored(self.weights))

    def embed(self, pictures: list[Image.Image]) -> Tensor:
        model, processor = self.network
        return model(**processor(images=pictures, return_tensors="pt").to(self.place)).last_hidden_state[:, 0]
