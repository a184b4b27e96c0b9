"""The reward model's data, and its score on held-out pairs."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import torch

from components.errors import InputError
from components.flow import NoiseLevels
from components.metrics.scoring import by_metric
from components.seeding import derive_seed
from datamodules.mixture import Mixture
from datamodules.preferences.edited import EDITS, EditedPairs
from datamodules.preferences.generated import GeneratedPairs, Ranking
from datamodules.preferences.pairs import PairExamples, PairSource, collate_pairs
from lightning_modules.reward_model import pair_rewards
from omnishuttle.evaluation.choosing import build_metrics
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.job import Job
from omnishuttle.stages.networks import trained_reward_model
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.reporting import Progress
from omnishuttle.stages.sampling import stored_generator, write_scores

RANGES = list(pairwise((0.0, 0.2, 0.4, 0.6, 0.8, 1.0)))  # of sigma, as in Table VIII


def make_pairs(job: Job, ranks: Ranks, result: Path) -> None:
    settings, assembly = job.settings, Assembly(job.settings, job.catalogue)
    total = sum(entry["weight"] for entry in settings["data"].values())
    parts = [
        (f"train_{number}", entry, round(settings["scenes"] * entry["weight"] / total))
        for number, entry in enumerate(settings["data"].values())
    ]
    parts.append(("test", settings["test"], settings["test_scenes"]))
    generator, progress = stored_generator(job, ranks), Progress(job.folder.progress, sum(part[2] for part in parts))
    (metric,) = build_metrics({"rank_by": settings["metric"]}).values()
    ranking = Ranking(generator, metric, settings["samples"], settings["margin"], job.run["micro_batch"])
    for name, entry, scenes in parts:
        ranking(
            assembly.source(entry), scenes, derive_seed(settings["seed"], name), job.folder.checkpoints / name, progress
        )
    job.folder.checkpoints.replace(result)


def pair_examples(job: Job, assembly: Assembly) -> PairExamples:
    mixture, (sources, weights) = job.settings["mixture"], assembly.sources()
    parts: list[tuple[PairSource, float]] = []
    for number, (source, weight) in enumerate(zip(sources, weights, strict=True)):
        share = weight / sum(weights)
        parts += [(EditedPairs(source, kind), share * mixture[kind]) for kind in EDITS if kind in mixture]
        if "generated" in mixture:
            parts.append(
                (GeneratedPairs(source, job.result_of("pairs") / f"train_{number}"), share * mixture["generated"])
            )
    if "labelled" in mixture:
        parts.append((assembly.source(job.settings["labelled"]), mixture["labelled"]))
    if not (parts := [part for part in parts if len(part[0])]):
        raise InputError("no generated samples differ by stages.pairs.margin, and no other kind of pair has any weight")

    def of_kind(stills: bool) -> Mixture[PairSource]:
        if stills:
            return Mixture(
                [EditedPairs(source, "replaced") for source in assembly.sources(True)[0]], weights, assembly.seed
            )
        return Mixture([source for source, _ in parts], [weight for _, weight in parts], assembly.seed)

    return PairExamples(assembly.with_stills(of_kind), assembly.seed, assembly.collator)


@torch.no_grad()
def score_reward_model(job: Job, ranks: Ranks, result: Path) -> None:
    """Each held-out pair is judged once in each range of sigma, and is right if its winner gets more."""
    trained = job.stage.parents["reward_model"]
    assembly, batch = Assembly(trained.settings, job.catalogue), job.run["micro_batch"]
    network, test = trained_reward_model(job).to(ranks.device), assembly.source(job.settings["test"])
    assembly.conditioner.to(ranks.device)
    sources: list[PairSource] = [EditedPairs(test, kind) for kind in job.settings["edits"]]
    if "pairs" in trained.parents:
        sources.append(GeneratedPairs(test, job.store[trained.parents["pairs"]].result / "test"))
    if job.settings["labelled"]:
        sources.append(assembly.source(job.settings["labelled"]))

    numbers = [(source, index) for source in sources for index in range(min(job.settings["pairs"], len(source)))]
    progress = Progress(job.folder.progress, len(numbers))
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for start in range(0, len(numbers), batch):
        some = numbers[start : start + batch]
        pairs = [source.pair(index, seed=index) for source, index in some]
        cases = [f"{pair.kind}_{index}" for pair, (_, index) in zip(pairs, some, strict=True)]
        for low, high in RANGES:
            collated = collate_pairs(assembly.collator, pairs, [derive_seed(case, low) for case in cases])
            collated = collated._replace(inputs=collated.inputs.to(ranks.device))
            winner, loser = pair_rewards(network, assembly.conditioner, collated, NoiseLevels(1.0, low, high))
            for case, right in zip(cases, (winner > loser).tolist(), strict=True):
                scores[case][f"reward_accuracy_{low}-{high}"] = float(right)
        for case, pair in zip(cases, pairs, strict=True):
            overall = fmean(scores[case].values())
            scores[case] |= {"reward_accuracy": overall, f"reward_accuracy_{pair.kind}": overall}
        progress(start + len(some))
    write_scores(result, by_metric(scores))
