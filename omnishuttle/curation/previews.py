"""Pictures of clips, made from the written scenes by the reader that training uses."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageColor, ImageOps

from components.clip import Clip
from components.geometry import ClipFormat, Geometry
from components.pictures import to_image
from datamodules.curation.saving import Record
from datamodules.drawing import colour_of, controlled_frame
from datamodules.media import open_source
from datamodules.scenes import parse_scene, prepare
from omnishuttle.curation.settings import SCENES

HEIGHT, SHOWN, STEPS, GAP = 216, 3, 4, 4  # STEPS frames lie between two that are shown, for the tracks' trails
TINT = 0.35


def preview(record: Record, out: Path) -> Image.Image:
    """The first, middle and last frames with masks, boxes and tracks, and below them each subject's references."""
    scene = parse_scene({"prompt": "", **record}, out / SCENES)
    assert scene.video is not None
    source = open_source(scene.video, scene.span, scene.crop)
    width, frames = min(3 * HEIGHT, max(8, round(HEIGHT * source.size[0] / source.size[1]))), (SHOWN - 1) * STEPS + 1
    fps = min(1000, (frames - 1) / max(float(source.times[-1]), 1e-6))
    clip = prepare(scene, ClipFormat(HEIGHT, width, frames, fps), Geometry(1, 1, 1))
    rows = [[annotated(clip, index) for index in range(0, clip.format.frames, STEPS)], references(clip)]
    rows = [row for row in rows if row]
    size = max(sum(image.width + GAP for image in row) for row in rows), sum(row[0].height + GAP for row in rows)
    sheet, top = Image.new("RGB", size, "white"), 0
    for row in rows:
        for image, right in zip(row, np.cumsum([image.width + GAP for image in row]).tolist(), strict=True):
            sheet.paste(image, (right - image.width - GAP, top))
        top += row[0].height + GAP
    return sheet


def annotated(clip: Clip, index: int) -> Image.Image:
    assert clip.video is not None
    frame = clip.video[index].float()
    for owner, subject in enumerate(clip.subjects):
        if subject.masks is not None:
            colour = torch.tensor(ImageColor.getrgb(colour_of(owner))).float()
            frame = frame.lerp(colour[:, None, None], TINT * subject.masks[index])
    return controlled_frame(frame.byte(), clip, index)


def references(clip: Clip) -> list[Image.Image]:
    side = HEIGHT * 2 // 3
    return [
        ImageOps.expand(ImageOps.pad(to_image(image), (side, side), color="white"), 3, colour_of(owner))
        for owner, subject in enumerate(clip.subjects)
        for image in [image for images in subject.reference_sets for image in images][:4]
    ]
