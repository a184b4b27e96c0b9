"""From a source to its entries and scenes."""

import hashlib
import os
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from components.errors import InputError
from datamodules.importers import davis, ditto, folders, opens2v, own, phantom, pictures, trainers
from datamodules.importers.disk import Seen
from datamodules.importers.entries import Entry
from datamodules.importers.paths import Origin
from datamodules.importers.recognition import LAYOUTS, SINGLE, annotations, recognise
from datamodules.scenes.fields import default_id
from datamodules.scenes.schema import Scene

READERS: dict[str, Callable[[Origin], Iterator[Entry]]] = {
    "videos": folders.videos,
    "images": folders.images,
    "photos": folders.photos,
    "table": trainers.table,
    "scenes": own.scenes,
    "davis": davis.davis,
    "opens2v": opens2v.opens2v,
    "phantom": phantom.phantom,
    "ditto": ditto.ditto,
    "ditto_originals": partial(ditto.ditto, edited=False),
    "ditto_edited": partial(ditto.ditto, originals=False),
    "uno": pictures.uno,
    "echo_4o": pictures.echo,
    "nano_consistent": pictures.echo,
    "musar": pictures.musar,
}
KINDS = tuple(READERS)
SAME_FILES = {"ditto_originals": "ditto", "ditto_edited": "ditto", "nano_consistent": "echo_4o"}
ID_BYTES = 150  # leaves room for what curation adds


def import_scenes(
    source: Path,
    out: Path,
    *,
    kind: str | None = None,
    media: Path | None = None,
    on_error: Callable[[str, InputError], None] | None = None,
) -> Iterator[Scene]:
    """Every scene of `source`. A bad entry is raised, unless there is an `on_error` to take its id and its fault."""
    for entry in list_entries(source, kind=kind, media=media, exclude=out):
        try:
            scene = entry.scene(out)
        except InputError as error:
            if on_error is None:
                raise
            on_error(entry.id, error)
        else:
            yield scene


def list_entries(
    source: Path, *, kind: str | None = None, media: Path | None = None, exclude: Path | None = None
) -> Iterator[Entry]:
    """The entries, in a fixed order, with nothing decoded. A source that is unknown or empty is refused at once."""
    origin = Origin(_existing(source), (), _existing(media) if media else None, exclude and Path(exclude).resolve())
    if kind is not None and kind not in KINDS:
        raise InputError(f"kind={kind}: use one of {', '.join(KINDS)}")
    kind = kind or recognise(origin)
    entries = READERS[kind](replace(origin, tables=_tables(origin.path, SAME_FILES.get(kind, kind))))
    first = next(entries, None)
    if first is None:
        raise InputError(f"{origin.path}: holds nothing to import as kind={kind}")
    return _named(chain([first], entries))


def _existing(path: Path) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 (they keep links and never raise)
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{path}: no such file or folder")
    return path


def _tables(path: Path, kind: str) -> list[Path]:
    if not path.is_dir():
        return [path]
    if kind not in (*LAYOUTS, *SINGLE):
        return []
    files = annotations(path, kind)
    if not files:
        expected = ", ".join(LAYOUTS.get(kind, ["a file of that kind"]))
        raise InputError(f"{path}: has no annotations for kind={kind} (looked for {expected}); name the file itself")
    if kind in SINGLE and len(files) > 1:
        raise InputError(f"{path}: holds {files[0].name} and {files[1].name}; name the one to import")
    return files


def _named(entries: Iterator[Entry]) -> Iterator[Entry]:
    """Ids that can name files, and that differ even where a file system ignores case."""
    seen = Seen()
    for position, entry in enumerate(entries):
        name = unicodedata.normalize("NFC", entry.id).encode(errors="replace")
        if len(name) > ID_BYTES:
            name = hashlib.sha256(name).hexdigest()[:12].encode() + b"_" + name[-(ID_BYTES - 13) :]
        id = default_id(name.decode(errors="ignore"))
        while not seen.add(id.casefold()):
            id = f"{id}-{position}"
        yield Entry(id, entry.where, entry.make)
