"""What made a score: a metric's settings, its models and the contents of its files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from components.perception import Model, Perception
from datamodules.fingerprints import content_hash, digest_of
from omnishuttle.own_code import own_code

FILE_SETTINGS = ("weights", "code", "folder", "prompt_file")
LARGE_FILE = 2**26  # bytes above which a file is known by its size and time


def describe(config: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a metric's scores, less what decides only its speed."""
    parts = {key: Perception({}).build(value, key) for key, value in config.items()}
    models = {key: part.describe() for key, part in parts.items() if isinstance(part, Model)}
    settings = {key: value for key, value in config.items() if key not in (*models, "_target_")}
    described = {"class": config["_target_"], "settings": settings, "models": models, "contents": contents(config)}
    return described | ({"code": code} if (code := own_code(config)) else {})


def contents(config: Mapping[str, Any]) -> str | None:
    """Names what the local files in a config hold: weights, edited references or a rubric."""
    marks = [
        (str(file.relative_to(root)), content_hash(file) if size < LARGE_FILE else (size, file.stat().st_mtime_ns))
        for root in _local_paths(config)
        for file in sorted([root, *root.rglob("*")])
        if file.is_file() and (size := file.stat().st_size) >= 0
    ]
    return digest_of(marks) if marks else None


def _local_paths(config: Mapping[str, Any]) -> Iterator[Path]:
    for key, value in sorted(config.items()):
        if isinstance(value, Mapping):
            yield from _local_paths(value)
        elif key in FILE_SETTINGS and value:
            yield Path(str(value)).expanduser()
