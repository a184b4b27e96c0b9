"""Drawing a script's video and an identity's reference images."""

import numpy as np
import torch
from torch import Tensor

from components.geometry import ClipFormat
from datamodules.world.identity import Identity
from datamodules.world.palette import BACKGROUNDS, GROUND, MARKER, PALETTE, PEBBLE
from datamodules.world.script import SPOT, Script

CHECK = 8  # the side of a square of the ground's texture


def spot(x: int, y: int) -> tuple[slice, slice]:
    return slice(y - SPOT // 2, y + SPOT // 2 + 1), slice(x - SPOT // 2, x + SPOT // 2 + 1)


def paint_video(script: Script, format: ClipFormat) -> tuple[Tensor, np.ndarray]:
    """The uint8 video [T, 3, height, width], and which actor each pixel shows [T, height, width], or -1."""
    columns = (np.arange(format.width) - script.camera[:, :1]) // CHECK
    rows = (np.arange(format.height) - script.camera[:, 1:]) // CHECK
    entries = GROUND + 2 * list(BACKGROUNDS).index(script.background) + ((rows[:, :, None] + columns[:, None]) & 1)
    owners = np.full(entries.shape, -1)
    for path in script.pebbles.tolist():
        for frame, centre in enumerate(path):
            entries[frame][spot(*centre)] = PEBBLE
    for index, actor in enumerate(script.actors):
        width, height = actor.size.tolist()
        sprites = [actor.identity.sprite(actor.style, height, width, top) for top in (0, 1)]
        for frame, ((x, y), marker) in enumerate(zip(actor.corners.tolist(), actor.marker.tolist(), strict=True)):
            sprite, inside = sprites[y % 2]
            np.copyto(entries[frame, y : y + height, x : x + width], sprite, where=inside)
            np.copyto(owners[frame, y : y + height, x : x + width], index, where=inside)
            entries[frame][spot(*marker)], owners[frame][spot(*marker)] = MARKER, index
    return torch.from_numpy(PALETTE.take(entries, axis=0)).permute(0, 3, 1, 2), owners


def paint_references(
    random: np.random.Generator, identity: Identity, style: str, format: ClipFormat, in_halves: bool
) -> list[Tensor]:
    """One set of RGBA cut-outs, in a pose, tint and occlusion of its own: one image, or the top and bottom halves."""
    unit = min(format.height, format.width) / 32
    width, height = (unit * random.integers(10, 13, size=2)).astype(int).tolist()
    top, left = (round(unit * 8) + (side - round(unit * 32)) // 2 for side in (format.height, format.width))
    entries, inside = identity.sprite(style, height, width, top)
    inside = inside.copy()
    marker = spot(*random.integers(SPOT // 2, (width - SPOT // 2, height - SPOT // 2)).tolist())
    entries[marker], inside[marker] = MARKER, True
    if random.random() < 0.3:
        x, y = random.integers((width - width // 3 + 1, height - height // 3 + 1)).tolist()
        inside[y : y + height // 3, x : x + width // 3] = False
    colours = np.clip(PALETTE[entries] * random.uniform(0.85, 1.1, size=3) + random.uniform(-12, 12, size=3), 0, 255)
    sprite = np.dstack([colours, np.full(inside.shape, 255)]).astype(np.uint8)

    upper = (np.arange(height) < height // 2)[:, None]
    images = []
    for shown in (inside & upper, inside & ~upper) if in_halves else (inside,):
        canvas = np.full((format.height, format.width, 4), 255, np.uint8)
        canvas[..., 3] = 0
        np.copyto(canvas[top : top + height, left : left + width], sprite, where=shown[..., None])
        images.append(torch.from_numpy(canvas).permute(2, 0, 1))
    return images
