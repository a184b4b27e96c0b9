"""One scene's videos, brought to one size, rate and length, so that none of those tells the methods apart."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.drawing import backdrop, draw_controls
from datamodules.media import open_source
from datamodules.media.sources import read_frames
from datamodules.reading import located
from datamodules.scenes import Scene, check_files, prepare
from datamodules.scenes.preparation import check_format
from datamodules.scenes.timing import Window, frames_in, playable_seconds
from omnishuttle.evaluation.cases import LEAST_KEPT
from omnishuttle.evaluation.timing import frame_step
from omnishuttle.studies.settings import Design

ANY_SIZE = Geometry(1, 1, 1)


@dataclass(frozen=True)
class Lineup:
    scene: Scene
    files: dict[str, Path]  # by method
    format: ClipFormat
    clock: float | None  # the rate that the scene's frame numbers count at; None if no criterion needs its controls
    changes: list[tuple[str, str]]  # a method, and what its video lost

    def video(self, method: str) -> Tensor:
        source = open_source(self.files[method])
        shown = Window.of_video(source.times, self.format, ANY_SIZE, 0).shown.tolist()
        return read_frames(source, shown, (self.format.width, self.format.height))

    def controls(self) -> Tensor:
        """The boxes and tracks, at `clock`. The scene's own video is not shown, since no method was given it."""
        assert self.clock
        frames = max(1, round(self.format.frames * self.clock / self.format.fps))
        clip = prepare(self.scene, ClipFormat(self.format.height, self.format.width, frames, self.clock), ANY_SIZE)
        return draw_controls(backdrop(clip).expand(frames, -1, -1, -1), clip)


def has(scene: Scene, need: str | None) -> bool:
    if need == "references":
        return bool(scene.first_frame) or any(subject.references for subject in scene.subjects)
    if need == "controls":
        return any(s.boxes for s in scene.subjects) or any(holder.tracks for holder in scene.track_holders.values())
    return True


def line_up(scene: Scene, design: Design) -> Lineup:
    """The largest size and the highest rate, which cost no method anything, and the shortest length."""
    check_files(scene)
    files = {method: folder / f"{scene.id}.mp4" for method, folder in design.methods.items()}
    drawn = has(scene, "controls") and any(own.needs == "controls" for own in design.criteria.values())
    with located(scene.where):
        sources = {method: open_source(file) for method, file in files.items()}
        sizes = {source.size for source in sources.values()}
        rates = {round(1 / frame_step(source.times), 2) for source in sources.values()}
        lengths = {m: max(1, int(frames_in(playable_seconds(s.times), max(rates)))) for m, s in sources.items()}
        largest = max(sizes, key=lambda size: (size[0] * size[1], size))
        width, height = (max(2, round(side * min(1, design.max_side / max(largest)) / 2) * 2) for side in largest)
        format = ClipFormat(height, width, min(lengths.values()), max(rates))
        check_format(format, ANY_SIZE)
        if drawn and not scene.video:
            if len(rates) > 1 and not design.fps:
                raise InputError("its videos differ in rate; give fps=, the rate that its frame numbers count at")
            if not (scene.size or scene.first_frame):
                if len(sizes) > 1:
                    raise InputError("its videos differ in size; give it the `size` that its coordinates refer to")
                scene = scene.model_copy(update={"size": largest})
    changes = [(method, "shortened") for method, length in lengths.items() if LEAST_KEPT * length > format.frames]
    for method, source in sources.items():
        ratio = source.size[0] * height / (source.size[1] * width)
        if min(ratio, 1 / ratio) < LEAST_KEPT:
            changes.append((method, "cropped"))
    return Lineup(scene, files, format, (design.fps or format.fps) if drawn else None, changes)
