"""A reward-model stage's pairs as latents. They are edited in pixels, so each is cached whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from components.seeding import derive_seed
from datamodules.cache import Cache, Entry, packed, unpacked
from datamodules.preferences.pairs import Pair, PairBatch, PairExamples


@dataclass(frozen=True)
class CachedPairs:
    examples: PairExamples
    cache: Cache
    name: str  # of all that decides `examples`

    def fill(self, number: int) -> None:
        self.cache.text(self[number][0].clip.prompt)

    def __getitem__(self, number: int) -> tuple[Pair, int]:
        def encode() -> Entry:
            pair, _ = self.examples[number]
            subjects = [replace(s, reference_sets=s.reference_sets[:1], masks=None) for s in pair.clip.subjects]
            return pair._asdict() | {
                "clip": packed(replace(pair.clip, video=None, first_frame=None, subjects=subjects)),
                "winner": self.cache.latents(pair.winner),
                "loser": self.cache.latents(pair.loser),
            }

        entry = self.cache.read(self.cache.ensure("pairs", (self.name, number), encode))
        return Pair(**{**entry, "clip": unpacked(entry["clip"])}), derive_seed(self.examples.seed, number)

    def collate(self, examples: Sequence[tuple[Pair, int]]) -> PairBatch:
        return self.examples.collate(examples)
