"""Writing files so that a kill never leaves half of one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from components.errors import InputError


def check_folder(path: Path, setting: str) -> None:
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{setting}={path}: cannot be written, because {nearest} is not a writable folder")


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, "utf-8", newline="\n")


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path to make a file or a folder at. It takes `target`'s place only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        draft = scratch / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / f"{target.name}~")
        draft.replace(target)
    finally:
        shutil.rmtree(scratch)
