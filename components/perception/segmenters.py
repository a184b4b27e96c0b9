"""Masks from boxes, in single images and through a video."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from components.errors import InputError
from components.perception.base import Model
from components.perception.roles import Images
from components.weights.repository import anchored


@dataclass(kw_only=True, eq=False)
class Sam2(Model):
    """One network serves both jobs: an image is a video of one frame, encoded once for all its boxes."""

    side: int = 1024  # of the square that frames are resized to; it was trained at 1024

    def check(self) -> None:
        super().check()
        if type(self.side) is not int or self.side < 1 or self.side % 32:
            raise InputError(f"side={self.side}: must be a multiple of 32")

    def load(self) -> Any:
        from transformers import Sam2VideoConfig, Sam2VideoModel, Sam2VideoProcessor

        config = Sam2VideoConfig.from_pretrained(anchored(self.weights))
        config.image_size = config.prompt_encoder_config.image_size = self.side
        config.vision_config.backbone_feature_sizes = [[self.side // stride] * 2 for stride in (4, 8, 16)]
        config.memory_attention_rope_feat_sizes = [self.side // 16] * 2
        size = {"height": self.side, "width": self.side}
        processor = Sam2VideoProcessor.from_pretrained(anchored(self.weights), size=size)
        processor.target_size = self.side
        return self.pretrained(Sam2VideoModel, self.precision(torch.bfloat16), config=config), processor

    def __call__(self, images: Images, boxes: Sequence[Tensor] | Tensor) -> list[Tensor]:
        return [self.follow(image[None, :3], own)[:, 0] for image, own in zip(images, boxes, strict=True)]

    @torch.no_grad()
    def follow(self, video: Tensor, boxes: Tensor, frame: int = 0) -> Tensor:
        masks = torch.zeros(len(boxes), len(video), *video.shape[2:], dtype=torch.bool)
        given = boxes.isfinite().all(1).cpu()
        if not given.any():
            return masks
        model, processor = self.network
        session = processor.init_video_session(
            video=video.cpu(), inference_device=self.place, video_storage_device="cpu", dtype=model.dtype
        )
        prompts = boxes.cpu()[given].tolist()
        processor.add_inputs_to_inference_session(session, frame, list(range(len(prompts))), input_boxes=[prompts])
        passes = (model.propagate_in_video_iterator(session, frame, reverse=reverse) for reverse in (False, True))
        for output in chain(*passes):
            logits = F.interpolate(output.pred_masks.float(), video.shape[2:], mode="bilinear")
            masks[given, output.frame_idx] = (logits[:, 0] > 0).cpu()
        return masks
