"""A whole video model: transformers, frozen encoders and a sampler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from components.clip import Clip
from components.conditioner import Conditioner
from components.conditions import Conditions
from components.flow import seeded_noise
from components.inputs import Collator, Inputs
from components.sampling import Experts, Sampler
from components.wan.transformer import WanTransformer


@dataclass(frozen=True)
class Generator:
    transformers: Sequence[WanTransformer]  # one, or the high-noise expert and then the low-noise one
    conditioner: Conditioner
    collator: Collator
    sampler: Sampler
    device: torch.device  # where it computes; an idle expert may be elsewhere
    boundary: float = 0.0

    @property
    def experts(self) -> Experts:
        return Experts(self.transformers, self.boundary)

    def conditions(self, inputs: Inputs) -> Conditions:
        return self.conditioner(inputs.to(self.device), self.transformers[0].injection)

    def sample(
        self, clips: Sequence[Clip], seeds: Sequence[int], on_step: Callable[[], object] = lambda: None
    ) -> Tensor:
        """Latents [B, C, F, H, W]. Each depends on its own clip and seed alone."""
        conditions = self.conditions(self.collator(clips, seeds))
        noise = seeded_noise(seeds, conditions.frames.tolist(), conditions.boxes)
        negative_text = self.conditioner.text([self.sampler.negative_prompt] * len(clips), self.device)
        latents = self.sampler(self.experts, noise, conditions, negative_text, on_step)
        if not latents.isfinite().all():
            raise FloatingPointError(f"sampling gave non-finite latents for {', '.join(clip.id for clip in clips)}")
        return latents

    def __call__(
        self, clips: Sequence[Clip], seeds: Sequence[int], on_step: Callable[[], object] = lambda: None
    ) -> list[Tensor]:
        """A uint8 video [T, 3, height, width] for each clip."""
        videos = self.conditioner.decode_video(self.sample(clips, seeds, on_step)).cpu()
        return [video[: clip.format.frames] for video, clip in zip(videos, clips, strict=True)]
