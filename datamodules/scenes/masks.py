"""A subject's masks, read a frame at a time from an array file or a folder of PNGs."""

import os
from pathlib import Path

import numpy as np

from components.errors import InputError
from datamodules.media.images import check_pixels, read_labels
from datamodules.reading import located
from datamodules.scenes.arrays import natural_order, read_array

COLOUR_TOLERANCE = 10  # levels of 255, as in the DreamVideo-Omni release


class Masks:
    """Indexed by frame, giving bool [h, w], true on the subject. A mask spans the whole picture at any resolution."""

    def __init__(self, path: Path, colour: tuple[int, int, int] | None = None) -> None:
        self.colour = colour
        self.frames: list[Path] | np.ndarray
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
            self.frames = mask_files(path)
            return
        self.frames = read_array(path, "frames", "height", "width")
        with located(path):
            check_pixels(self.frames.shape[2], self.frames.shape[1])
            if colour is not None:
                raise InputError("mask_colour applies to a folder of PNGs, not to an array")

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, frame: int) -> np.ndarray:
        if isinstance(self.frames, np.ndarray):
            return self.frames[frame] > 0.5
        return select(read_labels(self.frames[frame]), self.colour)

    def check(self) -> None:
        """Decode every PNG. An array's length was checked on opening, and any bytes are a valid mask."""
        if isinstance(self.frames, list):
            for file in self.frames:
                read_labels(file)


def mask_files(folder: Path) -> list[Path]:
    with located(folder):
        try:
            files = [file for file in folder.iterdir() if file.suffix.lower() == ".png" and file.name[0] != "."]
        except OSError as error:
            raise InputError(f"cannot be listed ({error.strerror})") from None
        if not files:
            raise InputError("holds no PNG files")
    return sorted(files, key=lambda file: natural_order(file.stem))


def select(labels: np.ndarray, colour: tuple[int, int, int] | None) -> np.ndarray:
    """The pixels of [h, w, 3] that have `colour`, or with no colour all that are not black."""
    painted = np.asarray(labels.any(axis=-1))
    if colour is None:
        return painted
    return painted & (np.abs(labels.astype(np.int16) - np.array(colour, np.int16)) < COLOUR_TOLERANCE).all(axis=-1)
