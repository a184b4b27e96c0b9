"""Very small models, clips and runs."""

import io
from dataclasses import replace
from functools import partial

import torch
from rich.console import Console

from components import binding, injection, layout, mot, rope
from components.codecs.weightless import PixelCodec, WordEncoder
from components.conditioner import Conditioner
from components.geometry import ClipFormat, Geometry
from components.wan.architecture import Architecture
from components.wan.shape import WanShape
from components.wan.transformer import WanTransformer
from datamodules.world.world import World

FORMAT, GEOMETRY = ClipFormat(32, 32, 5, 4), Geometry(2, 4, 2)
CONDITIONER = Conditioner(PixelCodec(2, 4, 1.0), WordEncoder(8, 10), GEOMETRY)
SHAPE = WanShape(24, 32, 2, 2, channels=96, text_width=8, text_length=10, time_width=8)
GROUP_ROLE = partial(binding.GroupRole, groups=8, init_std=1.0)
UNIFIED = Architecture(
    SHAPE, mot.DomainMoT(), rope.DualRoPE(), GROUP_ROLE, injection.Hierarchical, layout.Packed(5), True
)

# A whole recipe in a few seconds.
QUICK = [
    "backbone.shape.width=24",
    "backbone.shape.ffn_width=32",
    "backbone.shape.heads=2",
    "backbone.shape.depth=2",
    "backbone.shape.channels=48",
    "backbone.codec.pixel_stride=4",
    "frames=3",
    "max_steps=2",
    "test.cases=3",
    "test.shown=1",
    "run.validate_steps=null",
    "run.jobs=1",
    "run.accelerator=cpu",
    "stages.pairs.scenes=4",
    "stages.pairs.test_scenes=2",
    "stages.pairs.margin=1e-6",
    "stages.reward_model.test_pairs=2",
]


def world(split="train", frames=5, size=1000, restyled=0.5):
    return World(replace(FORMAT, frames=frames), GEOMETRY, split, size, restyled)


def clip_with(subjects, source=None):
    source = source or world()
    return next(clip for clip in map(source.clip, range(100)) if len(clip.subjects) == subjects)


def randomised(network):
    """Layers that start at zero would hide whatever they are given."""
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return network


def transformer(**options):
    torch.manual_seed(0)
    return randomised(WanTransformer(replace(UNIFIED, **options)))


def console():
    return Console(file=io.StringIO(), width=200)
