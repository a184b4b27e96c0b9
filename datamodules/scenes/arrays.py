"""Dense annotations in NumPy files. Nothing is ever unpickled."""

import math
import re
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from components.errors import InputError
from datamodules.limits import MAX_ARRAY_VALUES, MAX_CLIP_PIXELS, MAX_COORDINATE, MAX_SOURCE_FRAMES, MAX_TRACKS
from datamodules.reading import located, reading

AXIS_LIMITS = {"frames": MAX_SOURCE_FRAMES, "tracks": MAX_TRACKS}
# What NumPy and zipfile raise on a damaged file.
DAMAGE = (ValueError, EOFError, MemoryError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


def read_array(path: Path, *axes: str | int) -> np.ndarray:
    """A numeric array with the given axes, each a name or a fixed length. A leading batch axis of 1 is dropped.

    A .npy file is mapped, so only the frames that are used are read. A .npz file must hold one array.
    """
    with reading(path, "a NumPy array", *DAMAGE):
        array = _load(path)
        if array.dtype.kind not in "biuf":
            raise InputError(f"must hold numbers, not {array.dtype}")
        shape = list(array.shape)
        if array.ndim == len(axes) + 1 and len(array) == 1:
            array = array[0]
        if array.ndim != len(axes) or any(
            isinstance(a, int) and a != n for a, n in zip(axes, array.shape, strict=True)
        ):
            raise InputError(f"has shape {shape}; expected [{', '.join(map(str, axes))}]")
        for axis, length in zip(axes, array.shape, strict=True):
            if length > (limit := AXIS_LIMITS.get(str(axis), math.inf)):
                raise InputError(f"has {length:,} {axis}; the limit is {limit:,}")
            if length == 0 and axis != "tracks":
                raise InputError(f"has shape {shape}, which is empty")
        return array


def read_coordinates(path: Path, *axes: str | int) -> np.ndarray:
    """float64 boxes or points along the last axis. One NaN makes its whole box or point absent."""
    array = read_array(path, *axes)
    with located(path):
        if array.size > MAX_ARRAY_VALUES:
            raise InputError(f"holds {array.size:,} numbers; the limit is {MAX_ARRAY_VALUES:,}")
        values = np.array(array, dtype=np.float64)
        if (np.abs(values) > MAX_COORDINATE).any():
            raise InputError(f"holds a coordinate that is infinite or beyond {MAX_COORDINATE:,}; use NaN for absent")
    values[np.isnan(values).any(axis=-1)] = np.nan
    return values


def read_boxes(path: Path) -> np.ndarray:
    """[frames, 4]."""
    boxes = read_coordinates(path, "frames", 4)
    if len(bad := np.flatnonzero((boxes[:, 2:] <= boxes[:, :2]).any(axis=1))):
        raise InputError(
            f"{path}: frame {bad[0]}: box {boxes[bad[0]].tolist()} is inverted or empty; "
            "it must be [x0, y0, x1, y1], or NaN where the subject is absent"
        )
    return boxes


def read_tracks(path: Path) -> np.ndarray:
    """[tracks, frames, 2]."""
    return read_coordinates(path, "tracks", "frames", 2)


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name))]


def _load(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        magic = file.read(len(np.lib.format.MAGIC_PREFIX))
    if magic == np.lib.format.MAGIC_PREFIX:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    if not magic.startswith(b"PK"):
        raise InputError("is not a .npy or .npz file")
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if len(members) != 1:
            raise InputError(f"must hold exactly one array, not {len(members)} entries")
        if members[0].file_size > MAX_CLIP_PIXELS:
            raise InputError(f"unpacks to more than {MAX_CLIP_PIXELS:,} bytes; save it as .npy")
        with archive.open(members[0]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
