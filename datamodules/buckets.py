"""Steps that each take clips of one shape. As with `Mixture`, a sample depends on the seed and its number alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from components.geometry import ClipFormat
from datamodules.mixture import Deck, Mixture
from datamodules.shapes import Shapes
from datamodules.source import Source

PRECISION = 2**48


class Turns:
    """Evenly spread turns in the ratio of `weights`, however uneven. The rarest go first, so that none is left out."""

    def __init__(self, weights: Sequence[float]) -> None:
        shares = [max(1, round(PRECISION * weight / sum(weights))) for weight in weights]
        self.order = sorted(enumerate(shares), key=lambda entry: entry[1])

    def __getitem__(self, turn: int) -> tuple[int, int]:
        """Whose turn that is, and how many it has had before."""
        rest = sum(share for _, share in self.order)
        for which, share in self.order:
            before, after = (-(-n * share // rest) for n in (turn, turn + 1))
            if after > before:
                return which, before
            turn, rest = turn - before, rest - share
        raise AssertionError("the last takes every turn that is left")


@dataclass(frozen=True)
class Holding:
    """A source's clips in one bucket."""

    source: Source  # at the bucket's format
    members: Sequence[int] | np.ndarray
    weight: float
    deck: Deck


class Buckets:
    """A bucket gets steps in proportion to its clips' weight, so bucketing changes no clip's share of the samples.

    The step alone decides the bucket, so all ranks have one shape. A bucket smaller than a batch repeats clips in it.
    """

    def __init__(self, buckets: Sequence[Sequence[Holding]], batch: int) -> None:
        self.buckets, self.batch = buckets, batch
        self.steps = Turns([sum(holding.weight for holding in bucket) for bucket in buckets])
        self.slots = [Turns([holding.weight for holding in bucket]) for bucket in buckets]

    def __getitem__(self, number: int) -> tuple[Source, int]:
        step, slot = divmod(number, self.batch)
        bucket, earlier = self.steps[step]
        which, turn = self.slots[bucket][earlier * self.batch + slot]
        holding = self.buckets[bucket][which]
        return holding.source, int(holding.members[holding.deck[turn]])


def mixed(
    sources: Sequence[Source], weights: Sequence[float], seed: int, batch: int, shapes: Shapes
) -> Mixture[Source] | Buckets:
    buckets: dict[ClipFormat, list[Holding]] = defaultdict(list)
    for number, (source, weight) in enumerate(zip(sources, weights, strict=True)):
        for format, members in source.buckets(shapes).items():
            deck = Deck(len(members), seed, number, astuple(format)[:3])
            buckets[format].append(Holding(source.at(format), members, weight * len(members) / len(source), deck))
    if list(buckets) == [sources[0].format]:
        return Mixture(sources, weights, seed)
    return Buckets([buckets[format] for format in sorted(buckets, key=astuple)], batch)
