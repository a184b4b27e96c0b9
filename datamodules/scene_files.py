"""A user's scenes as a data set."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch

from components.clip import CAMERA, Clip
from components.geometry import ClipFormat, Geometry
from components.seeding import generator_at
from datamodules.fingerprints import scene_fingerprint
from datamodules.progress import tracked
from datamodules.scenes import check_files, load_scenes, prepare
from datamodules.source import Source

WINDOWS = 16  # places at which a training window may start in a longer video
CACHE_BYTES = 2**28


class SceneFiles(Source):
    """A variant has a random window, and its subjects in random order, so that no subject is tied to one group."""

    def __init__(self, format: ClipFormat, geometry: Geometry, path: str) -> None:
        super().__init__(format, geometry)
        self.path = Path(path)
        self.scenes = load_scenes(self.path)
        # Beside the video, a clip holds its masks and full-size references.
        clip_bytes = 8 * format.frames * format.height * format.width + 2**21
        self.window = lru_cache(CACHE_BYTES // clip_bytes)(self.prepare_window)

    def __len__(self) -> int:
        return len(self.scenes)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for scene in tracked(self.scenes, f"Checking {self.path.name}"):
            check_files(scene)
            digest.update(scene_fingerprint(scene).encode())
        return digest.hexdigest()

    def prepare_window(self, index: int, window: int) -> Clip:
        return prepare(self.scenes[index], self.format, self.geometry, start=window / WINDOWS)

    def clip(self, index: int, variant: int | None = None) -> Clip:
        if variant is None:
            return self.window(index, 0)
        random = generator_at(variant, "variant")
        clip = self.window(index, int(random.integers(WINDOWS)))
        order = random.permutation(len(clip.subjects))
        new_numbers = torch.tensor([*order.argsort(), CAMERA])  # CAMERA is -1, so it picks itself
        return replace(clip, subjects=[clip.subjects[n] for n in order], track_owners=new_numbers[clip.track_owners])
