"""What happens in a clip: who is there, and where everything is in each frame. Positions are whole pixels, as x, y."""

from dataclasses import dataclass

import numpy as np

from components.geometry import ClipFormat
from datamodules.world.identity import SHAPES, Identity, draw_identity
from datamodules.world.palette import BACKGROUNDS, HUES, STYLES

SPOT = 3  # the side of a marker or a pebble
STEP = 2
PEBBLES = 3
TRIES = 48


@dataclass(frozen=True)
class Actor:
    identity: Identity
    style: str
    size: np.ndarray  # [2]
    corners: np.ndarray  # [T, 2]: the top left of its box
    marker: np.ndarray  # [T, 2]: the centre of a spot that moves inside the box

    @property
    def boxes(self) -> np.ndarray:
        return np.concatenate([self.corners, self.corners + self.size], axis=1)


@dataclass(frozen=True)
class Script:
    background: str
    camera: np.ndarray  # [T, 2]: how far the ground has slid
    pebbles: np.ndarray  # [PEBBLES, T, 2]: centres of spots that lie on the ground
    actors: list[Actor]

    @property
    def prompt(self) -> str:
        return f"{', '.join(f'{actor.style} {actor.identity.shape}' for actor in self.actors)} on {self.background}"


def glide(start: np.ndarray, end: np.ndarray, frames: int) -> np.ndarray:
    """From two places [..., 2] in steps, a steady path [..., T, 2] in pixels."""
    moved = np.rint((end - start)[..., None, :] * np.linspace(0, 1, frames)[:, None]).astype(int)
    return STEP * (start[..., None, :] + moved)


def overlap(corners: np.ndarray, size: np.ndarray | int, boxes: list[np.ndarray]) -> np.ndarray:
    """For each candidate path [K, T, 2], the area that it shares with the given paths of boxes."""
    total = np.zeros(len(corners))
    for box in boxes:
        sides = np.minimum(corners + size, box[:, 2:]) - np.maximum(corners, box[:, :2])
        total += np.maximum(sides, 0).prod(-1).sum(-1)
    return total


def draw_script(random: np.random.Generator, format: ClipFormat, held_out: bool) -> Script:
    """Places and sizes are drawn in steps of STEP pixels. A spot's centre is the first pixel of its step."""
    frame, frames = np.array([format.width, format.height]) // STEP, format.frames
    unit = int(frame.min()) // 16
    count = int(random.integers(1, 4))
    shapes, hues = random.permutation(len(SHAPES)), random.permutation(len(HUES)).tolist()
    actors: list[Actor] = []
    for index in range(count):
        size = np.full(2, unit * random.integers(6, 7 if count == 3 else 9))
        starts = random.integers(0, frame - size + 1, size=(TRIES, 2))
        paths = glide(starts, np.clip(starts + unit * random.integers(-4, 5, size=(TRIES, 2)), 0, frame - size), frames)
        corners = paths[overlap(paths, STEP * size, [actor.boxes for actor in actors]).argmin()]
        marker = corners + glide(random.integers(1, size), random.integers(1, size), frames)
        identity = draw_identity(random, list(SHAPES)[shapes[index]], hues[2 * index], hues[2 * index + 1], held_out)
        actors.append(Actor(identity, list(STYLES)[random.integers(len(STYLES))], STEP * size, corners, marker))

    pan = unit * random.integers(-4, 5, size=2)
    slide, taken, pebbles = glide(0 * pan, pan, frames), [actor.boxes for actor in actors], []
    for _ in range(PEBBLES):
        starts = random.integers(1 + np.maximum(-pan, 0), frame - np.maximum(pan, 0), size=(TRIES, 2))
        paths = STEP * starts[:, None] + slide
        pebbles.append(paths[overlap(paths - SPOT // 2, SPOT, taken).argmin()])
        taken.append(np.concatenate([pebbles[-1] - 2 * SPOT, pebbles[-1] + 2 * SPOT], axis=1))
    background = list(BACKGROUNDS)[random.integers(len(BACKGROUNDS))]
    return Script(background, STEP * random.integers(8, size=2) + slide, np.stack(pebbles), actors)
