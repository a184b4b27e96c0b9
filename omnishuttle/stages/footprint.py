"""A training stage's size, and an estimate of its memory per device. docs/cluster.md explains the formula."""

from dataclasses import dataclass, replace

import torch
from torch import nn

from components.conditions import NOBODY
from components.geometry import Geometry
from components.rope import Slots
from components.wan.copies import slot_counts
from components.wan.shape import WanShape
from datamodules.loading import Batching
from omnishuttle.stages.assembly import Assembly, open_source
from omnishuttle.stages.job import Job
from omnishuttle.stages.ranks import Ranks

UMT5_BYTES = 2 * 5.68e9  # the encoder of umT5-XXL, in bf16
WAN_VAE_BYTES = 4 * 127e6


@dataclass(frozen=True)
class Footprint:
    """Pairs are the least and the most, which differ where tokens depend on the sample."""

    parameters: int
    trainable: int
    tokens: tuple[int, int]
    state: float  # bytes of weights, gradients, optimiser state and encoders
    activations: tuple[float, float]
    block_calls: int  # whose results wait for the backward pass at once

    @property
    def gigabytes(self) -> tuple[float, float]:
        least, most = ((self.state + activations) / 2**30 for activations in self.activations)
        return least, most

    def spare_per_block(self, gigabytes: float) -> float:
        """Bytes of a device with that much memory that the fullest sample leaves over."""
        return max(0.0, gigabytes - self.gigabytes[1]) * 2**30 / self.block_calls


def count(network: nn.Module, *, trainable: bool = False) -> int:
    return sum(p.numel() for p in network.parameters() if p.requires_grad or not trainable)


def block_bytes(shape: WanShape, bf16: bool) -> int:
    """What one block keeps of one token for the backward pass. Norms and rotations keep float32."""
    return (2 if bf16 else 4) * (11 * shape.width + 2 * shape.ffn_width) + 4 * 11 * shape.width


def generator_tokens(assembly: Assembly, frames: int, canvas: int) -> tuple[int, int]:
    """The layout is asked what it keeps of the emptiest sample that has a reference, and of the fullest."""
    architecture, dropping = assembly.model.architecture(assembly.catalogue), assembly.settings["dropping"]
    layout = architecture.layout
    references = 0 if dropping["references"] == 1 else layout.slots
    points = 0 if dropping["tracks"] == 1 else assembly.settings["track_sampling"].get("most", 0)

    def tokens(images: int, covered: int, points: int) -> int:
        slots, cells = torch.arange(layout.canvases(images))[None], torch.arange(canvas)
        shown = (slots < images)[..., None, None] & (cells < covered)
        subjects, times = torch.where(slots < images, slots, NOBODY), torch.arange(frames)[None]
        origins = architecture.rope(Slots(times, times[:, -1:] + 1, subjects, layout.used_slots(subjects), 1, canvas))
        kept = layout.keep_references(shown, subjects)[slot_counts(origins.references, subjects == NOBODY) > 0]
        tracks = layout.keep_tracks((cells < points).expand(1, frames, 1, -1))
        return frames * canvas + int(kept.sum()) + int(tracks.sum()) * assembly.model.tracks

    return tokens(min(1, references), 0, 0), tokens(references, canvas, points)


def state_bytes(job: Job, ranks: Ranks, parameters: int, trainable: int) -> float:
    """Weights and gradients are float32 under every strategy. ZeRO's optimiser has its own copy of its shard."""
    stage, averages = job.strategy.get("stage", 0), 4 * trainable * (job.settings.get("ema") is not None)
    if not stage:
        return 4 * parameters + 12 * trainable + averages
    buckets = 3 * 4 * min(job.strategy["bucket"], parameters)
    if job.strategy["offload"]:
        return buckets
    return (4 * parameters + averages) / (ranks.count if stage == 3 else 1) + 16 * trainable / ranks.count + buckets


def encoder_bytes(assembly: Assembly, cached: bool) -> float:
    model = assembly.model
    full_size = model.shape.text_width == WanShape.text_width
    text = UMT5_BYTES * (model.text_encoder["name"] == "umt5" and not cached)
    return full_size * (text + WAN_VAE_BYTES * (model.codec["name"] == "wan_vae"))


def cache_bytes(job: Job, geometry: Geometry) -> float:
    """The most that a caching stage adds in latents and first frames. Text and references are left out."""
    assembly, samples = Assembly(job.settings, job.catalogue), job.settings["samples"]
    format, share = assembly.model.format, job.settings["stills"]
    pixels = max(each.height * each.width for each in assembly.shapes.formats(format))
    still = 4 * assembly.model.shape.channels * pixels / geometry.pixel_stride**2
    video = still * geometry.latent_frames(format.frames)
    if "mixture" in job.settings:
        return 2 * samples * (share * still + (1 - share) * video)
    files = (open_source(entry, format, geometry) for entry in job.settings["data"].values())
    windows = sum(len(source) * source.windows for source in files)
    return min(share * samples, windows) * still + min((1 - share) * samples, windows) * (video + 3 * pixels)


def footprint(job: Job, ranks: Ranks, geometry: Geometry) -> Footprint:
    settings, kind, assembly = job.settings, job.stage.kind, Assembly(job.settings, job.catalogue)
    shape, format, bf16 = assembly.model.shape, assembly.model.format, settings["precision"] == "bf16"
    frames = 1 if settings["stills"] == 1 else geometry.latent_frames(format.frames)
    canvas = max(each.height * each.width for each in assembly.shapes.formats(format)) // geometry.token_pixels**2

    with torch.device("meta"):
        network: nn.Module = assembly.reward_network() if kind == "reward_model" else assembly.transformer()
        assembly.optimisation().freeze_rest(network)
        if lora := assembly.lora():
            lora.apply(network)
        judge = job.stage.parents.get("reward_model")
        frozen = count(replace(assembly, settings=judge.settings).reward_network()) if judge else 0

    depth = shape.depth
    if kind == "reward_model":  # a pair of videos, and one reference
        depth = min(depth, settings["lirm"].get("blocks", depth))
        tokens = (2 * frames * canvas, (2 * frames + 1) * canvas)
    else:
        tokens = generator_tokens(assembly, frames, canvas)
    # Reward feedback keeps the graphs of the rollout's last step, with and without the prompt, and the judge's.
    blocks = depth
    if judge:
        blocks += depth * (1 + (settings["rollout"]["guidance"] != 1))
        blocks += min(depth, judge.settings["lirm"].get("blocks", depth))
    per_token = blocks * block_bytes(shape, bf16)
    if job.run["checkpoint_blocks"]:
        per_token = blocks * (2 if bf16 else 4) * shape.width + block_bytes(shape, bf16)
    per_token *= Batching(settings["batch"], ranks.count, job.run["micro_batch"]).micro_batch

    parameters, trainable = count(network), count(network, trainable=True)
    state = state_bytes(job, ranks, parameters + frozen, trainable) + encoder_bytes(assembly, job.cache is not None)
    if job.strategy.get("stage") == 3:
        state += 8 * parameters / depth  # one block gathered, with its gradients
    calls = 3 * blocks if kind == "reward_model" else blocks  # it reads the two videos and the references apart
    return Footprint(parameters, trainable, tokens, state, (per_token * tokens[0], per_token * tokens[1]), calls)
