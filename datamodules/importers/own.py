"""Scene files, and whatever else `load_scenes` reads."""

from collections.abc import Iterator
from functools import partial

from components.errors import InputError
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.importers.paths import Origin
from datamodules.importers.rows import rows
from datamodules.scenes.documents import LINES
from datamodules.scenes.loading import load_scenes
from datamodules.scenes.schema import Scene


def scenes(origin: Origin) -> Iterator[Entry]:
    (path,) = origin.tables
    if origin.media:
        raise InputError(f"media={origin.media}: a scene's paths start from its own file; leave media out")
    if path.suffix.lower() in LINES:
        for position, row in enumerate(rows(path)):
            name = row.fields.get("id")
            yield row.entry(f"{path.stem}_{position}" if name is None else str(name), Scene, _fields)
    else:
        for scene in load_scenes(path):
            yield Entry(scene.id, scene.where, partial(_fields, scene))


def _fields(scene: Scene, _: Workspace) -> Fields:
    if scene.video is None:
        raise InputError("has no video")
    return {**dict(scene), "source": scene.source or str(scene.reference_video or scene.video)}
