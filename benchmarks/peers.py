"""A step of diffusers' Wan and of DiffSynth's, at Wan-1.3B's width, on the authors' dense tokens."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.cases import TEXT_TOKENS, Bench, Work

Predict = Callable[[Tensor, Tensor, Tensor], Tensor]  # latents, timestep and text


def diffusers(depth: int) -> tuple[nn.Module, Predict, str]:
    from diffusers import WanTransformer3DModel

    model = WanTransformer3DModel(num_attention_heads=12, ffn_dim=8960, num_layers=depth)
    model.enable_gradient_checkpointing()
    return model, lambda latents, timestep, text: model(latents, timestep, text).sample, ".attn2."


def diffsynth(depth: int) -> tuple[nn.Module, Predict, str]:
    from diffsynth.models.wan_video_dit import WanModel
    from diffsynth.pipelines.wan_video import model_fn_wan_video

    model = WanModel(1536, 16, 8960, 16, 4096, 256, 1e-6, (1, 2, 2), 12, depth, has_image_input=False)

    def predict(latents: Tensor, timestep: Tensor, text: Tensor) -> Tensor:
        return model_fn_wan_video(
            model, latents=latents, timestep=timestep, context=text, use_gradient_checkpointing=torch.is_grad_enabled()
        )

    return model, predict, ".cross_attn."


PEERS = {"diffusers": diffusers, "diffsynth": diffsynth}


def peer_step(peer: str, work: Work, bench: Bench, depth: int) -> Callable[[], object]:
    """The peer is spared the box injections and the references' own projections, which only ours computes."""
    model, predict, cross_attention = PEERS[peer](depth)
    nn.Module.to(model, bench.device, bench.dtype)
    frames, grid = Work(False).latent_frames(bench.format), (bench.format.height // 8, bench.format.width // 8)
    latents, text, timestep = (
        values.to(bench.device, bench.dtype)
        for values in (
            torch.randn(1, 16, work.latent_frames(bench.format), *grid),
            torch.randn(1, TEXT_TOKENS, 4096),
            torch.tensor([700.0]),
        )
    )
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(not (work.ccl and cross_attention in name))
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-5)

    def velocity() -> Tensor:
        return predict(latents, timestep, text)[:, :, :frames].float()

    def train() -> None:
        with torch.no_grad():
            target = velocity() if work.ccl else latents[:, :, :frames].float()
        F.mse_loss(velocity(), target).backward()
        optimiser.step()
        optimiser.zero_grad()

    @torch.no_grad()
    def sample() -> Tensor:
        return torch.lerp(velocity(), velocity(), 5.0)

    return train if work.training else sample
