"""Which clip the n-th training sample is. It depends on the seed and n alone."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, Protocol, TypeVar

from components.seeding import generator_at

Source = TypeVar("Source", bound=Sized)
Drawn = TypeVar("Drawn", covariant=True)
ROUND = 1000  # weights are met to one part in this many


class Draws(Protocol[Drawn]):
    def __getitem__(self, number: int) -> tuple[Drawn, int]:
        """The source of that sample, and the clip's index in it."""


class Deck:
    """The numbers below `size`, shuffled anew for each time through. It keeps the order that it is dealing from."""

    def __init__(self, size: int, *path: object) -> None:
        self.size = size
        self.order = lru_cache(2)(lambda epoch: generator_at(*path, epoch).permutation(size))

    def __getitem__(self, turn: int) -> int:
        epoch, position = divmod(turn, self.size)
        return int(self.order(epoch)[position])


class Mixture(Generic[Source]):
    """Sources take evenly spread turns by weight. Each goes through all its clips, shuffled, before any repeats."""

    def __init__(self, sources: Sequence[Source], weights: Sequence[float], seed: int) -> None:
        self.sources = sources
        self.decks = [Deck(len(source), seed, which) for which, source in enumerate(sources)]
        self.turns = [max(1, round(ROUND * weight / sum(weights))) for weight in weights]
        places = [
            ((turn + 0.5) / turns, source, turn) for source, turns in enumerate(self.turns) for turn in range(turns)
        ]
        self.round = [(source, turn) for _, source, turn in sorted(places)]

    def __getitem__(self, number: int) -> tuple[Source, int]:
        rounds, place = divmod(number, len(self.round))
        which, turn = self.round[place]
        return self.sources[which], self.decks[which][rounds * self.turns[which] + turn]


@dataclass(frozen=True)
class WithStills(Generic[Source]):
    """A share of the steps, evenly spread, take single frames, which teach much of what a video does far more cheaply.

    Whole steps are of one kind, so that no still is filled out to a video's length and all ranks do alike.
    """

    videos: Draws[Source]
    stills: Draws[Source]
    share: float
    batch: int

    def stills_before(self, step: int) -> int:
        return int(step * self.share)

    def is_still(self, number: int) -> bool:
        return self.stills_before(number // self.batch + 1) > self.stills_before(number // self.batch)

    def __getitem__(self, number: int) -> tuple[Source, int]:
        earlier = self.stills_before(number // self.batch) * self.batch
        return self.stills[earlier + number % self.batch] if self.is_still(number) else self.videos[number - earlier]
