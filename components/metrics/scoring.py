"""Scores by test case, and their means over all cases and over subsets."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from torch import Tensor

from components.clip import Clip
from components.metrics.base import CaseMetric

Cases = dict[str, dict[str, float]]  # metric, or metric/subset -> case id -> value


def score_clip(metrics: Mapping[str, CaseMetric], video: Tensor, clip: Clip) -> dict[str, float]:
    """Each metric's value, under its own name and under `name/subset` for each subset that the clip is in."""
    subsets = [*clip.tags, *({0: [], 1: ["single"]}.get(len(clip.subjects), ["multi"]))]
    values = {name: metric.score(video, clip) for name, metric in metrics.items()}
    return {
        key: value
        for name, value in values.items()
        if value is not None
        for key in (name, *(f"{name}/{subset}" for subset in subsets))
    }


def by_metric(by_case: Mapping[str, Mapping[str, float]]) -> Cases:
    cases: Cases = defaultdict(dict)
    for case, scores in by_case.items():
        for name, value in scores.items():
            cases[name][case] = value
    return dict(sorted(cases.items()))


def means(cases: Cases) -> dict[str, float]:
    return {name: fmean(values.values()) for name, values in cases.items()}
