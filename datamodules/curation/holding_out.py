"""A benchmark of single- and multi-subject clips whose sources stay out of training."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field

from components.seeding import derive_seed
from datamodules.curation.pipeline import Verdict

TRAINING, SINGLE, MULTI, WITHHELD = "training", "single", "multi", "withheld"


def source_of(verdict: Verdict) -> str:
    return verdict.scene.get("source") or verdict.footage


def is_still(verdict: Verdict) -> bool:
    first, end = verdict.scene.get("span", (0, 1))
    return end - first == 1


def kind_of(verdict: Verdict) -> str | None:
    """None for what cannot be a case: a still, or a clip with a subject that has no references."""
    subjects = verdict.scene.get("subjects", [])
    if not is_still(verdict) and subjects and all("references" in subject for subject in subjects):
        return SINGLE if len(subjects) == 1 else MULTI
    return None


@dataclass
class Split:
    """A source's lot depends on its name alone, and one under `share` never trains, whether or not it gives a case.

    So no source changes sides when data is added, or when an original and its edits are curated apart.
    """

    share: float
    seed: int
    kinds: dict[str, str] = field(default_factory=dict)  # by scene id
    barred: set[str] = field(default_factory=set)  # the benchmark's sources and files

    def lot(self, verdict: Verdict) -> float:
        return derive_seed(self.seed, "held out", source_of(verdict)) / 2**63

    def choose(self, kept: Iterable[Verdict], kind: str, most: int) -> None:
        eligible = (verdict for verdict in kept if kind_of(verdict) == kind and self.lot(verdict) < self.share)
        for verdict in heapq.nsmallest(most, eligible, key=self.lot):
            self.kinds[verdict.scene["id"]] = kind
            self.barred |= {source_of(verdict), verdict.footage}

    def side(self, verdict: Verdict) -> str:
        """A copy of a benchmark's file under another name is withheld too."""
        reserved = not is_still(verdict) and self.lot(verdict) < self.share
        shared = source_of(verdict) in self.barred or verdict.footage in self.barred
        return self.kinds.get(verdict.scene["id"], WITHHELD if reserved or shared else TRAINING)
