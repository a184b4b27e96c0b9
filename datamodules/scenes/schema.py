"""The scene record. Validation looks at values only; `check_files` looks at the files that they name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from components.errors import InputError
from datamodules.limits import MAX_REFERENCES, MAX_SUBJECTS, MAX_TRACKS
from datamodules.reading import escaped, located
from datamodules.scenes.fields import Boxes, Colour, Domain, File, Id, Index, OneOrMany, Size, Tracks
from datamodules.scenes.messages import unknown_field, validated

VERSION = 1


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        """A field that is null or `{}` takes its default, as exported tables and empty YAML keys intend."""
        if not isinstance(data, dict):
            return data
        # A newer format is expected to have unknown fields, so its version is the better thing to report.
        version = str(data.get("version"))
        if "version" in cls.model_fields and version.isdecimal() and int(version) > VERSION:
            raise ValueError(f"version: format {version} is newer than format {VERSION}; upgrade OmniShuttle")
        for name in data:
            if name not in cls.model_fields:
                raise ValueError(unknown_field(name, cls.model_fields))
        return {name: value for name, value in data.items() if not (value is None or _is_empty_mapping(value))}


class Camera(Record):
    """Tracks that follow no subject: points of the background, which move as the camera does."""

    tracks: Tracks = Field(default_factory=list)
    track_numbers: list[Index] | None = None


class Subject(Record):
    """Something to show: what it looks like, and where it goes. Every part is optional."""

    name: Annotated[str, AfterValidator(str.strip)] = ""
    domain: Domain | None = None  # what it is in the output video
    references: Annotated[list[File], OneOrMany] = Field(default_factory=list)
    alternate_references: list[Annotated[list[File], Field(min_length=1)]] = Field(default_factory=list)
    boxes: Boxes | None = None
    tracks: Tracks = Field(default_factory=list)
    track_numbers: list[Index] | None = None  # each track's index among all the scene's tracks
    masks: File | None = None
    mask_colour: Colour | None = None  # for masks that several subjects share

    @property
    def reference_sets(self) -> dict[str, list[Path]]:
        """Every set, the main one first, under the name of its field."""
        alternates = {f"alternate_references[{n}]": paths for n, paths in enumerate(self.alternate_references)}
        return {"references": self.references, **alternates} if self.references else {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.alternate_references and not self.references:
            raise ValueError("alternate_references needs references, the set to generate with")
        if (count := sum(map(len, self.reference_sets.values()))) > MAX_REFERENCES:
            raise ValueError(f"has {count} references; the limit is {MAX_REFERENCES}")
        if self.mask_colour is not None and self.masks is None:
            raise ValueError("mask_colour needs masks")
        return self


class Scene(Record):
    """A training clip, a generation request or a benchmark case. Paths are made absolute on construction."""

    version: Annotated[Index, Field(ge=1, le=VERSION)] = VERSION
    id: Id = "scene"
    prompt: str
    video: File | None = None
    span: tuple[Index, Index] | None = None  # the video's frames [first, end); frame numbers then count from `first`
    crop: tuple[Index, Index, Index, Index] | None = None  # [x0, y0, x1, y1] of the upright video; it is the picture
    first_frame: File | None = None
    size: Size | None = None  # the width and height that coordinates refer to
    subjects: list[Subject] = Field(default_factory=list, max_length=MAX_SUBJECTS)
    ordered: bool = False  # whether the prompt refers to subjects by position, so that training must not shuffle them
    camera: Camera = Field(default_factory=Camera)
    tags: Annotated[list[str], OneOrMany] = Field(default_factory=list)
    source: str | None = None  # names the footage or the subject that it came from; a split keeps each on one side
    reference_video: File | None = None  # where curation cuts references from, if not from `video`
    model_labelled: dict[str, str] = Field(default_factory=dict)  # each part that a model labelled, and which model

    _origin: str = PrivateAttr("")

    @property
    def where(self) -> str:
        """The start of an error message about this scene, like `clips.jsonl: scene 'park'`."""
        return escaped(f"{self._origin}: scene {self.id!r}" if self._origin else f"scene {self.id!r}")

    @property
    def track_holders(self) -> dict[str, Subject | Camera]:
        """The subjects and then the camera, under the names of their fields."""
        return {**{f"subjects[{n}]": subject for n, subject in enumerate(self.subjects)}, "camera": self.camera}

    def track_order(self, counts: Sequence[int]) -> list[int]:
        """For each track number, that track's position as listed, given how many tracks each holder has."""
        total = sum(counts)
        if total > MAX_TRACKS:
            raise InputError(f"tracks: there are {total:,}; the limit is {MAX_TRACKS:,}")
        if not any(holder.track_numbers for holder in self.track_holders.values()):
            return list(range(total))
        numbers: list[int] = []
        for (field, holder), count in zip(self.track_holders.items(), counts, strict=True):
            if len(holder.track_numbers or []) != count:
                raise InputError(f"{field}.track_numbers: needs one number for each track, {count} in all")
            numbers += holder.track_numbers or []
        if sorted(numbers) != list(range(total)):
            raise InputError(f"track_numbers: together they must use each of 0 to {total - 1} once")
        return sorted(range(total), key=numbers.__getitem__)

    @model_validator(mode="after")
    def _part_of_video(self) -> Self:
        if (self.span or self.crop) and self.video is None:
            raise ValueError(f"{'span' if self.span else 'crop'} needs video")
        if self.span and self.span[0] >= self.span[1]:
            raise ValueError(f"span: {list(self.span)} is inverted or empty; it must be [first, end], the end left out")
        if self.crop and (self.crop[0] >= self.crop[2] or self.crop[1] >= self.crop[3]):
            raise ValueError(f"crop: {list(self.crop)} is inverted or empty; it must be [x0, y0, x1, y1]")
        return self

    @model_validator(mode="after")
    def _numbered(self) -> Self:
        inline = [holder.tracks for holder in self.track_holders.values() if isinstance(holder.tracks, list)]
        if len(inline) == len(self.track_holders):
            self.track_order([len(tracks) for tracks in inline])
        return self


def parse_scene(record: Any, file: Path | None = None) -> Scene:
    """A scene from plain data, with paths relative to `file`, and an InputError for pydantic's long report."""
    name = record.get("id") if isinstance(record, dict) else None
    where = "scene" if name is None else f"scene {str(name)[:200]!r}"
    with located(f"{file}: {where}" if file else where):
        scene = validated(Scene, record, file.parent if file else Path())
    scene._origin = str(file or "")
    return scene


def _is_empty_mapping(value: object) -> bool:
    return isinstance(value, dict) and not value
