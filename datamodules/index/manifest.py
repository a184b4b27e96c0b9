"""An index as a run sees it: one version of a scenes file, which later edits of that file leave as it is."""

import json
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from components.errors import InputError
from datamodules.fingerprints import content_hash, signature
from datamodules.index.parts import FACTS, Part
from datamodules.reading import located, reading
from datamodules.scenes import Scene
from datamodules.scenes.loading import listed_id, scene_of

INDEX = "a scene index, which the same command would build again"


class Listed(NamedTuple):
    position: int  # of the part's first scene
    name: str
    content: str


class Indexed(NamedTuple):
    scene: Scene
    hashes: dict[Path, str]  # of its files


def read_scene(file: Path, folder: Path, parts: list[Listed], position: int) -> tuple[Scene, dict[str, list[str]]]:
    listed = parts[bisect_right(parts, position, key=lambda part: part.position) - 1]
    part = Part.named(folder, listed.name)
    with located(file), reading(part.path, INDEX, SafetensorError):
        text, files = part.record(position - listed.position, listed.content)
    return scene_of(json.loads(text), file, listed_id(file, position)), files


class SceneIndex:
    """Numbers the scenes that are not set aside. It holds 25 bytes of each in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, INDEX, SafetensorError), safe_open(path, "np") as file:
            notes = {name: json.loads(value) for name, value in file.metadata().items()}
            self.positions = file.get_tensor("positions").view("<u4")
        self.file, self.fingerprint = Path(notes["file"]), str(notes["fingerprint"])
        self.parts = [Listed(*part) for part in notes["parts"]]

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def facts(self) -> np.ndarray:
        with reading(self.path, INDEX, SafetensorError), safe_open(self.path, "np") as file:
            return file.get_tensor("facts").view(FACTS)

    def __getitem__(self, number: int) -> Indexed:
        """The scene, once its files are known to hold what they held when it was indexed."""
        scene, files = read_scene(self.file, self.path.parent, self.parts, int(self.positions[number]))
        for name, (mark, content) in files.items():
            if mark is None or signature(name) != mark:
                with located(scene.where):
                    if content_hash(Path(name)) != content:
                        raise InputError(f"{name}: has changed since this run was planned; run the command again")
        return Indexed(scene, {Path(name): content for name, (_, content) in files.items()})

    def extremes(self) -> list[Scene]:
        """Scenes that break a rule on videos, subjects or references, if any scene does."""
        facts = self.facts
        counts = [facts[name] + first for name in ("subjects", "references") for first in (0, facts["first_frame"])]
        numbers = {int(facts["width"].argmin()), *(int(count.argmax()) for count in counts)}
        return [self[number].scene for number in sorted(numbers)]


def set_aside_list(manifest: Path) -> Path:
    return manifest.with_suffix(".set_aside.txt")
