"""Other people's checkpoints as choices of our options: plain Wan, DomainShuttle and DreamVideo-Omni."""

from dataclasses import replace
from typing import Any

from components.errors import InputError
from components.geometry import ClipFormat
from components.sampling import Sampler
from components.weights import Checkpoint, WanSource
from components.weights.names import block_number
from components.weights.repository import anchored
from components.weights.wan import positive, read_shape
from omnishuttle.models.folder import CONFIG, StoredModel
from omnishuttle.models.spec import PLAIN_WAN, ModelSpec

WAN_1_3B = "Wan-AI/Wan2.1-T2V-1.3B-Diffusers"
WAN_A14B = "Wan-AI/Wan2.2-T2V-A14B-Diffusers"
DREAMVIDEO_FILE = "dreamvideo_omni_sft.safetensors"
HEAD_WIDTH = 128  # of every real Wan, and the one size that no tensor's shape shows
NEGATIVE_PROMPT = "blurry, noisy, washed out, frozen, warped anatomy, captions, watermark"


def plain_wan(wan: WanSource, encoders: str) -> StoredModel:
    """Text to video, sampled as Wan's own script does."""
    one, two = Sampler("unipc", 50, 5.0, 5.0), Sampler("unipc", 40, 12.0, 4.0, low_noise_guidance=3.0)
    spec = ModelSpec(
        shape=wan.shape,
        boundary=wan.boundary,
        codec={"name": "wan_vae", "source": anchored(encoders)},
        text_encoder={"name": "umt5", "source": anchored(encoders), "length": wan.shape.text_length},
        **PLAIN_WAN,
        format=ClipFormat(480, 832, 81, 16),
        sampler=replace(one if wan.boundary is None else two, negative_prompt=NEGATIVE_PROMPT),
    )
    return StoredModel(spec, wan.checkpoints)


def is_domainshuttle(wan: WanSource) -> bool:
    return "patch_embedding_ref.by_domain" in wan.checkpoints[0].entries


def domainshuttle(wan: WanSource, encoders: str | None) -> StoredModel:
    """Guidance is the paper's: the released script gives the two experts each other's."""
    where = wan.checkpoints[0].repository.source
    if wan.boundary is None:
        raise InputError(f"{where}: is one DomainShuttle expert; give the folder that holds both")
    slots = positive(wan.config.get("reference_num", 5), "reference_num", where)
    differences = {
        "mot": {"name": "domain_mot_released"},
        "rope": {"name": "dual_per_image"},
        "layout": {"name": "dense", "slots": slots, "always_pad": True},
        "format": ClipFormat(480, 832, 81, 24),
        "sampler": Sampler("unipc", 40, 5.0, 4.0, 3.0, NEGATIVE_PROMPT),
    }
    return StoredModel(plain_wan(wan, encoders or WAN_A14B).spec.model_copy(update=differences), wan.checkpoints)


def dreamvideo_omni(
    checkpoint: Checkpoint, encoders: str | None, reference_time: int | None, padding_time: int | None
) -> StoredModel:
    """The file has no config. One that is put beside it may give sizes, and the two unpublished time indices."""
    repository, groups = checkpoint.repository, checkpoint.entries.get("binding.groups")
    if groups is None or groups.key.startswith("binding."):
        raise InputError(
            f"{checkpoint.where}: is not DreamVideo-Omni's checkpoint; for any other model give its folder"
        )
    config = repository.json(CONFIG) if repository.has(CONFIG) else {}
    shape = read_shape(sizes_of(checkpoint) | config, repository.where(CONFIG) if config else checkpoint.where)
    if "num_heads" not in config and shape.head_width != HEAD_WIDTH:
        raise InputError(
            f"{checkpoint.where}: its heads are not {HEAD_WIDTH} wide; give num_heads in a {CONFIG} beside it"
        )
    times = {
        "reference_time": config.get("reference_time_index") if reference_time is None else reference_time,
        "padding_time": config.get("padding_time_index") if padding_time is None else padding_time,
    }
    for name, time in times.items():
        if time is None:
            raise InputError(
                f"{checkpoint.where}: needs reference_time= and padding_time=, the RoPE time indices of its reference "
                "and padding frames: its authors never published them and both change the video, so there is no default"
            )
        if type(time) is not int or abs(time) >= 2**31:
            raise InputError(f"{checkpoint.where}: {name}={time!r}: must be a whole number of at most nine digits")
    differences = {
        "rope": {"name": "condition_aware", **times},
        "binding": {"name": "group_role", "groups": size_of(checkpoint, "binding.groups", 0), "init_std": 0.02},
        "injection": {"name": "hierarchical_released"},
        "layout": {"name": "dense", "slots": 10, "always_pad": False},
        "tracks": True,
        "reference_fit": "stretch_or_columns",
        "format": ClipFormat(480, 832, 49, 15),
        "sampler": Sampler("euler", 50, 5.0, 5.0, negative_prompt=NEGATIVE_PROMPT),
    }
    base = plain_wan(WanSource(shape, None, [checkpoint], config), encoders or WAN_1_3B)
    return StoredModel(base.spec.model_copy(update=differences), [checkpoint])


def size_of(checkpoint: Checkpoint, name: str, axis: int) -> int:
    entry = checkpoint.entries.get(name)
    if entry is None or len(entry.shape) <= axis:
        raise InputError(f"{checkpoint.where}: is not DreamVideo-Omni's checkpoint: {name} is missing or misshapen")
    return entry.shape[axis]


def sizes_of(checkpoint: Checkpoint) -> dict[str, Any]:
    """The config, in Wan's words, that the tensors' shapes imply."""
    width, patch = size_of(checkpoint, "patch_embedding.weight", 0), size_of(checkpoint, "patch_embedding.weight", 4)
    return {
        "dim": width,
        "num_heads": max(1, width // HEAD_WIDTH),
        "num_layers": len({block_number(name) for name in checkpoint.entries} - {None}),
        "ffn_dim": size_of(checkpoint, "blocks.0.ffn.0.weight", 0),
        "in_dim": size_of(checkpoint, "patch_embedding.weight", 1),
        "text_dim": size_of(checkpoint, "text_embedding.0.weight", 1),
        "freq_dim": size_of(checkpoint, "time_embedding.0.weight", 1),
        "patch_size": [1, patch, patch],
    }
