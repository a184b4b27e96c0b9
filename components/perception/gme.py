"""The General Multimodal Embedder, as OpenS2V-Eval calls it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from components.perception.embedders import ImageEmbedder
from components.weights.repository import anchored

TURN = "<|im_start|>system\n{}<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n<|endoftext|>"
IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
TOKEN_PIXELS = 28 * 28


@dataclass(kw_only=True, eq=False)
class Gme(ImageEmbedder):
    """An embedding is the last token's final state. The instructions are the ones that the model was trained with."""

    text_instruction: str = "Find an image that matches the given text."
    image_instruction: str = "You are a helpful assistant."
    min_image_tokens: int = 256
    max_image_tokens: int = 1280
    max_tokens: int = 1800
    batch: int = 4

    def load(self) -> Any:
        from transformers import Qwen2VLForConditionalGeneration, Qwen2VLProcessor

        model = self.pretrained(Qwen2VLForConditionalGeneration, self.precision(torch.float16))
        return model.model, Qwen2VLProcessor.from_pretrained(anchored(self.weights), padding_side="right")

    def embed(self, pictures: list[Image.Image]) -> Tensor:
        least, most = self.min_image_tokens * TOKEN_PIXELS, self.max_image_tokens * TOKEN_PIXELS
        turns = [TURN.format(self.image_instruction, IMAGE)] * len(pictures)
        return self.last_states(turns, images=pictures, size={"shortest_edge": least, "longest_edge": most})

    def text(self, texts: Sequence[str]) -> Tensor:
        turns = [TURN.format(self.text_instruction, text) for text in texts]
        states = self.in_batches(lambda b: self.last_states(b, truncation=True, max_length=self.max_tokens), turns)
        return F.normalize(states, dim=-1)

    def last_states(self, turns: list[str], **options: Any) -> Tensor:
        model, processor = self.network
        inputs = processor(text=turns, padding=True, return_tensors="pt", **options).to(self.place)
        count, length = inputs.input_ids.shape
        # GME numbers image tokens in a row, like text, where Qwen2-VL would give them places on a grid.
        positions = torch.arange(length, device=self.place).expand(3, count, length)
        states = model(**inputs, position_ids=positions, use_cache=False).last_hidden_state
        return states[torch.arange(count), inputs.attention_mask.sum(1) - 1]
