"""Laying a scene over a video of any size and frame rate."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2.functional import resize

from components.clip import Clip
from components.geometry import ClipFormat, Geometry
from components.metrics.viewing import Memory, Viewing
from components.pictures import from_image
from datamodules.media import Cover, Source, open_source, read_image
from datamodules.media.cover import Size
from datamodules.media.sources import read_frames
from datamodules.reading import located
from datamodules.scenes import Scene, parse_scene
from datamodules.scenes.arrays import read_boxes, read_tracks
from datamodules.scenes.messages import validated
from datamodules.scenes.preparation import View, boxed_subject, check_format, owned_tracks
from datamodules.scenes.timing import Window
from omnishuttle.evaluation.settings import Asked
from omnishuttle.evaluation.timing import Timeline, timeline

LEAST_KEPT = 0.9  # of a scene's picture, by a video that counts as having its shape; 832x480 keeps 0.975 of 16:9


class Case:
    """A scene, read once for all methods' videos. Its own video gives only a size and frame times."""

    def __init__(self, scene: Scene) -> None:
        source = open_source(scene.video, scene.span, scene.crop) if scene.video else None
        self.scene, self.memory = scene, Memory()
        self.times = source.times if source and len(source.times) > 1 else None
        self.picture = (
            source.size if source else read_image(scene.first_frame).size if scene.first_frame else scene.size
        )

    @cached_property
    def references(self) -> list[list[Tensor]]:
        return [[from_image(read_image(path)) for path in subject.references] for subject in self.scene.subjects]

    @cached_property
    def last(self) -> int | None:
        """The last frame that has a box or a track."""
        keyed: list[Any] = [subject.boxes for subject in self.scene.subjects if isinstance(subject.boxes, dict)]
        ends = [len(read_boxes(s.boxes)) - 1 for s in self.scene.subjects if isinstance(s.boxes, Path)]
        for holder in self.scene.track_holders.values():
            if isinstance(holder.tracks, Path):
                ends.append(read_tracks(holder.tracks).shape[1] - 1)
            else:
                keyed += holder.tracks
        return max([*ends, *(frame for keys in keyed for frame, value in keys.items() if value)], default=None)

    def timeline(self, video: Source, asked: Asked) -> Timeline:
        return timeline(video.times, self.times, self.last, asked)

    def shapes(self, video: Source, asked: Asked) -> tuple[Size, Size]:
        """The size that was asked for, and the video's once any stretching is undone."""
        canvas = asked.size or self.picture or video.size
        unstretched = (max(1, round(video.size[1] * canvas[0] / canvas[1])), video.size[1])
        return canvas, unstretched if asked.stretched else video.size

    def narrow(self, video: Source, asked: Asked) -> bool:
        """Whether the video has another shape than was asked for."""
        ratios = [width / height for width, height in self.shapes(video, asked)]
        return min(ratios) / max(ratios) < LEAST_KEPT

    def viewing(self, video: Source, asked: Asked, decode: bool = True) -> Viewing:
        """Without `decode` it has no frames, and tells only what the scene asks of such a video."""
        (canvas, size), time = self.shapes(video, asked), self.timeline(video, asked)
        frames = torch.empty(0, 3, size[1], size[0], dtype=torch.uint8)
        if decode:
            check_format(ClipFormat(video.size[1], video.size[0], len(time.kept), 1), Geometry(1, 1, 1))
            frames = read_frames(video, time.kept, video.size)
            frames = frames if size == video.size else resize(frames, [size[1], size[0]])
        picture = self.picture or canvas
        if asked.size:
            extent, unit = canvas, np.full(2, Cover(picture, canvas).scale)
        else:
            extent = self.scene.size or picture
            unit = np.divide(extent, picture)
        unit = unit / Cover(picture, size).scale
        clip = whole = self.clip(picture, size, time.positions[: len(time.kept)], time.fps)
        if (narrow := self.narrow(video, asked)) or time.short:
            whole = self.clip(picture, canvas if narrow else size, time.positions, time.fps)
        return Viewing(frames, clip, whole, (float(unit[0]), float(unit[1])), extent, of_scene=self.memory)

    def clip(self, picture: Size, size: Size, positions: np.ndarray, fps: float) -> Clip:
        """The scene cropped to `size` as `generate` crops it. Between its frames, annotations are interpolated."""
        scene = self.scene
        positions = positions if self.last is not None else np.zeros_like(positions)
        needed, ends = np.unique([np.floor(positions), np.ceil(positions)], return_inverse=True)
        before, after = torch.from_numpy(ends.reshape(2, -1))
        shares = torch.from_numpy(positions % 1).float()[:, None]
        view = View(Window(needed.astype(int), self.times), Cover(picture, size), scene.size or picture)

        def timed(values: Tensor) -> Tensor:
            return values[..., before, :].lerp(values[..., after, :], shares)

        boxed = [boxed_subject(subject, index, view) for index, subject in enumerate(scene.subjects)]
        subjects = [
            replace(s, reference_sets=[images] if images else [], boxes=None if s.boxes is None else timed(s.boxes))
            for s, images in zip(boxed, self.references, strict=True)
        ]
        tracks, owners = owned_tracks(scene, view)
        format = ClipFormat(size[1], size[0], len(positions), fps)
        return Clip(scene.id, scene.prompt, format, None, None, subjects, timed(tracks), owners, tuple(scene.tags))


def view_video(scene: Scene | dict[str, Any], video: str | Path, **asked: Any) -> Viewing:
    """A video file laid over its scene, for `metric.update`. It takes height, width, frames, fps and stretched."""
    if unknown := sorted(asked.keys() - Asked.model_fields.keys()):
        raise TypeError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(Asked.model_fields)}")
    scene = scene if isinstance(scene, Scene) else parse_scene(scene)
    with located(scene.where):
        return Case(scene).viewing(open_source(Path(video)), validated(Asked, asked, Path()))
