"""The command's settings, checked."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from components.errors import InputError
from datamodules.limits import MAX_CLIP_FRAMES, MAX_COORDINATE
from datamodules.reading import escaped
from datamodules.scenes.messages import validated

Side = Annotated[int, Field(gt=0, le=MAX_COORDINATE, strict=True)]
Count = Annotated[int, Field(gt=0, le=MAX_CLIP_FRAMES, strict=True)]


class Asked(BaseModel):
    """What a method was asked to make. None leaves it to the scene, or else to the video."""

    model_config = ConfigDict(frozen=True)

    height: Side | None = None
    width: Side | None = None
    frames: Count | None = None
    fps: Annotated[float, Field(ge=0.01, le=1000, strict=True)] | None = None
    stretched: bool = False  # the method stretches the scene to its own shape, and does not crop it

    @model_validator(mode="after")
    def _whole_size(self) -> Self:
        if (self.height is None) != (self.width is None):
            raise ValueError("height and width: give both, or neither")
        return self

    @property
    def size(self) -> tuple[int, int] | None:
        return (self.width, self.height) if self.width and self.height else None


class Method(BaseModel):
    name: str
    folder: Path
    asked: Asked

    def video(self, case: str) -> Path:
        return self.folder / f"{case}.mp4"


class Settings(BaseModel):
    scenes: Path
    out: Path
    methods: list[Method]
    sample_frames: Count | None
    shown: Annotated[int, Field(ge=0, le=100, strict=True)]


def read_settings(config: dict[str, Any]) -> Settings:
    folders, stretched = named_folders(config["videos"]), config["stretched"] or []
    stretched = {str(name) for name in (stretched if isinstance(stretched, list) else [stretched])}
    if unknown := stretched - set(folders):
        raise InputError(f"stretched: there is no method called {unknown.pop()!r}; there are {', '.join(folders)}")
    format = {key: config[key] for key in ("height", "width", "frames", "fps")}
    methods = [
        Method(name=name, folder=folder, asked=validated(Asked, {**format, "stretched": name in stretched}, Path()))
        for name, folder in folders.items()
    ]
    paths = {key: Path(str(config[key])).expanduser() for key in ("scenes", "out")}
    return validated(Settings, {**config, **paths, "methods": methods}, Path())


def named_folders(videos: Any) -> dict[str, Path]:
    """A path, a list or {name: path}. Unnamed folders take the last part of their paths that tells them apart."""
    given = list(videos.values()) if isinstance(videos, dict) else videos if isinstance(videos, list) else [videos]
    if not given or any(path in (None, "") or isinstance(path, list | dict) for path in given):
        raise InputError("videos: give a folder, a list as in [baseline,ours], or names as in {VACE:dir,Ours:dir}")
    folders = [Path(str(path)).expanduser() for path in given]
    for folder in folders:
        if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir can raise)
            raise InputError(escaped(f"videos={folder}: no such folder"))
    if twice := [folder for folder, times in Counter(folder.resolve() for folder in folders).items() if times > 1]:
        raise InputError(escaped(f"videos: {twice[0]} is given twice"))
    if isinstance(videos, dict):
        return dict(zip(map(str, videos), folders, strict=True))
    parts = [Path(os.path.abspath(folder)).parts for folder in folders]  # noqa: PTH100 (a link keeps its own name)
    for depth in range(1, min(map(len, parts)) + 1):
        if len(set(names := [own[-depth] for own in parts])) == len(folders):
            return dict(zip(names, folders, strict=True))
    return {str(folder): folder for folder in folders}
