"""Editing an image by instruction."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torchvision.transforms.functional import pil_to_tensor

from components.perception.base import Model
from components.pictures import to_image
from components.weights.repository import anchored


@dataclass(kw_only=True, eq=False)
class QwenImageEdit(Model):
    """Its parts wait in CPU memory for their turn on a GPU, which they would otherwise nearly fill."""

    steps: int = 50
    guidance: float = 4.0
    seed: int = 0

    def load(self) -> Any:
        from diffusers import DiffusionPipeline

        pipeline = DiffusionPipeline.from_pretrained(anchored(self.weights), torch_dtype=self.precision(torch.bfloat16))
        pipeline.set_progress_bar_config(disable=True)
        if self.place.type == "cuda":
            pipeline.enable_model_cpu_offload(device=self.place)
        return pipeline

    def __call__(self, image: Tensor, instruction: str) -> Tensor:
        output = self.network(
            image=to_image(image),
            prompt=instruction,
            negative_prompt=" ",  # without one, guidance is off
            true_cfg_scale=self.guidance,
            num_inference_steps=self.steps,
            generator=torch.Generator().manual_seed(self.seed),
        )
        return pil_to_tensor(output.images[0].convert("RGB"))
