"""Scene files, and whatever else `load_scenes` reads."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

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
            yield row.entry(
                f"{path.stem}_{position}" if name is None else str(name), Scene, partial(_fields, path.parent)
            )
    else:
        for scene in load_scenes(path):
            yield Entry(scene.id, scene.where, partial(_fields, path.parent, scene))


def _fields(folder: Path, scene: Scene, _: Workspace) -> Fields:
    """A source is named from the scene file's folder, so that the held-out ones stay the same if both are moved."""
    if scene.video is None:
        raise InputError("has no video")
    return {**dict(scene), "source": scene.source or os.path.relpath(scene.reference_video or scene.video, folder)}
