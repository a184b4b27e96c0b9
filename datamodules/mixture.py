"""Which clip the n-th training sample is. It depends on the seed and n alone."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from components.seeding import generator_at

Source = TypeVar("Source", bound=Sized)
ROUND = 1000  # weights are met to one part in this many


@lru_cache(maxsize=64)
def shuffled(size: int, *path: object) -> np.ndarray:
    return generator_at(*path).permutation(size)


class Mixture(Generic[Source]):
    """Sources take evenly spread turns by weight. Each goes through all its clips, shuffled, before any repeats."""

    def __init__(self, sources: Sequence[Source], weights: Sequence[float], seed: int) -> None:
        self.sources, self.seed = sources, seed
        self.turns = [max(1, round(ROUND * weight / sum(weights))) for weight in weights]
        places = [
            ((turn + 0.5) / turns, source, turn) for source, turns in enumerate(self.turns) for turn in range(turns)
        ]
        self.round = [(source, turn) for _, source, turn in sorted(places)]

    def __getitem__(self, number: int) -> tuple[Source, int]:
        rounds, place = divmod(number, len(self.round))
        which, turn = self.round[place]
        source = self.sources[which]
        epoch, position = divmod(rounds * self.turns[which] + turn, len(source))
        return source, int(shuffled(len(source), self.seed, which, epoch)[position])


@dataclass(frozen=True)
class WithStills(Generic[Source]):
    """A share of the steps, evenly spread, take single frames, which teach much of what a video does far more cheaply.

    Whole steps are of one kind, so that no still is filled out to a video's length and all ranks do alike.
    """

    videos: Mixture[Source]
    stills: Mixture[Source]
    share: float
    batch: int

    def stills_before(self, step: int) -> int:
        return int(step * self.share)

    def is_still(self, number: int) -> bool:
        return self.stills_before(number // self.batch + 1) > self.stills_before(number // self.batch)

    def __getitem__(self, number: int) -> tuple[Source, int]:
        earlier = self.stills_before(number // self.batch) * self.batch
        return self.stills[earlier + number % self.batch] if self.is_still(number) else self.videos[number - earlier]
