"""Wan2.1's VAE, which Wan2.2-A14B uses too, with Wan's normalisation of the latents."""

from typing import Any

import torch
from torch import Tensor, nn

from components.codecs.base import Codec
from components.codecs.pretrained import Pretrained
from components.errors import InputError
from components.weights.wan import positive

CONFIG, ORIGINAL = "vae/config.json", "Wan2.1_VAE.pth"


class WanVAE(Pretrained, Codec):
    """Runs in float32, and on one video at a time, so that a result does not depend on its batch."""

    def __init__(self, source: str) -> None:
        super().__init__(source)
        repository = self.repository
        self.config: dict[str, Any] = {}
        if repository.has(CONFIG):
            self.config, self.files = repository.json(CONFIG), repository.shards("vae/diffusion_pytorch_model")
        elif repository.has(ORIGINAL):
            self.files = (ORIGINAL,)
        else:
            raise InputError(f"{repository.source}: has no Wan2.1 VAE: neither {CONFIG} nor {ORIGINAL}")
        if self.config.get("is_residual") or self.config.get("patch_size"):
            raise InputError(f"{repository.where(CONFIG)}: is Wan2.2-5B's VAE; only Wan2.1's is supported")
        halvings = self.config.get("temperal_downsample", [False, True, True])  # diffusers' spelling
        self.channels = positive(self.config.get("z_dim", 16), "z_dim", repository.where(CONFIG))
        self.frame_stride, self.pixel_stride = 2 ** sum(halvings), 2 ** len(halvings)

    def build(self, tensors: dict[str, Tensor]) -> tuple[nn.Module, dict[str, Tensor]]:
        from diffusers import AutoencoderKLWan

        if self.files != (ORIGINAL,):
            return AutoencoderKLWan.from_config(self.config), tensors
        from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers

        return AutoencoderKLWan(base_dim=len(tensors["encoder.conv1.weight"])), convert_wan_vae_to_diffusers(tensors)

    def statistics(self) -> tuple[Tensor, Tensor]:
        config = self.network.config
        mean, deviation = torch.tensor([config.latents_mean, config.latents_std], device=self.device)
        return mean.view(-1, 1, 1, 1), deviation.view(-1, 1, 1, 1)

    def encode(self, pixels: Tensor) -> Tensor:
        mean, deviation = self.statistics()
        with torch.autocast(self.device.type, enabled=False):
            latents = [self.network.encode(video.to(mean)).latent_dist.mode() for video in pixels.split(1)]
        return ((torch.cat(latents) - mean) / deviation).to(pixels.device)

    def decode(self, latents: Tensor) -> Tensor:
        mean, deviation = self.statistics()
        with torch.autocast(self.device.type, enabled=False):
            videos = [self.network.decode(video.to(mean) * deviation + mean).sample for video in latents.split(1)]
        return torch.cat(videos).to(latents.device)
