"""Scores by test case, and their means over all cases and over subsets."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from torch import Tensor

from components.clip import Clip
from components.metrics.base import CaseMetric
from components.metrics.viewing import Viewing
from components.perception import ModelError

Cases = dict[str, dict[str, float]]  # metric, or metric/subset -> case id -> value


def score_clip(
    metrics: Mapping[str, CaseMetric], video: Tensor, clip: Clip, on_failure: Callable[[str], object] | None = None
) -> dict[str, float]:
    """Each metric's value, under its own name and under `name/subset` for each subset that the clip is in.

    A model's failure is raised. With `on_failure` it is told there instead, and the metric takes its worst value.
    """
    viewing = Viewing(video, clip)
    values: dict[str, float] = {}
    for name, metric in metrics.items():
        try:
            score = metric.assess(viewing)
        except ModelError as error:
            if on_failure is None:
                raise
            on_failure(f"{name} takes its worst value on {clip.id}: {error}")
            score = metric.forfeit(viewing)
        if score is not None:
            values |= dict.fromkeys(with_subsets(name, clip.tags, len(clip.subjects)), score.value)
    return values


def with_subsets(name: str, tags: Sequence[str], subjects: int) -> list[str]:
    subsets = dict.fromkeys([*tags, *({0: [], 1: ["single"]}.get(subjects, ["multi"]))])
    return [name, *(f"{name}/{subset}" for subset in subsets)]


def by_metric(by_case: Mapping[str, Mapping[str, float]]) -> Cases:
    cases: Cases = defaultdict(dict)
    for case, scores in by_case.items():
        for name, value in scores.items():
            cases[name][case] = value
    return dict(sorted(cases.items()))


def means(cases: Cases) -> dict[str, float]:
    return {name: fmean(values.values()) for name, values in cases.items()}
