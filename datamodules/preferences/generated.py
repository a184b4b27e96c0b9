"""Pairs of a generator's own samples, ranked by an identity metric. They are kept as latents."""

import json
from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load_file, save_file

from components.generator import Generator
from components.metrics.base import CaseMetric
from components.seeding import derive_seed
from datamodules.preferences.pairs import Pair
from datamodules.source import Source

VERSION = 1
INDEX = "pairs.jsonl"


def rank_samples(
    generator: Generator,
    metric: CaseMetric,
    source: Source,
    folder: Path,
    *,
    scenes: int,
    samples: int,
    margin: float,
    seed: int,
    batch: int,
    on_scene: Callable[[], object],
) -> None:
    """Sample each scene several times, and keep its best and worst if their scores are `margin` or more apart."""
    folder.mkdir(parents=True)
    with (folder / INDEX).open("w", encoding="utf-8") as index:
        for number in range(scenes):
            clip = source.clip(number % len(source))
            seeds = [derive_seed(seed, number, sample) for sample in range(samples)]
            scored = []
            for start in range(0, samples, batch) if any(s.reference_sets for s in clip.subjects) else ():
                some = seeds[start : start + batch]
                latents = generator.sample([clip] * len(some), some)
                for latent, video in zip(latents.cpu(), generator.conditioner.decode_video(latents).cpu(), strict=True):
                    if (score := metric.score(video, clip)) is not None:
                        scored.append((score, latent))
            scored.sort(key=lambda item: item[0])
            if scored and scored[-1][0] - scored[0][0] >= margin:
                (worst, loser), (best, winner) = scored[0], scored[-1]
                save_file(
                    {"winner": winner.contiguous().clone(), "loser": loser.contiguous().clone()},
                    folder / f"{number}.safetensors",
                )
                record = {"number": number, "scene": clip.id, "scores": [best, worst], "labelled_by": "model"}
                print(json.dumps({"version": VERSION, **record}), file=index)
            on_scene()


class GeneratedPairs:
    def __init__(self, source: Source, folder: Path) -> None:
        self.source, self.folder = source, folder
        self.numbers = [json.loads(line)["number"] for line in (folder / INDEX).read_text("utf-8").splitlines()]

    def __len__(self) -> int:
        return len(self.numbers)

    def pair(self, index: int, seed: int) -> Pair:
        number = self.numbers[index]
        latents = load_file(self.folder / f"{number}.safetensors")
        return Pair(self.source.clip(number % len(self.source)), latents["winner"], latents["loser"], "generated")
