"""Wan's two layouts: where the transformers are, and what their configs say."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from components.errors import InputError
from components.wan.shape import WanShape
from components.weights.checkpoint import Checkpoint
from components.weights.repository import Repository

BOUNDARY = 0.875  # Wan2.2-A14B's, which the original layout keeps in code
LAYOUTS = (("transformer/", "transformer_2/"), ("transformer/",), ("high_noise_model/", "low_noise_model/"), ("",))
# Our name for each size, then Wan's and diffusers'.
SIZES = {
    "width": ("dim",),
    "ffn_width": ("ffn_dim",),
    "heads": ("num_heads", "num_attention_heads"),
    "depth": ("num_layers",),
    "channels": ("in_dim", "in_channels"),
    "text_width": ("text_dim",),
    "text_length": ("text_len",),
    "time_width": ("freq_dim",),
}
# What we can run. Other values mark image-to-video, VACE, speech-to-video and the like.
SUPPORTED: dict[str, tuple[Any, ...]] = {
    "model_type": ("t2v", "r2v"),
    "image_dim": (None,),
    "added_kv_proj_dim": (None,),
    "vace_layers": (None,),
    "expand_timesteps": (False, None),
    "qk_norm": (True, "rms_norm_across_heads"),
    "cross_attn_norm": (True,),
    "window_size": ([-1, -1],),
}


@dataclass(frozen=True)
class WanSource:
    shape: WanShape
    boundary: float | None  # set for two experts
    checkpoints: list[Checkpoint]  # the high-noise expert first
    config: dict[str, Any]  # the first transformer's, as written


def open_wan(source: str | Path) -> WanSource:
    """Plain text-to-video Wan, from a hub id or a folder. Only configs are downloaded and read here."""
    wan = read_wan(Repository.open(source))
    if wan.config.get("model_type") == "r2v":
        raise InputError(f"{source}: is a reference-to-video model, not plain Wan")
    return wan


def transformer_folders(repository: Repository) -> tuple[str, ...]:
    """Empty if there is no transformer. One expert marks a pair, so that the loss of the other is an error."""
    for folders in LAYOUTS:
        marks = folders[1:] if folders == LAYOUTS[0] else folders
        if any(repository.has(f"{folder}config.json") for folder in marks):
            return folders
    return ()


def read_wan(repository: Repository) -> WanSource:
    """Any model in one of Wan's layouts, which the DomainShuttle release is too."""
    folders = transformer_folders(repository)
    if not folders:
        raise InputError(f"{repository.source}: holds no model: no config.json, transformer/ or high_noise_model/")
    index = repository.json("model_index.json") if repository.has("model_index.json") else {}
    refuse_variants(index, repository.where("model_index.json"))
    names = [f"{folder}config.json" for folder in folders]
    configs = [repository.json(name) for name in names]
    shapes = [read_shape(config, repository.where(name)) for config, name in zip(configs, names, strict=True)]
    if shapes[0] != shapes[-1]:
        raise InputError(f"{repository.source}: its two experts differ in size")
    boundary = index.get("boundary_ratio") or configs[0].get("boundary", BOUNDARY)
    if len(folders) == 1 and index.get("boundary_ratio"):
        raise InputError(f"{repository.source}: has a boundary_ratio, but no transformer_2/ for the low-noise expert")
    if type(boundary) is not float or not 0 < boundary < 1:
        raise InputError(f"{repository.source}: the experts' boundary must be between 0 and 1, not {boundary!r}")
    checkpoints = [
        Checkpoint(repository, repository.shards(f"{folder}diffusion_pytorch_model"), foreign=True)
        for folder in folders
    ]
    return WanSource(shapes[0], boundary if len(folders) == 2 else None, checkpoints, configs[0])


def refuse_variants(config: dict[str, Any], where: str) -> None:
    for key, values in SUPPORTED.items():
        if key in config and config[key] not in values:
            raise InputError(f"{where}: {key} is {config[key]!r}; only Wan's text-to-video models are supported")


def positive(value: Any, key: str, where: str) -> int:
    if type(value) is not int or value < 1:
        raise InputError(f"{where}: {key} must be a positive whole number, not {value!r}")
    return value


def read_shape(config: dict[str, Any], where: str) -> WanShape:
    """From a transformer's config in either layout."""
    refuse_variants(config, where)
    sizes: dict[str, Any] = {
        name: positive(config[key], key, where) for name, keys in SIZES.items() for key in keys if key in config
    }
    if "attention_head_dim" in config and "heads" in sizes:
        sizes["width"] = sizes["heads"] * positive(config["attention_head_dim"], "attention_head_dim", where)
    if absent := [SIZES[name][0] for name in ("width", "ffn_width", "heads", "depth") if name not in sizes]:
        raise InputError(f"{where}: is not a Wan transformer's config: it has no {absent[0]}")
    patch, eps = config.get("patch_size", [1, 2, 2]), config.get("eps", WanShape.eps)
    if not isinstance(patch, list) or len(patch) != 3 or patch != [1, patch[1], patch[1]]:
        raise InputError(f"{where}: patch_size is {patch!r}; only square patches one frame long are supported")
    if type(eps) is not float or not 0 < eps < 1:
        raise InputError(f"{where}: eps must be a small positive number, not {eps!r}")
    if sizes["width"] % (2 * sizes["heads"]):
        raise InputError(f"{where}: width {sizes['width']} does not split into {sizes['heads']} heads of even width")
    shape = WanShape(**sizes, patch=positive(patch[1], "patch_size", where), eps=eps)
    output = config.get("out_dim") or config.get("out_channels") or shape.channels
    if output != shape.channels:
        raise InputError(
            f"{where}: takes {shape.channels} channels and gives {output}, as image-to-video models do; "
            "only Wan's text-to-video models are supported"
        )
    return shape
