"""Footage of coloured squares on a grey texture, and perception models that read it exactly."""

from dataclasses import dataclass

import numpy as np
import torch
from footage import save_video
from scipy import ndimage

from components.perception import Model, ModelError
from components.perception.roles import Detections

COLOURS = ("red", "green", "blue")
WIDTH, HEIGHT, SIDE = 128, 96, 24
CALLS = []  # of the narrator


def texture(seed, height, width):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).random((height, width)), 1.5)
    return ((smooth - smooth.min()) / np.ptp(smooth) * 110).astype(np.uint8)


def shot(count, squares, pan=0, light=70):
    """`squares` gives each colour's top left corner as a function of the frame. `pan` is in pixels a frame."""
    ground = texture(light, HEIGHT, WIDTH + pan * count) + light
    frames = np.stack([ground[:, pan * n : pan * n + WIDTH, None].repeat(3, 2) for n in range(count)])
    for colour, corner in squares.items():
        sprite = texture(1, SIDE, SIDE)[..., None] + 140 * np.eye(3, dtype=np.uint8)[COLOURS.index(colour)]
        for n, frame in enumerate(frames):
            if (place := corner(n)) is not None:
                frame[place[1] : place[1] + SIDE, place[0] : place[0] + SIDE] = sprite
    return frames


def rightwards(n):
    return 10 + 3 * n, 12


def leftwards(n):
    return 90 - 2 * n, 60


def film(path, frames, fps=16, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return save_video(path, frames, fps, **options)


def coloured(image):
    """bool [colours, h, w]."""
    pixels = image[:3].int()
    return pixels - pixels.amin(0) > 100


def bounds(mask):
    rows, columns = mask.nonzero().T.tolist()
    return [min(columns), min(rows), max(columns) + 1, max(rows) + 1]


@dataclass(kw_only=True, eq=False)
class Exact(Model):
    weights: str = "exact"

    def load(self):
        return None


class Detector(Exact):
    """Finds a "square" of any colour, or of the colour named."""

    def __call__(self, images, names):
        found = []
        for image in images:
            seen = {colour: mask for colour, mask in zip(COLOURS, coloured(image), strict=True) if mask.any()}
            scores = torch.tensor([[name in ("square", f"{colour} square") for name in names] for colour in seen])
            scores, boxes = scores.view(-1, len(names)), torch.tensor([*map(bounds, seen.values())]).view(-1, 4)
            found.append(Detections(boxes[scores.any(1).bool()].float(), scores[scores.any(1).bool()].float()))
        return found

    def knows(self, name):
        return True

    def mentioned(self, text):
        return []


class Segmenter(Exact):
    def follow(self, video, boxes, frame=0):
        masks = torch.stack([*map(coloured, video)], dim=1)
        inside = [masks[:, frame, y0:y1, x0:x1].sum((1, 2)) for x0, y0, x1, y1 in boxes.nan_to_num().long().tolist()]
        return torch.stack([masks[counts.argmax()] & counts.any() for counts in inside])


class Brightness(Exact):
    def __call__(self, images):
        return images.float().mean((1, 2, 3)) / 20


@dataclass(kw_only=True, eq=False)
class Narrator(Exact):
    """Takes a cut-out without texture for a blurred one, and fails on the colour `allergy`."""

    allergy: str | None = None

    def __call__(self, images, prompt, max_tokens=256):
        CALLS.append(prompt)
        seen = [colour for colour, mask in zip(COLOURS, coloured(images[0]), strict=True) if mask.any()]
        if self.allergy in seen:
            raise ModelError("the server is busy")
        if prompt.startswith("Describe"):
            return f"A {' and a '.join(seen)} square slide. They are"
        return ", ".join(f"a {colour} square" for colour in seen) or "None."

    def choose(self, images, prompt, options):
        if "yes" in options:
            return "yes" if images[1][:3].amin(0).float().std() > 3 else "no"
        return "photo" if "photo" in options else "object"
