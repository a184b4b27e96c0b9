"""A user's scenes as a data set."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import torch

from components.clip import CAMERA, Clip
from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from components.seeding import generator_at
from datamodules.cache import Cache, Entry
from datamodules.fingerprints import read_hash
from datamodules.index import SceneIndex, build_index
from datamodules.media.sources import Footage
from datamodules.scenes import Scene, prepare
from datamodules.scenes.preparation import read_window
from datamodules.scenes.timing import frames_in
from datamodules.shapes import Shapes
from datamodules.shards import Unusable, unusable
from datamodules.source import Source, Target

CACHE_BYTES = 2**28
SUBSTITUTES = 32  # that are tried for a clip that does not decode
Made = TypeVar("Made")


class SetAside(UserWarning):
    """A clip did not decode, and another took its place."""


class SceneFiles(Source):
    """A variant has a random window, and its subjects in random order, so that no subject is tied to one group.

    `windows` is the most that a video has. `index` is the file of an index; without one, a temporary one is built.
    """

    cache: Cache | None = None  # where targets come from, if not from the videos

    def __init__(
        self, format: ClipFormat, geometry: Geometry, path: str, windows: int = 8, index: str | None = None
    ) -> None:
        super().__init__(format, geometry)
        if type(windows) is not int or windows < 1:
            raise InputError(f"{path}: windows={windows}: must be a positive whole number")
        self.path, self.windows = Path(path).expanduser(), windows
        if index is not None:
            self.index = SceneIndex(Path(index))
        # Beside the video, a clip holds its masks and full-size references. Copies at other formats share these.
        clip_bytes = 8 * format.frames * format.height * format.width + 2**21
        self.decoded = lru_cache(CACHE_BYTES // clip_bytes)(self.decode)
        self.restored = lru_cache(CACHE_BYTES // clip_bytes)(self.restore)
        self.stored = lru_cache(2**16)(self.store)

    @cached_property
    def index(self) -> SceneIndex:
        self.scratch = TemporaryDirectory()
        return build_index(self.path, Path(self.scratch.name))

    def __len__(self) -> int:
        return len(self.index)

    def fingerprint(self) -> str:
        return f"{self.index.fingerprint} {self.windows}"

    def buckets(self, shapes: Shapes) -> dict[ClipFormat, np.ndarray]:
        facts = self.index.facts
        return shapes.sort(self.format, facts["width"] / facts["height"], frames_in(facts["seconds"], self.format.fps))

    def clip(self, index: int, variant: int | None = None) -> Clip:
        number, clip = self.drawn(self.decoded, index, variant)
        return self.reordered(number, clip, variant)

    def target(self, index: int, variant: int) -> Target:
        if self.cache is None:
            return super().target(index, variant)
        number, target = self.drawn(self.restored, index, variant)
        return target._replace(clip=self.reordered(number, target.clip, variant))

    def fill(self, index: int, variant: int) -> None:
        """Make the cache entries that `target` will read."""
        self.drawn(self.stored, index, variant)

    def drawn(
        self, make: Callable[[int, ClipFormat, float], Made], index: int, variant: int | None
    ) -> tuple[int, Made]:
        """That clip or its substitute. Whether one decodes depends on its bytes, so every run takes the same."""
        for number in self.candidates(index, variant):
            try:
                return number, make(number, self.format, self.start(number, variant))
            except Unusable as error:
                warnings.warn(cause := str(error), SetAside, stacklevel=1)
        raise InputError(f"most of the data is unusable, as in {cause}")

    def candidates(self, index: int, variant: int | None) -> Iterator[int]:
        yield index
        others = generator_at(variant, "instead", index).integers(len(self), size=SUBSTITUTES).tolist()
        yield from (other for other in dict.fromkeys(others) if other != index)

    def start(self, index: int, variant: int | None) -> float:
        """Windows reach from a video's start to its end, about half a window apart unless that would be too many."""
        spare = int(frames_in(self.index.facts["seconds"][index], self.format.fps)) - self.format.frames
        gaps = min(self.windows - 1, round(spare / max(1, self.format.frames / 2)))
        if variant is None or gaps < 1:
            return 0.0
        return min(int(generator_at(variant, "window").integers(gaps + 1)) / gaps, 1 - 1e-9)

    def reordered(self, index: int, clip: Clip, variant: int | None) -> Clip:
        if variant is None or self.index.facts["ordered"][index]:
            return clip
        order = generator_at(variant, "variant").permutation(len(clip.subjects))
        new_numbers = torch.tensor([*order.argsort(), CAMERA])  # CAMERA is -1, so it picks itself
        return replace(clip, subjects=[clip.subjects[n] for n in order], track_owners=new_numbers[clip.track_owners])

    def decode(self, index: int, format: ClipFormat, start: float) -> Clip:
        return self.read(index, lambda scene: prepare(scene, format, self.geometry, start=start))

    def read(self, index: int, reader: Callable[[Scene], Made]) -> Made:
        """A clip is unusable only if it fails twice, and its files are whole. A failing disk must stop the run."""
        scene, hashes = self.index[index]
        try:
            made = reader(scene)
        except InputError:
            if any(read_hash(path) != content for path, content in hashes.items()):
                raise
            with unusable():
                made = reader(scene)
        self.index[index]  # which refuses a file that was written meanwhile
        return made

    def store(self, index: int, format: ClipFormat, start: float) -> Path:
        """An entry depends on the pixels alone, so new captions, boxes or references leave it as it is."""
        (scene, hashes), cache = self.index[index], self.cache
        assert cache is not None and scene.video is not None

        def encode() -> Entry:
            footage, video = self.read(index, lambda scene: read_window(scene, format, self.geometry, start))
            return {
                "latents": cache.latents(video),
                "first_frame": video[0].clone() if len(video) > 1 else None,
                "size": footage.size,
                "times": torch.from_numpy(footage.times),
            }

        key = (hashes[scene.video], scene.span, scene.crop, astuple(format)[:3], float(format.fps), start)
        path = cache.ensure("latents", key, encode)
        cache.text(scene.prompt)
        return path

    def restore(self, index: int, format: ClipFormat, start: float) -> Target:
        assert self.cache is not None
        entry = self.cache.read(self.store(index, format, start))
        footage = Footage(entry["size"], entry["times"].numpy())
        clip = prepare(self.index[index].scene, format, self.geometry, start=start, footage=footage)
        return Target(clip, entry["latents"], entry["first_frame"])
