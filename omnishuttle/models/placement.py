"""Putting stored transformers on a device for sampling."""

import re
from collections.abc import Sequence

import torch
from torch import nn

from components.errors import InputError
from components.wan.architecture import Architecture
from components.wan.transformer import WanTransformer
from components.weights import Checkpoint, load_weights

# All that Wan computes in float32, and the embeddings that are added to float32 latents.
KEPT_IN_FLOAT32 = re.compile(r"^(time_embedding|time_projection|head|binding)\.|\.(modulation|norm3|norm_[qk])\.")


def resolve_device(name: str | int | torch.device | None) -> torch.device:
    """None means a GPU if there is one. A number is a GPU's index."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    match = re.fullmatch(r"cpu|cuda|(?:cuda:)?(\d{1,4})", str(name))
    if not match:
        raise InputError(f"device {name}: must be cpu, cuda or cuda:N")
    if match[0] == "cpu":
        return torch.device("cpu")
    if int(match[1] or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name}: PyTorch sees {torch.cuda.device_count()} GPUs here")
    return torch.device("cuda", int(match[1]) if match[1] else torch.cuda.current_device())


def lower_precision(model: nn.Module, dtype: torch.dtype) -> None:
    for name, parameter in model.named_parameters():
        if not KEPT_IN_FLOAT32.search(name):
            parameter.data = parameter.data.to(dtype)


def load_transformer(
    architecture: Architecture, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype
) -> WanTransformer:
    """Memory is allocated once, at its final type, and never filled with random numbers."""
    with torch.device("meta"):
        model = WanTransformer(architecture)
    if list(model.buffers()):  # a user's option may compute some when built, which no checkpoint would restore
        model = WanTransformer(architecture)
    lower_precision(model, dtype)
    model = model.to_empty(device=device) if model.patch_embedding.weight.is_meta else model.to(device)
    load_weights(model, checkpoint)
    return model.eval().requires_grad_(False)


def take_turns(experts: Sequence[nn.Module], device: torch.device) -> None:
    """Keep only the expert that is running on the device. Sampling changes expert once, so this costs two moves."""

    def bring(expert: nn.Module, _: object) -> None:
        for other in experts:
            if other is not expert:
                other.to("cpu")
        expert.to(device)

    for expert in experts:
        expert.register_forward_pre_hook(bring)
