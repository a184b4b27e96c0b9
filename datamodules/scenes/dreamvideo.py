"""The DreamVideo-Omni release's case folders, as scenes."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from components.errors import InputError
from datamodules.limits import MAX_SUBJECTS
from datamodules.reading import located
from datamodules.scenes.arrays import read_array, read_coordinates
from datamodules.scenes.fields import Corners, File, Index, Side
from datamodules.scenes.messages import validated
from datamodules.scenes.ownership import BoxKeys, covering_subjects, mask_colours

METADATA = "metadata.json"
CELL = 8  # pixels to a cell of the release's track map


def _not_inverted(box: tuple[float, ...]) -> tuple[float, ...]:
    if box[2] < box[0] or box[3] < box[1]:
        raise ValueError(f"box {list(box)} is inverted; it must be [x0, y0, x1, y1]")
    return box


class Part(BaseModel):
    """Unknown fields pass, since the authors' cases carry notes that their own code does not read either."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class BoxEntry(Part):
    obj_id: str
    bbox: Annotated[Corners, AfterValidator(_not_inverted)]


class Frame(Part):
    bboxes: list[BoxEntry] | None = None


class Reference(Part):
    path: File
    obj_id: str | None = None
    frame_idx: int = 0


class TrackFiles(Part):
    tracks: File | None = None
    visibility: File | None = None


class Paths(Part):
    ref_imgs: list[Reference] | None = None
    tracks: TrackFiles | None = None
    masks: File | None = None


class Case(Part):
    caption: str
    mode: str | None = None
    width: Side | None = None
    height: Side | None = None
    paths: Paths = Field(default_factory=Paths)
    frames_info: list[Frame] | None = None
    obj_track_idx: list[Index] | None = None


def recognises(record: dict[str, Any], file: Path) -> bool:
    if "prompt" in record:
        return False
    return "frames_info" in record or "paths" in record or ("caption" in record and file.name == METADATA)


def convert(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Tracks are dealt out to their owners, and keep their numbers, which the released model encodes."""
    case = validated(Case, record, folder)
    if (case.width is None) != (case.height is None):
        raise InputError("width and height: give both or neither")
    size = (case.width, case.height) if case.width and case.height else None
    references, boxes_by_id = _references(case, folder), _boxes(case.frames_info or [])
    ids = sorted({*references, *boxes_by_id}, key=_numerically) or [
        str(n) for n in range(len(case.obj_track_idx or []))
    ]
    if len(ids) > MAX_SUBJECTS:
        raise InputError(f"obj_id: there are {len(ids)} subjects; the limit is {MAX_SUBJECTS}")
    boxes = [boxes_by_id.get(name, {}) for name in ids]
    subjects: list[dict[str, Any]] = []
    for name, keys in zip(ids, boxes, strict=True):
        images = references.get(name, [])
        sets = {"references": images[:1], "alternate_references": [[image] for image in images[1:]]}
        subjects.append({"name": f"subject {name}", "boxes": keys, **sets})

    masks = None
    if case.paths.masks and subjects:
        with located("paths.masks"):
            colours, masks = mask_colours(case.paths.masks, boxes, size)
        for index, colour in colours.items():
            subjects[index].update(masks=case.paths.masks, mask_colour=colour)

    camera: dict[str, Any] = {}
    if case.paths.tracks and case.paths.tracks.tracks:
        points, visible = _tracks(case.paths.tracks.tracks, case.paths.tracks.visibility)
        if case.obj_track_idx is None:
            owners = covering_subjects(points[0], boxes, masks, size)
        else:
            owners = _listed_owners(case.obj_track_idx, len(subjects), points.shape[1])
        for number, owner in enumerate(owners):
            holder = camera if owner is None else subjects[owner]
            holder.setdefault("tracks", []).append(_track_keys(points[:, number], visible[:, number]))
            holder.setdefault("track_numbers", []).append(number)
    return {"prompt": case.caption, "size": size, "subjects": subjects, "camera": camera}


def _numerically(name: str) -> tuple[float, str]:
    return (float(name) if name.removeprefix("-").isdecimal() else np.inf, name)


def _references(case: Case, folder: Path) -> dict[str, list[Path]]:
    """Each subject's images, the earliest first: the release generates with that one alone."""
    entries = case.paths.ref_imgs or (_unlisted_references(folder) if case.mode == "multiple_object" else [])
    unnamed = [n for n, entry in enumerate(entries) if entry.obj_id is None]
    if unnamed and (len(unnamed) < len(entries) or any(frame.bboxes for frame in case.frames_info or [])):
        raise InputError(f"paths.ref_imgs[{unnamed[0]}].obj_id: is required when boxes or other references have one")
    references: dict[str, list[Path]] = {}
    for position, entry in sorted(enumerate(entries), key=lambda pair: pair[1].frame_idx):
        references.setdefault(str(position) if entry.obj_id is None else entry.obj_id, []).append(entry.path)
    return references


def _unlisted_references(folder: Path) -> list[Reference]:
    files = sorted(folder.glob("reference_images/*.png"))
    named = [(file, re.fullmatch(r"ref_0*(\d+)_.+_frame_(\d+)", file.stem)) for file in files]
    return [Reference(path=file, obj_id=name[1], frame_idx=int(name[2])) for file, name in named if name]


def _boxes(frames: list[Frame]) -> dict[str, BoxKeys]:
    """A key for every frame, so that nothing is interpolated, and one more, so that nothing is held past the end."""
    boxes: dict[str, BoxKeys] = {}
    for index, frame in enumerate(frames):
        names = [entry.obj_id for entry in frame.bboxes or []]
        if len(set(names)) < len(names):
            raise InputError(f"frames_info[{index}].bboxes: has two boxes for one obj_id")
        for entry in frame.bboxes or []:
            if entry.obj_id not in boxes:
                boxes[entry.obj_id] = dict.fromkeys(range(len(frames) + 1))
            x0, y0, x1, y1 = entry.bbox
            boxes[entry.obj_id][index] = entry.bbox if x0 < x1 and y0 < y1 else None
    return boxes


def _tracks(points_file: Path, visibility_file: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Points [T, N, 2], and whether each is visible."""
    with located("paths.tracks.tracks"):
        points = read_coordinates(points_file, "frames", "tracks", 2)
    visible = ~np.isnan(points[..., 0])
    if visibility_file:
        with located("paths.tracks.visibility"):
            visible = visible & read_array(visibility_file, *visible.shape).astype(bool)
    # The release truncates towards zero, so a point less than a cell before the left or top edge is still inside.
    return np.where((points > -CELL) & (points < 0), 0, points), visible


def _track_keys(points: np.ndarray, visible: np.ndarray) -> dict[int, list[float] | None]:
    return {frame: point if visible[frame] else None for frame, point in enumerate(points.tolist())}


def _listed_owners(numbers: list[int], subjects: int, tracks: int) -> list[int | None]:
    if len(numbers) != subjects:
        raise InputError(f"obj_track_idx: needs one track for each of {subjects} subjects, not {len(numbers)}")
    if len(set(numbers)) < len(numbers) or any(number >= tracks for number in numbers):
        raise InputError(f"obj_track_idx: must name different tracks below {tracks}, not {numbers}")
    owners = {number: subject for subject, number in enumerate(numbers)}
    return [owners.get(number) for number in range(tracks)]
