"""Phantom-Data: annotations of clips that the user downloads, with references boxed in other clips."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

from PIL import Image
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, Json

from components.errors import InputError
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.importers.frames import REFERENCE_SETS, frame_of, reference_sets
from datamodules.importers.paths import Origin, find
from datamodules.importers.rows import rows
from datamodules.media import open_source
from datamodules.scenes.fields import Corners

LONG_SIDE = 768  # of the picture that boxes are measured on, unless the frame is smaller
SLACK = 2  # pixels by which a box may pass its edge


def _nested(value: object) -> object:
    return [value] if isinstance(value, list) and value and not isinstance(value[0], list) else value


class Reference(BaseModel):
    vid: str
    frame_idx: float = Field(ge=0, le=1)
    bbox_loc: Annotated[list[Corners], BeforeValidator(_nested)] = Field(min_length=1)


class Phrase(BaseModel):
    refer_result: list[list[Reference]] = []


class Target(BaseModel):
    vid: str = Field(validation_alias=AliasChoices("video_id", "vid"))
    video_caption: str
    cross_pair: Json[dict[str, Phrase]]


def phantom(origin: Origin) -> Iterator[Entry]:
    for file in origin.tables:
        make = partial(_fields, origin.bases(file.parent / "videos", file.parent))
        for row in rows(file):
            yield row.entry(row.fields.get("video_id") or row.fields.get("vid"), Target, make)


def _fields(bases: Sequence[Path], target: Target, workspace: Workspace) -> Fields:
    video, subjects = find(f"{target.vid}.mp4", bases), []
    for index, (name, phrase) in enumerate(target.cross_pair.items()):
        crops = (_crop(reference, bases) for group in phrase.refer_result for reference in group)
        images = list(islice(filter(None, crops), REFERENCE_SETS))
        subjects.append({"name": name, **reference_sets(workspace, index, images)})
    return {
        "video": video,
        "prompt": target.video_caption,
        "subjects": subjects,
        "source": target.vid.rsplit("_", 2)[0],
        "model_labelled": dict.fromkeys(("prompt", "references"), "Phantom-Data's pipeline"),
    }


def _crop(reference: Reference, bases: Sequence[Path]) -> Image.Image | None:
    """None if its clip could not be downloaded, or if its box passes the edge, which leaves its scale in doubt."""
    try:
        path = find(f"{reference.vid}.mp4", bases)
    except InputError:
        return None
    source = open_source(path)
    count, (width, height) = len(source.times), source.size
    scale = max(1, max(width, height) / LONG_SIDE)
    x0, y0, x1, y1 = (round(value * scale) for value in reference.bbox_loc[0])
    box = (max(x0, 0), max(y0, 0), min(x1, width), min(y1, height))
    if max(-x0, -y0, x1 - width, y1 - height) > SLACK * scale or box[0] >= box[2] or box[1] >= box[3]:
        return None
    return frame_of(source, min(int(count * reference.frame_idx), count - 1), path).crop(box)
