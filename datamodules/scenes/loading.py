"""From a file or a case folder to scenes, whichever of the three formats it is in."""

import os
import unicodedata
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
        _check_ids(scenes)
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
    name = default_id(file.resolve().parent.name if file.name == dreamvideo.METADATA else file.stem)
    if isinstance(document, list):
        return [_scene(record, file, f"{name}_{position}") for position, record in enumerate(document)]
    return [_scene(document, file, name)]


def _scene(record: Any, file: Path, name: str) -> Scene:
    with located(f"{file}: scene {name!r}"):
        if not isinstance(record, dict):
            raise InputError("must be a mapping of field names to values, such as {prompt: ...}")
        if domainshuttle.recognises(record):
            record = domainshuttle.convert(record, file.parent)
        elif dreamvideo.recognises(record, file):
            record = dreamvideo.convert(record, file.parent)
    return parse_scene(record if record.get("id") is not None else {**record, "id": name}, file)


def _check_ids(scenes: list[Scene]) -> None:
    """Ids name files, and some file systems ignore case and how accents are composed."""
    seen: dict[str, int] = {}
    for position, scene in enumerate(scenes):
        first = seen.setdefault(unicodedata.normalize("NFC", scene.id).casefold(), position)
        if first != position:
            raise InputError(
                f"scene {scene.id!r}: id: duplicate of {scenes[first].id!r} (scenes {first} and {position}, "
                "counting from 0); ids must differ by more than case"
            )
