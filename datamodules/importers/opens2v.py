"""OpenS2V-5M: parts of longer videos, with masks on one frame, and pairs that link an object across clips."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from components.errors import InputError
from datamodules.importers.disk import Lookup
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.importers.frames import REFERENCE_SETS, cut_out, frame_of, reference_sets
from datamodules.importers.paths import Origin, find
from datamodules.importers.rows import extra, rows
from datamodules.media import open_source
from datamodules.reading import located
from datamodules.scenes.fields import Index
from datamodules.scenes.messages import validated

PAIRS = "cross_frames_pairs"
SUBJECTS = 5  # of a clip: the fewest reference slots that either paper's model has


class Metadata(BaseModel):
    path: str
    face_cut: tuple[Index, Index]
    crop: tuple[Index, Index, Index, Index]  # x0, x1, y0, y1
    face_cap_qwen: str | None = None

    @property
    def corners(self) -> tuple[int, int, int, int]:
        x0, x1, y0, y1 = self.crop
        return x0, y0, x1, y1


class Tags(BaseModel):
    subject: list[str] = []
    object: list[str] = []


class Class(BaseModel):
    class_name: str


class Runs(BaseModel):
    size: tuple[Index, Index]
    counts: str


class AnnotatedFrame(BaseModel):
    ann_frame_idx: Index


class Annotation(BaseModel):
    ann_frame_data: AnnotatedFrame
    mask_map: dict[str, Class]
    mask_annotation: dict[int, dict[str, Runs]]

    @property
    def masks(self) -> dict[str, Runs]:
        return self.mask_annotation.get(self.ann_frame_data.ann_frame_idx, {})


class Record(BaseModel):
    metadata: Metadata
    word_tags: Tags = Field(default_factory=Tags)
    annotation: Annotation


class Link(BaseModel, coerce_numbers_to_str=True):
    cur_id: str
    aft_id: str
    cur_class_id: str
    aft_class_id: str


@dataclass(frozen=True)
class Part:
    """One `total_partN.json`."""

    file: Path
    origin: Origin

    def video(self, record: Record) -> Path:
        roots = self.origin.bases(*(folder / "Videos" for folder in self.file.parents[:3]), self.file.parent)
        return find(record.metadata.path, [base for root in roots for base in (root / self.file.stem, root)])

    def frame(self, record: Record) -> Image.Image:
        """The annotated frame, cropped as its masks are."""
        video = self.video(record)
        frame = frame_of(open_source(video), record.annotation.ann_frame_data.ann_frame_idx, video)
        x0, y0, x1, y1 = record.metadata.corners
        if not (x0 < x1 <= frame.width and y0 < y1 <= frame.height):
            size = f"{frame.width}x{frame.height}"
            raise InputError(f"metadata.crop: {list(record.metadata.crop)} is not [x0, x1, y0, y1] within {size}")
        return frame.crop((x0, y0, x1, y1))

    def links(self, key: str, workspace: Workspace) -> Iterator[Link]:
        for folder in self.file.parents[:2]:
            single, merged = folder / PAIRS / f"{cluster(key)}.json", folder / f"{PAIRS}.json"
            if os.path.isfile(single):  # noqa: PTH113 (Path.is_file can raise)
                return (row.parsed(Link) for row in rows(single))
            if merged.is_file():
                found = Lookup(merged, _by_key).get(cluster(key), workspace.shared)
                return (validated(Link, link, folder) for link in found or [])
        return iter(())

    def elsewhere(self, key: str, number: str, workspace: Workspace) -> Iterator[Image.Image]:
        """An object as other clips show it. Those of parts that were not downloaded are passed over."""
        for link in self.links(key, workspace):
            sides = [(link.cur_id, link.cur_class_id), (link.aft_id, link.aft_class_id)]
            for ours, (clip, theirs) in (sides, sides[::-1]):
                name, _, other_key = clip.partition("/")
                other = Part(self.file.parent / f"{name}.json", self.origin)
                if ours == (f"{self.file.stem}/{key}", number) and other.file.is_file():
                    yield from other.cut_outs(other_key, theirs, workspace)

    def cut_outs(self, key: str, number: str, workspace: Workspace) -> Iterator[Image.Image]:
        if (data := Lookup(self.file, _by_key).get(key, workspace.shared)) is None:
            return
        with located(f"paired clip {key!r}"):
            record = validated(Record, data, self.file.parent)
            try:
                self.video(record)
            except InputError:
                return
            if runs := record.annotation.masks.get(number):
                frame = self.frame(record)
                if (mask := _decoded(runs, frame)).any():
                    yield cut_out(frame, mask)


def opens2v(origin: Origin) -> Iterator[Entry]:
    for file in origin.tables:
        part = Part(file, origin)
        for row in rows(file):
            yield row.entry(row.key, Record, partial(_fields, part, row.key))


def cluster(key: str) -> str:
    """The footage that a clip was cut from."""
    return key.partition("_segment" if "_segment" in key else "_part")[0]


def _by_key(file: Path) -> Iterator[tuple[str, Any]]:
    return ((row.key, row.data) for row in rows(file))


def _fields(part: Part, key: str, record: Record, workspace: Workspace) -> Fields:
    """References from other clips come first, since the clip's own is cut from the frame that it opens with."""
    frame, subjects = part.frame(record), []
    for index, (number, mask) in enumerate(_chosen(record, frame).items()):
        images = [*islice(part.elsewhere(key, number, workspace), REFERENCE_SETS - 1), cut_out(frame, mask)]
        name = record.annotation.mask_map[number].class_name
        subjects.append({"name": name, **reference_sets(workspace, index, images)})
    prompt = record.metadata.face_cap_qwen or ""
    labelled = [name for name, given in (("prompt", prompt), ("references", subjects)) if given]
    return {
        "video": part.video(record),
        "span": record.metadata.face_cut,
        "crop": record.metadata.corners,
        "prompt": prompt,
        "subjects": subjects,
        "source": cluster(key),
        "model_labelled": dict.fromkeys(labelled, "OpenS2V-5M's pipeline"),
    }


def _chosen(record: Record, frame: Image.Image) -> dict[str, np.ndarray]:
    """The caption's subjects and then its objects, largest first, less those that lie mostly in an earlier one."""
    classes = {number: entry.class_name.casefold() for number, entry in record.annotation.mask_map.items()}
    chosen: dict[str, np.ndarray] = {}
    covered = np.zeros((frame.height, frame.width), bool)
    for tags in (record.word_tags.subject, record.word_tags.object):
        names = {tag.casefold() for tag in tags}
        masks = {n: _decoded(runs, frame) for n, runs in record.annotation.masks.items() if classes.get(n) in names}
        for number, mask in sorted(masks.items(), key=lambda item: -np.count_nonzero(item[1])):
            if len(chosen) < SUBJECTS and 2 * np.count_nonzero(mask & covered) < np.count_nonzero(mask):
                chosen[number] = mask
                covered |= mask
    return chosen


def _decoded(runs: Runs, frame: Image.Image) -> np.ndarray:
    if runs.size != (frame.height, frame.width):
        raise InputError(f"a mask is {runs.size[1]}x{runs.size[0]}, but the crop is {frame.width}x{frame.height}")
    coco, counts = extra("pycocotools.mask"), runs.counts.encode()
    try:
        mask = coco.decode({"size": list(runs.size), "counts": counts})
    except ValueError:
        mask = None
    # Runs that stop short decode without complaint, and leave the rest of the mask uninitialised.
    if mask is None or coco.encode(mask)["counts"] != counts:
        raise InputError("a mask's run lengths do not add up to its size")
    return np.ascontiguousarray(mask, bool)
