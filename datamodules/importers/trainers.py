"""Other trainers' tables: DiffSynth's `metadata.csv`, VideoX-Fun's JSON and musubi-tuner's JSON Lines."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from components.errors import InputError
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.importers.paths import Origin, find, stemmed
from datamodules.importers.rows import MEDIA_COLUMNS, column_name, rows
from datamodules.scenes.fields import OneOrMany

CAPTION_COLUMNS = ("prompt", "text", "caption")
REFERENCE_COLUMNS = ("vace_reference_image", "object_file_path")
KNOWN_COLUMNS = {*MEDIA_COLUMNS, *CAPTION_COLUMNS, *REFERENCE_COLUMNS, "type", "vace_video", "control_file_path"}


class Sample(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    video: str = Field(validation_alias=AliasChoices(*MEDIA_COLUMNS))
    prompt: str = Field("", validation_alias=AliasChoices(*CAPTION_COLUMNS))
    references: Annotated[list[str], OneOrMany] = Field([], validation_alias=AliasChoices(*REFERENCE_COLUMNS))

    @model_validator(mode="before")
    @classmethod
    def _filled(cls, data: Any) -> Any:
        return filled(data) if isinstance(data, dict) else data


def filled(fields: Fields) -> Fields:
    """pandas writes an empty cell as NaN, which is the one value that differs from itself."""
    return {column_name(name): value for name, value in fields.items() if value not in (None, "") and value == value}


def table(origin: Origin) -> Iterator[Entry]:
    (file,) = origin.tables
    for position, row in enumerate(rows(file)):
        columns = [column_name(name) for name in row.fields]
        unknown = [name for name in columns if name not in KNOWN_COLUMNS]
        if not position and unknown and not {*columns} & {*CAPTION_COLUMNS}:
            raise InputError(
                f"{file}: has no column of captions among {', '.join(columns)}; "
                f"call it one of {', '.join(CAPTION_COLUMNS)}, or add an empty one"
            )
        fields = filled(row.fields)
        name = stemmed(next((fields[column] for column in MEDIA_COLUMNS if column in fields), None))
        yield row.entry(name, Sample, partial(_fields, origin.bases(file.parent)))


def _fields(bases: Sequence[Path], sample: Sample, _: Workspace) -> Fields:
    video = find(sample.video, bases)
    return {
        "video": video,
        "prompt": sample.prompt.strip(),
        "subjects": [{"references": [find(name, bases)]} for name in sample.references],
        "source": (video.relative_to(bases[0]) if video.is_relative_to(bases[0]) else video).as_posix(),
    }
