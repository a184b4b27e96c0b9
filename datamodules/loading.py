"""Handing a stage's numbered samples to the ranks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch.utils.data import DataLoader

from components.errors import InputError


class Samples(Protocol):
    def __getitem__(self, number: int) -> Any: ...

    def collate(self, examples: Sequence[Any]) -> Any: ...


@dataclass(frozen=True)
class Batching:
    """A step's global batch, split over ranks and then into equal passes of at most `largest` samples."""

    batch: int
    ranks: int
    largest: int

    def __post_init__(self) -> None:
        if self.batch % self.ranks:
            raise InputError(f"a global batch of {self.batch} does not split evenly over {self.ranks} devices")

    @property
    def micro_batch(self) -> int:
        return max(size for size in range(1, self.largest + 1) if self.batch // self.ranks % size == 0)

    @property
    def accumulation(self) -> int:
        return self.batch // self.ranks // self.micro_batch


@dataclass(frozen=True)
class Passes:
    """One rank's sample numbers, a pass at a time."""

    batching: Batching
    steps: range
    rank: int

    def __len__(self) -> int:
        return len(self.steps) * self.batching.accumulation

    def __iter__(self) -> Iterator[list[int]]:
        batch, size = self.batching.batch, self.batching.micro_batch
        for step in self.steps:
            numbers = list(range(step * batch + self.rank, (step + 1) * batch, self.batching.ranks))
            yield from (numbers[start : start + size] for start in range(0, len(numbers), size))


def loader(samples: Samples, passes: Passes, workers: int) -> DataLoader:
    return DataLoader(
        samples,  # type: ignore[arg-type]
        batch_sampler=passes,
        collate_fn=samples.collate,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        pin_memory=torch.cuda.is_available(),
    )
