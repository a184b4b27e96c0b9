"""The kinds of value that a scene holds, each with the message for getting it wrong."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, ValidationInfo

from components.domains import DOMAINS
from datamodules.limits import MAX_COORDINATE, MAX_SOURCE_FRAMES
from datamodules.reading import spellings

MAX_ID_BYTES = 200  # leaves room for suffixes in a file name of 255
NOT_IN_FILE_NAMES = re.compile(r'[/\\<>:"|?*\x00-\x1f\x7f]')


def _id(value: str) -> str:
    if NOT_IN_FILE_NAMES.search(value) or not value or value != value.strip(". "):
        raise ValueError(
            f'{value!r} cannot name a file: avoid / \\ < > : " | ? *, and a dot or a space at the start or the end'
        )
    if len(value.encode()) > MAX_ID_BYTES:
        raise ValueError(f"is longer than {MAX_ID_BYTES} bytes")
    if value.casefold().endswith(".controls"):
        raise ValueError("must not end in '.controls', which marks the video with the controls drawn on it")
    return value


def default_id(name: str) -> str:
    """A valid id from a file's or a folder's name, with room left for a position."""
    short = name.encode(errors="replace")[: MAX_ID_BYTES - 20].decode(errors="ignore")
    safe = NOT_IN_FILE_NAMES.sub("_", short).strip(". ") or "scene"
    return re.sub(r"\.(controls)$", r"_\1", safe, flags=re.IGNORECASE)


def _domain(value: str) -> str:
    if value.strip().lower() not in DOMAINS:
        raise ValueError(f"unknown domain {value!r}; use one of {', '.join(DOMAINS)}")
    return value.strip().lower()


def _path(value: Any, info: ValidationInfo) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip() or "\0" in str(value):
        raise ValueError("must be the path of a file")
    if "://" in str(value):
        raise ValueError(f"{value} is an address; download the file and give its path")
    folder = (info.context or {}).get("folder", Path())
    name, *others = spellings(str(value))
    if others:
        name = next((form for form in (name, *others) if os.path.lexists(folder / form)), name.replace("\\", "/"))
    return str((folder / name).absolute())


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _coordinate(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number; write null for a frame where there is nothing")
    if abs(value) > MAX_COORDINATE:
        raise ValueError(f"{value:g} is beyond the limit of {MAX_COORDINATE:,} pixels")
    return value


def _listing(*names: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        values = value.tolist() if hasattr(value, "tolist") else value
        if not isinstance(values, list | tuple) or len(values) != len(names):
            raise ValueError(f"must be [{', '.join(names)}]")
        return values

    return BeforeValidator(check)


def _box(box: tuple[float, ...]) -> tuple[float, ...]:
    if box[2] <= box[0] or box[3] <= box[1]:
        shown = ", ".join(f"{value:g}" for value in box)
        raise ValueError(f"box [{shown}] is inverted or empty; it must be [x0, y0, x1, y1] with x0 < x1 and y0 < y1")
    return box


def _key_frames(value: Any) -> Any:
    """Frame numbers are checked here, because pydantic would let "4" silently replace "04"."""
    if not isinstance(value, dict) or not value:
        raise ValueError("must give at least one frame number with its value, as in {0: [...], 8: [...]}")
    keys = {}
    for key, entry in value.items():
        match = re.fullmatch(r"\s*(\d{1,9})(\.0*)?\s*", str(key))
        if not match or int(match[1]) >= MAX_SOURCE_FRAMES:
            raise ValueError(f"frame {key!r} must be a whole number from 0 to {MAX_SOURCE_FRAMES - 1:,}")
        if int(match[1]) in keys:
            raise ValueError(f"frame {int(match[1])} is given twice")
        keys[int(match[1])] = entry
    return dict(sorted(keys.items()))


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


def _file_or_inline(value: Any) -> str:
    return FILE if isinstance(value, str | os.PathLike) else INLINE


FILE, INLINE = "<file>", "<inline>"  # the branches of a union, which messages leave out
OneOrMany = BeforeValidator(_one_or_many)

Id = Annotated[str, AfterValidator(_id)]
Domain = Annotated[str, AfterValidator(_domain)]
File = Annotated[Path, BeforeValidator(_path)]
Index = Annotated[int, Field(ge=0), BeforeValidator(_not_boolean)]
Side = Annotated[int, Field(gt=0, le=MAX_COORDINATE), BeforeValidator(_not_boolean)]
Size = Annotated[tuple[Side, Side], _listing("width", "height")]
Level = Annotated[Index, Field(le=255)]
Colour = Annotated[tuple[Level, Level, Level], _listing("red", "green", "blue")]
Coordinate = Annotated[float, BeforeValidator(_not_boolean), AfterValidator(_coordinate)]
Point = Annotated[tuple[Coordinate, ...], _listing("x", "y")]
Corners = Annotated[tuple[Coordinate, ...], _listing("x0", "y0", "x1", "y1")]
Box = Annotated[Corners, AfterValidator(_box)]
Track = Annotated[dict[int, Point | None], BeforeValidator(_key_frames)]
BoxKeys = Annotated[dict[int, Box | None], BeforeValidator(_key_frames)]
Boxes = Annotated[Annotated[BoxKeys, Tag(INLINE)] | Annotated[File, Tag(FILE)], Discriminator(_file_or_inline)]
Tracks = Annotated[Annotated[list[Track], Tag(INLINE)] | Annotated[File, Tag(FILE)], Discriminator(_file_or_inline)]
