"""Pictures of what a model was asked for, so that a person can see whether it complied."""

import math
from collections.abc import Iterator
from itertools import groupby

import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from components.clip import CAMERA, Clip
from components.pictures import from_image, to_image

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
SUBJECT_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00")
CAMERA_COLOUR = "#ffffff"
PANEL_COLOUR = "#202020"
VIEW_PIXELS = 256  # the longer side that small videos are enlarged towards
TRAIL_FRAMES = 8


def colour_of(owner: int) -> str:
    return CAMERA_COLOUR if owner == CAMERA else SUBJECT_COLOURS[owner % len(SUBJECT_COLOURS)]


def backdrop(clip: Clip) -> Tensor:
    """What controls are drawn on where there is no video: the first frame, or else grey."""
    if clip.first_frame is not None:
        return clip.first_frame
    return torch.full((3, clip.format.height, clip.format.width), 96, dtype=torch.uint8)


def draw_controls(video: Tensor, clip: Clip) -> Tensor:
    """uint8 [T, 3, H', W']: `video` with the clip's boxes and tracks on it, enlarged by a whole factor if small."""
    return torch.stack([from_image(controlled_frame(frame, clip, index)) for index, frame in enumerate(video)])


def beside_references(video: Tensor, clip: Clip) -> Tensor:
    """`draw_controls`, with the references on its left. Its sides are even, and depend on the video's alone."""
    drawn = draw_controls(video, clip)
    height, width = drawn.shape[2:]
    drawn = torch.nn.functional.pad(drawn, (0, width % 2, 0, height % 2))
    height += height % 2
    panel = from_image(reference_panel(clip, (height // 4 * 2, height)))
    return torch.cat([panel.expand(len(drawn), -1, -1, -1), drawn], dim=3)


def controlled_frame(frame: Tensor, clip: Clip, index: int) -> Image.Image:
    """One uint8 [3, H, W] frame with the controls of frame `index` on it."""
    image = to_image(frame)
    factor = max(1, round(VIEW_PIXELS / max(image.size)))
    image = image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)
    if index >= clip.format.frames:
        return image
    scale = torch.tensor([image.width / clip.format.width, image.height / clip.format.height])
    draw, line = ImageDraw.Draw(image), max(2, round(max(image.size) / 300))
    for owner, subject in enumerate(clip.subjects):
        if subject.boxes is not None and not subject.boxes[index].isnan().any():
            x0, y0, x1, y1 = (subject.boxes[index].cpu() * scale.repeat(2)).round().tolist()
            draw.rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), outline=colour_of(owner), width=line)
    recent = clip.tracks[:, max(0, index - TRAIL_FRAMES) : index + 1].cpu() * scale
    for trail, owner in zip(recent.tolist(), clip.track_owners.tolist(), strict=True):
        for run in _visible_runs(trail):
            draw.line(run, fill=colour_of(owner), width=line // 2)
        if not math.isnan(trail[-1][0]):
            draw.circle(trail[-1], line + 1, fill=colour_of(owner), outline="black")
    return image


def reference_panel(clip: Clip, size: tuple[int, int]) -> Image.Image:
    """The first frame, if given, and each subject's first set, on the grid whose cells are largest."""
    entries = [] if clip.first_frame is None else [(clip.first_frame, CAMERA)]
    for owner, subject in enumerate(clip.subjects):
        entries += [(image, owner) for images in subject.reference_sets[:1] for image in images]
    panel = Image.new("RGB", size, PANEL_COLOUR)
    if not entries:
        return panel
    columns = max(range(1, len(entries) + 1), key=lambda n: min(size[0] / n, size[1] / math.ceil(len(entries) / n)))
    width, height = size[0] // columns, size[1] // math.ceil(len(entries) / columns)
    border = max(2, size[1] // 100)
    for position, (pixels, owner) in enumerate(entries):
        image = to_image(pixels)
        scale = min((width - 4 * border) / image.width, (height - 4 * border) / image.height)
        fitted = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        image = image.resize(fitted, Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.BICUBIC)
        image = ImageOps.expand(image, border, colour_of(owner))
        row, column = divmod(position, columns)
        panel.paste(image, (column * width + (width - image.width) // 2, row * height + (height - image.height) // 2))
    return panel


def _visible_runs(trail: list[list[float]]) -> Iterator[list[tuple[float, float]]]:
    for hidden, run in groupby(trail, key=lambda point: math.isnan(point[0])):
        if not hidden:
            yield [(x, y) for x, y in run]
