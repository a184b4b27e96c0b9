"""A draft from an imported scene: a clip's frames, with what is known about them already."""

import numpy as np

from components.errors import InputError
from components.pictures import from_image
from datamodules.curation.cutting import Cut
from datamodules.curation.draft import Draft, Figure, boxes_of
from datamodules.media import Cover, Source, open_source, read_image
from datamodules.media.cover import Size
from datamodules.media.sources import read_frames
from datamodules.scenes import Scene, Subject
from datamodules.scenes.masks import Masks
from datamodules.scenes.preparation import View
from datamodules.scenes.timing import Window

ALIGNMENT = 0.1  # the share by which a reference video's shape may differ from the video's


def shrunk(size: Size, pixels: int) -> Size:
    scale = min(1, (pixels / (size[0] * size[1])) ** 0.5)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def read_draft(scene: Scene, source: Source, cut: Cut, pixels: int) -> Draft:
    size, first, last = shrunk(source.size, pixels), len(cut.before), len(cut.before) + len(cut.shown) - 1
    frames = read_frames(source, cut.before + cut.shown + cut.after, size)
    before, after = frames[: first + 1], frames[last:]
    if scene.reference_video not in (None, scene.video):
        original, places = aligned(scene, source)
        wanted = places[[*cut.before, cut.shown[0], cut.shown[-1], *cut.after]].tolist()
        before, after = read_frames(original, wanted, size).tensor_split([first + 1])
    view = View(Window(np.array(cut.shown), source.times), Cover(source.size, size), scene.size or source.size)
    figures = [read_figure(subject, view) for subject in scene.subjects]
    camera = view.tracks(scene.camera.tracks) if scene.camera.tracks else None
    return Draft(scene, frames[first : last + 1], source.times[cut.shown], before, after, scene.prompt, figures, camera)


def aligned(scene: Scene, source: Source) -> tuple[Source, np.ndarray]:
    """The reference video, and its frame for each of the video's. An edit may have another size or rate."""
    assert scene.reference_video is not None
    original = open_source(scene.reference_video, None, scene.crop)
    assert scene.video is not None
    length = len(open_source(scene.video).times)
    shapes = [width / height for width, height in (source.size, original.size)]
    if abs(shapes[0] / shapes[1] - 1) > ALIGNMENT:
        raise InputError(f"{scene.reference_video}: has another shape than {scene.video}, so it is not its original")
    numbers = np.arange(*(scene.span or (length,)))
    return original, (numbers * (len(original.times) - 1) / max(1, length - 1)).round().astype(int)


def read_figure(subject: Subject, view: View) -> Figure:
    masks = view.masks(Masks(subject.masks, subject.mask_colour)) if subject.masks else None
    return Figure(
        given=subject,
        name=subject.name,
        domain=subject.domain,
        portraits=[from_image(read_image(path)) for path in subject.references],
        boxes=view.boxes(subject.boxes) if subject.boxes else None if masks is None else boxes_of(masks),
        masks=masks,
        tracks=view.tracks(subject.tracks) if subject.tracks else None,
    )
