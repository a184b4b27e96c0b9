"""A benchmark of single- and multi-subject clips whose sources stay out of training."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from components.seeding import derive_seed
from datamodules.curation.pipeline import Verdict

TRAINING, SINGLE, MULTI, WITHHELD = "training", "single", "multi", "withheld"


def source_of(verdict: Verdict) -> str:
    return verdict.scene.get("source") or verdict.footage


def kind_of(verdict: Verdict) -> str | None:
    """None for what cannot be a case: a still, or a clip with a subject that has no references."""
    subjects, (first, end) = verdict.scene.get("subjects", []), verdict.scene.get("span", (0, 1))
    if end - first > 1 and subjects and all("references" in subject for subject in subjects):
        return SINGLE if len(subjects) == 1 else MULTI
    return None


@dataclass(frozen=True)
class Split:
    kinds: dict[str, str]  # by scene id
    barred: set[str]  # the benchmark's sources and files

    @classmethod
    def choose(cls, kept: Callable[[], Iterable[Verdict]], share: float, most: dict[str, int], seed: int) -> "Split":
        """A source's lot depends on its name alone, so more data never moves one from training to the benchmark."""

        def lot(verdict: Verdict) -> float:
            return derive_seed(seed, "held out", source_of(verdict)) / 2**63

        kinds, barred = {}, set()
        for kind, count in most.items():
            eligible = (verdict for verdict in kept() if kind_of(verdict) == kind and lot(verdict) < share)
            for verdict in heapq.nsmallest(count, eligible, key=lot):
                kinds[verdict.scene["id"]] = kind
                barred |= {source_of(verdict), verdict.footage}
        return cls(kinds, barred)

    def side(self, verdict: Verdict) -> str:
        """A copy of a benchmark's file under another name is withheld too."""
        shared = source_of(verdict) in self.barred or verdict.footage in self.barred
        return self.kinds.get(verdict.scene["id"], WITHHELD if shared else TRAINING)
