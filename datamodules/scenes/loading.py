"""From a file or a case folder to scenes, whichever of the three formats it is in."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from components.errors import InputError
from datamodules.reading import located
from datamodules.scenes import benchmarks, domainshuttle, dreamvideo
from datamodules.scenes.arrays import natural_order
from datamodules.scenes.documents import read_document
from datamodules.scenes.fields import default_id
from datamodules.scenes.schema import Scene, parse_scene


def load_scenes(path: Path) -> list[Scene]:
    """Every scene of a scene file, of either release's cases, or of a folder of DreamVideo-Omni case folders."""
    path = Path(path)
    with located(path):
        files = _case_files(path) if os.path.isdir(path) else [path]  # noqa: PTH112 (Path.is_dir can raise)
    scenes = [scene for file in files for scene in _read(file)]
    with located(path):
        if not scenes:
            raise InputError("holds no scenes")
        check_ids(enumerate(scenes))
    return scenes


def _case_files(folder: Path) -> list[Path]:
    try:
        files = list(folder.glob(dreamvideo.METADATA)) or list(folder.glob(f"[!.]*/{dreamvideo.METADATA}"))
    except OSError as error:
        raise InputError(f"cannot be listed ({error.strerror})") from None
    if not files:
        raise InputError(f"is a folder with no {dreamvideo.METADATA} in it or its sub-folders; name a scene file")
    return sorted(files, key=lambda file: natural_order(file.parent.name))


def _read(file: Path) -> list[Scene]:
    if (records := benchmarks.read(file)) is not None:
        return [parse_scene(record, file) for record in records]
    document = read_document(file)
    if benchmarks.recognises(document):
        document = benchmarks.convert(document, file)
    if isinstance(document, list):
        return [scene_of(record, file, listed_id(file, position)) for position, record in enumerate(document)]
    return [scene_of(document, file, _file_id(file))]


def _file_id(file: Path) -> str:
    return default_id(file.resolve().parent.name if file.name == dreamvideo.METADATA else file.stem)


def listed_id(file: Path, position: int) -> str:
    """The id of a scene in a list that gives it none."""
    return f"{_file_id(file)}_{position}"


def is_foreign(record: dict[str, Any], file: Path) -> bool:
    return domainshuttle.recognises(record) or dreamvideo.recognises(record, file)


def scene_of(record: Any, file: Path, name: str) -> Scene:
    with located(f"{file}: scene {name!r}"):
        if not isinstance(record, dict):
            raise InputError("must be a mapping of field names to values, such as {prompt: ...}")
        if domainshuttle.recognises(record):
            record = domainshuttle.convert(record, file.parent)
        elif dreamvideo.recognises(record, file):
            record = dreamvideo.convert(record, file.parent)
    return parse_scene(record if record.get("id") is not None else {**record, "id": name}, file)


def id_key(id: str) -> str:
    """Ids name files, and some file systems ignore case and how accents are composed."""
    return unicodedata.normalize("NFC", id).casefold()


def check_ids(scenes: Iterable[tuple[int, Scene]]) -> None:
    seen: dict[str, tuple[int, str]] = {}
    for position, scene in scenes:
        first, taken = seen.setdefault(id_key(scene.id), (position, scene.id))
        if first != position:
            raise InputError(
                f"scene {scene.id!r}: id: duplicate of {taken!r} (scenes {first} and {position}, "
                "counting from 0); ids must differ by more than case"
            )
