"""Scores and preference pairs from people's judgements."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from omnishuttle.report.statistics import CONFIDENCE, RESAMPLES
from omnishuttle.studies.answers import Judgement
from omnishuttle.studies.key import MEDIA, PAGE, Key


class Score(NamedTuple):
    criterion: str
    method: str
    measure: str
    value: float
    low: float | None
    high: float | None
    answers: int
    people: int
    scenes: int


def scores(judgements: Sequence[Judgement], key: Key) -> Iterator[Score]:
    """`score` runs from the number of methods, for the best, down to 1. `best` is the share of first places."""
    for criterion in key.criteria:
        if not (given := [judgement for judgement in judgements if judgement.criterion == criterion]):
            continue
        people = np.unique([judgement.person for judgement in given], return_inverse=True)[1]
        scenes = np.unique([key.questions[judgement.question].scene for judgement in given], return_inverse=True)[1]
        measures = {"best": [[int(j.order[0] == method) for method in key.methods] for j in given]}
        if key.task == "rank":
            measures = {"score": [[len(j.order) - j.order.index(m) for m in key.methods] for j in given], **measures}
        counts = (len(given), int(people.max()) + 1, int(scenes.max()) + 1)
        for measure, rows in measures.items():
            values = np.array(rows, float)
            bounds = (
                interval(values, people, scenes).T.tolist() if min(counts) > 1 else [[None, None]] * len(key.methods)
            )
            for method, mean, (low, high) in zip(key.methods, values.mean(0).tolist(), bounds, strict=True):
                yield Score(criterion, method, measure, mean, low, high, *counts)


def interval(values: np.ndarray, *groups: np.ndarray) -> np.ndarray:
    """[2, methods]: the bootstrap interval of the mean of [answers, methods].

    One person's answers go together, and so do one scene's, so people and scenes are both drawn again, not answers.
    """
    random, means = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        weights = np.ones(len(values))
        for group in groups:
            size = group.max() + 1
            weights *= np.bincount(random.integers(size, size=size), minlength=size)[group]
        if weights.any():
            means.append(weights @ values / weights.sum())
    return np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)


def preference_pairs(judgements: Sequence[Judgement], key: Key, criterion: str) -> Iterator[dict[str, Any]]:
    """Two videos of a scene make a pair if more people put one above the other. The videos are those that they saw."""
    wins: Counter[tuple[str, str, str]] = Counter()
    for judgement in judgements:
        if judgement.criterion == criterion:
            for place, winner in enumerate(judgement.order):
                losers = {*key.methods} - {*judgement.order[: place + 1]}
                wins.update((judgement.question, winner, loser) for loser in losers)
    for name, question in key.questions.items():
        files = {method: f"{PAGE}/{MEDIA}/{video}.mp4" for video, method in question.videos.items()}
        for winner in key.methods:
            for loser in key.methods:
                if question.subjects and wins[name, winner, loser] > wins[name, loser, winner]:
                    sides = {"winner": files[winner], "loser": files[loser]}
                    yield {"prompt": question.prompt, "subjects": question.subjects, **sides, "labelled_by": "study"}
