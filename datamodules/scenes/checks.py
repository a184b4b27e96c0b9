"""Finding a bad file before long work starts."""

from collections.abc import Callable
from pathlib import Path

from datamodules.media import read_image
from datamodules.media.sources import Footage
from datamodules.reading import located
from datamodules.scenes.arrays import read_boxes, read_tracks
from datamodules.scenes.masks import Masks
from datamodules.scenes.schema import Scene
from datamodules.scenes.timing import check_length


def check_image(path: Path) -> None:
    read_image(path)


def check_files(
    scene: Scene,
    footage_of: Callable[..., Footage] = Footage.of_file,
    check_image: Callable[[Path], None] = check_image,
) -> Footage | None:
    """Raise an InputError unless every file that the scene names opens. Of a video, only one frame is decoded.

    A caller whose scenes share files can give the two readers with a memory.
    """
    with located(scene.where):
        with located("video"):
            footage = footage_of(scene.video, scene.span, scene.crop) if scene.video else None
        times = footage.times if footage else None
        if scene.first_frame:
            with located("first_frame"):
                check_image(scene.first_frame)
        for index, subject in enumerate(scene.subjects):
            for field, paths in subject.reference_sets.items():
                for position, path in enumerate(paths):
                    with located(f"subjects[{index}].{field}[{position}]"):
                        check_image(path)
            if isinstance(subject.boxes, Path):
                with located(f"subjects[{index}].boxes"):
                    check_length(len(read_boxes(subject.boxes)), times)
            if subject.masks:
                with located(f"subjects[{index}].masks"):
                    masks = Masks(subject.masks, subject.mask_colour)
                    check_length(len(masks), times)
                    masks.check()
        counts = []
        for field, holder in scene.track_holders.items():
            if isinstance(holder.tracks, Path):
                with located(f"{field}.tracks"):
                    count, length, _ = read_tracks(holder.tracks).shape
                    check_length(length, times)
            else:
                count = len(holder.tracks)
            counts.append(count)
        scene.track_order(counts)
    return footage
