"""Naming a scene by its content, wherever its files lie."""

import hashlib
import json
from pathlib import Path

from datamodules.scenes import Scene


def content_hash(path: Path) -> str:
    if path.is_dir():
        return "".join(content_hash(file) for file in sorted(path.iterdir()) if file.is_file())
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def scene_fingerprint(scene: Scene) -> str:
    return hashlib.sha256(json.dumps(scene.model_dump(), default=content_hash).encode()).hexdigest()
