"""A preference pair, and batches of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from torch import Tensor

from components.clip import Clip
from components.inputs import Collator, Inputs
from components.seeding import derive_seed
from datamodules.mixture import Draws


class Pair(NamedTuple):
    """Each video is uint8 pixels [T, 3, height, width], or float latents [C, F, H, W] if a model made it."""

    clip: Clip  # the prompt and the references
    winner: Tensor
    loser: Tensor
    kind: str
    labelled_by: str = "model"


class PairSource(Protocol):
    def __len__(self) -> int: ...

    def pair(self, index: int, seed: int) -> Pair: ...


class PairBatch(NamedTuple):
    ids: list[str]
    seeds: list[int]
    inputs: Inputs
    winners: list[Tensor]
    losers: list[Tensor]


def collate_pairs(collator: Collator, pairs: Sequence[Pair], seeds: Sequence[int]) -> PairBatch:
    return PairBatch(
        ids=[f"{pair.clip.id} ({pair.kind})" for pair in pairs],
        seeds=list(seeds),
        inputs=collator([replace(pair.clip, first_frame=None) for pair in pairs], seeds),
        winners=[pair.winner for pair in pairs],
        losers=[pair.loser for pair in pairs],
    )


@dataclass(frozen=True)
class PairExamples:
    """Sample n of a reward-model stage."""

    mixture: Draws[PairSource]
    seed: int
    collator: Collator

    def __getitem__(self, number: int) -> tuple[Pair, int]:
        seed = derive_seed(self.seed, number)
        source, index = self.mixture[number]
        return source.pair(index, seed), seed

    def collate(self, examples: Sequence[tuple[Pair, int]]) -> PairBatch:
        return collate_pairs(self.collator, *zip(*examples, strict=True))
