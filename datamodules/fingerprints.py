"""Naming files and scenes by their content, wherever they lie, and telling cheaply that a file has not changed."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from datamodules.reading import reading
from datamodules.scenes import Scene

# File systems round their times, so a file that was written this lately may change again and keep them.
SETTLING_NS = 2 * 10**9
PROVENANCE = {"source", "reference_video", "model_labelled"}  # fields that change nothing that is prepared


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def signature(path: str | Path) -> str | None:
    """Differs after any write, even one that restores the modification time. None if it could not be relied on."""
    try:
        status = os.stat(path)  # noqa: PTH116 (this runs for millions of names)
        if abs(time.time_ns() - status.st_ctime_ns) < SETTLING_NS:
            return None
        own = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if not stat.S_ISDIR(status.st_mode):
            return own
        with os.scandir(path) as entries:
            inner = sorted((entry.name, signature(entry.path)) for entry in entries if entry.is_file())
        return digest_of(own, inner) if all(mark for _, mark in inner) else None
    except OSError:
        return None


def content_hash(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of a folder's files. It is kept until they change."""
    mark = signature(path)
    return _remembered(path, mark) if mark else read_hash(path)


@lru_cache(maxsize=4096)
def _remembered(path: Path, mark: str) -> str:
    return read_hash(path)


def read_hash(path: Path) -> str:
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
        return digest_of(sorted((file.name, read_hash(file)) for file in path.iterdir() if file.is_file()))
    with reading(path, "a file"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def scene_fingerprint(scene: Scene, hash_of: Callable[[Path], str] = content_hash, *, named: bool = True) -> str:
    """Fields at their defaults are left out, so that a new field leaves old fingerprints as they are."""
    fields = scene.model_dump(exclude=PROVENANCE if named else PROVENANCE | {"id"}, exclude_defaults=True)
    return hashlib.sha256(json.dumps(fields, default=hash_of).encode()).hexdigest()[:32]
