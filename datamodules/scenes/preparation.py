"""From a scene to tensors at the output size. Pixels and annotations share one window and one crop."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from components.clip import CAMERA, Clip, ClipSubject
from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from components.pictures import from_image
from datamodules.limits import MAX_CLIP_FRAMES, MAX_CLIP_PIXELS, MAX_IMAGE_PIXELS
from datamodules.media import Cover, open_source, read_image
from datamodules.media.cover import Size
from datamodules.media.sources import Footage, Still, read_frames
from datamodules.reading import located
from datamodules.scenes.arrays import read_boxes, read_tracks
from datamodules.scenes.fields import Boxes, Tracks
from datamodules.scenes.masks import Masks
from datamodules.scenes.schema import Scene, Subject
from datamodules.scenes.timing import Window


def prepare(
    scene: Scene, format: ClipFormat, geometry: Geometry, *, start: float = 0.0, footage: Footage | None = None
) -> Clip:
    """The scene at `format`. `start`, in [0, 1), places the window within the spare length of a longer video.

    Given the video's `footage`, it leaves that file alone, and the clip has all but the video's pixels.
    """
    check_format(format, geometry)
    if not 0 <= start < 1:
        raise InputError(f"start={start}: must be at least 0 and less than 1")
    target = (format.width, format.height)
    picture, window, video, first_frame = None, Window(np.arange(format.frames)), None, None
    if scene.video and footage is None:
        footage, video = read_window(scene, format, geometry, start)
    with located(scene.where):
        if scene.first_frame:
            with located("first_frame"):
                still = Still(read_image(scene.first_frame))
                picture, first_frame = still.size, read_frames(still, [0], target)[0]
        if footage:
            picture, window = footage.size, Window.of_video(footage.times, format, geometry, start)
        picture = picture or scene.size or target
        view = View(window, Cover(picture, target), scene.size or picture)
        subjects = [_subject(subject, index, view) for index, subject in enumerate(scene.subjects)]
        tracks, owners = owned_tracks(scene, view)
    return Clip(
        id=scene.id,
        prompt=scene.prompt,
        format=replace(format, frames=len(window.shown)),
        video=video,
        first_frame=first_frame,
        subjects=subjects,
        tracks=tracks,
        track_owners=owners,
        tags=tuple(scene.tags),
    )


def read_window(scene: Scene, format: ClipFormat, geometry: Geometry, start: float) -> tuple[Footage, Tensor]:
    assert scene.video is not None
    with located(scene.where), located("video"):
        source = open_source(scene.video, scene.span, scene.crop)
        shown = Window.of_video(source.times, format, geometry, start).shown.tolist()
        return Footage(source.size, source.times), read_frames(source, shown, (format.width, format.height))


def check_format(format: ClipFormat, geometry: Geometry) -> None:
    geometry.check(format)
    pixels = format.height * format.width
    if format.frames > MAX_CLIP_FRAMES or pixels > MAX_IMAGE_PIXELS or format.frames * pixels > MAX_CLIP_PIXELS:
        raise InputError(
            f"frames={format.frames} height={format.height} width={format.width}: the limits are "
            f"{MAX_CLIP_FRAMES:,} frames, {MAX_IMAGE_PIXELS:,} pixels a frame and {MAX_CLIP_PIXELS:,} in all"
        )


@dataclass(frozen=True)
class View:
    """What the clip shows of the source, in time and in space."""

    window: Window
    cover: Cover
    size: Size  # that the scene's coordinates refer to

    def boxes(self, boxes: Boxes) -> Tensor:
        if isinstance(boxes, Path):
            dense = read_boxes(boxes)
            values = dense[self.window.rows(len(dense))]
        else:
            values = self.window.keyed(boxes, 4)
        corners = self.cover.points(values.reshape(-1, 2, 2), self.size).clip(0, self.cover.target).astype(np.float32)
        corners[~(corners[:, 0] < corners[:, 1]).all(axis=-1)] = np.nan
        return torch.from_numpy(corners.reshape(-1, 4))

    def tracks(self, tracks: Tracks) -> Tensor:
        if isinstance(tracks, Path):
            dense = read_tracks(tracks)
            values = dense[:, self.window.rows(dense.shape[1])]
        else:
            values = np.reshape([self.window.keyed(track, 2) for track in tracks], (-1, len(self.window.shown), 2))
        points = self.cover.points(values, self.size).astype(np.float32)
        points[~((points >= 0) & (points < self.cover.target)).all(axis=-1)] = np.nan
        return torch.from_numpy(points)

    def masks(self, masks: Masks) -> Tensor:
        rows = self.window.rows(len(masks)).tolist()
        return torch.from_numpy(np.stack([self._mask(masks[row]) for row in rows]))

    def _mask(self, mask: np.ndarray) -> np.ndarray:
        coverage = self.cover.image(Image.fromarray(mask).convert("L"), Image.Resampling.BILINEAR)
        return np.asarray(coverage) > 127


def _subject(subject: Subject, index: int, view: View) -> ClipSubject:
    sets = []
    for field, paths in subject.reference_sets.items():
        with located(f"subjects[{index}].{field}"):
            sets.append([from_image(read_image(path)) for path in paths])
    with located(f"subjects[{index}].masks"):
        masks = view.masks(Masks(subject.masks, subject.mask_colour)) if subject.masks else None
    return replace(boxed_subject(subject, index, view), reference_sets=sets, masks=masks)


def boxed_subject(subject: Subject, index: int, view: View) -> ClipSubject:
    """All of it but its pictures."""
    with located(f"subjects[{index}].boxes"):
        boxes = view.boxes(subject.boxes) if subject.boxes else None
    return ClipSubject(subject.name or f"subject {index}", subject.domain or "other", boxes=boxes)


def owned_tracks(scene: Scene, view: View) -> tuple[Tensor, Tensor]:
    groups = []
    for field, holder in scene.track_holders.items():
        with located(f"{field}.tracks"):
            groups.append(view.tracks(holder.tracks))
    counts = [len(group) for group in groups]
    owners = torch.tensor([*range(len(scene.subjects)), CAMERA]).repeat_interleave(torch.tensor(counts))
    order = torch.tensor(scene.track_order(counts), dtype=torch.long)
    return torch.cat(groups)[order], owners[order]
