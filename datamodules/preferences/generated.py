"""Pairs of a generator's own samples, ranked by an identity metric.

Scene n has `n.json`, with its samples' scores, and `n.safetensors`, with two latents, if they make a pair.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor

from components.clip import Clip
from components.files import write_text
from components.generator import Generator
from components.metrics.base import CaseMetric
from components.seeding import derive_seed
from datamodules.preferences.pairs import Pair
from datamodules.source import Source

VERSION = 1


@dataclass(frozen=True)
class Ranking:
    """Samples a scene several times, and keeps the best and the worst if their scores are `margin` or more apart."""

    generator: Generator
    metric: CaseMetric
    samples: int
    margin: float
    batch: int

    def __call__(self, source: Source, scenes: int, seed: int, folder: Path, on_scene: Callable[[], object]) -> None:
        """Scenes that `folder` has already are passed over, so a killed run continues."""
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(scenes):
            if not (record := folder / f"{number}.json").exists():
                clip = source.clip(number % len(source))
                ranked = self.ranked(clip, [derive_seed(seed, number, sample) for sample in range(self.samples)])
                scores = [score for score, _ in ranked]
                if ranked and scores[0] - scores[-1] >= self.margin:
                    save_file({"winner": ranked[0][1], "loser": ranked[-1][1]}, record.with_suffix(".safetensors"))
                fields = {"version": VERSION, "scene": clip.id, "scores": scores, "labelled_by": "model"}
                write_text(record, json.dumps(fields))
            on_scene()

    def ranked(self, clip: Clip, seeds: list[int]) -> list[tuple[float, Tensor]]:
        """Scores and latents, the best first. A clip without references has no identity to rank by."""
        if not any(subject.reference_sets for subject in clip.subjects):
            return []
        scored = []
        for start in range(0, len(seeds), self.batch):
            some = seeds[start : start + self.batch]
            latents = self.generator.sample([clip] * len(some), some)
            videos = self.generator.conditioner.decode_video(latents).cpu()
            for latent, video in zip(latents.cpu(), videos, strict=True):
                if (score := self.metric.score(video, clip)) is not None:
                    scored.append((score, latent.contiguous().clone()))
        return sorted(scored, key=lambda item: -item[0])


class GeneratedPairs:
    def __init__(self, source: Source, folder: Path) -> None:
        self.source, self.folder = source, folder
        self.numbers = sorted(int(file.stem) for file in folder.glob("[0-9]*.safetensors"))

    def __len__(self) -> int:
        return len(self.numbers)

    def pair(self, index: int, seed: int) -> Pair:
        number = self.numbers[index]
        latents = load_file(self.folder / f"{number}.safetensors")
        return Pair(self.source.clip(number % len(self.source)), latents["winner"], latents["loser"], "generated")
