"""Finding the files that a source names or holds."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from components.errors import InputError
from datamodules.reading import spellings
from datamodules.scenes.arrays import natural_order

VIDEOS = {
    *(".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"),
}
# HEIC cannot be read, and is listed so that a phone's photos are reported and not passed over.
IMAGES = {".avif", ".bmp", ".heic", ".jfif", ".jp2", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True)
class Origin:
    """What the user pointed at."""

    path: Path
    tables: Sequence[Path] = ()  # the annotation files: `path` itself, or those found in it
    media: Path | None = None
    exclude: Path | None = None  # the output folder, which may lie inside `path`

    def bases(self, *usual: Path) -> Sequence[Path]:
        """The folders that paths may start from."""
        return [self.media] if self.media else usual


def find(name: str, bases: Sequence[Path]) -> Path:
    """A file under the first of `bases` that has it, in any spelling that is the same file on Windows or a Mac."""
    if not name.strip():
        raise InputError("names no file")
    forms = spellings(name.strip())
    for stem, suffix in map(os.path.splitext, forms):
        for ending, base in product(dict.fromkeys([suffix, suffix.lower(), suffix.upper()]), bases):
            if os.path.isfile(file := base / f"{stem}{ending}"):  # noqa: PTH113 (Path.is_file can raise)
                return file
    relative = forms[0].replace("\\", "/")
    hint = "" if Path(relative).is_absolute() else "; if paths start from another folder, give it as media="
    raise InputError(f"{next(filter(os.path.isdir, bases), bases[0]) / relative}: no such file{hint}")


def stemmed(name: object) -> str:
    """A path as written, less its extension, as a start for an id."""
    return os.path.splitext(str(name or "").strip().replace("\\", "/"))[0]  # noqa: PTH122 (it may be empty)


def listed(paths: Iterable[Path]) -> list[Path]:
    """In natural order, without hidden files, the debris of a Mac's archives or an open spreadsheet's lock."""
    visible = (path for path in paths if not path.name.startswith((".", "__MACOSX", "~$")))
    return sorted(visible, key=lambda path: (natural_order(str(path)), str(path)))


def children(folder: Path) -> list[Path]:
    try:
        return listed(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed ({error.strerror})") from None


def walk(folder: Path, exclude: Path | None, above: tuple[Path, ...] = ()) -> Iterator[list[Path]]:
    """The files of each folder in turn. Links are followed, except back up the tree."""
    real = folder.resolve()
    if real in above or (above and real == exclude):
        return
    paths = children(folder)
    folders = dict.fromkeys(filter(os.path.isdir, paths))
    yield [path for path in paths if path not in folders]
    for inner in folders:
        yield from walk(inner, exclude, (*above, real))


def having(suffixes: Iterable[str], files: Iterable[Path]) -> list[Path]:
    wanted = {*suffixes}
    return [file for file in files if file.suffix.lower() in wanted]
