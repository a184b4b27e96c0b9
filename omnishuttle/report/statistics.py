"""Means, paired differences and their intervals: Student t, or bootstrap."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from omnishuttle.report.records import Run

CONFIDENCE = 0.95
RESAMPLES = 2000

Verdict = Literal["better", "worse", "unresolved"]


@dataclass(frozen=True)
class Estimate:
    """`mean ± margin`, over seeds if there are several, and otherwise over test cases."""

    mean: float
    margin: float | None
    seeds: int  # 0 for videos that were only scored here
    cases: int = 0  # how many the interval is over, when it is over cases
    invalid_cases: int = 0  # per-case values that are not finite, although the score is
    bounds: tuple[float, float] | None = None  # a bootstrap interval, in place of the margin


@dataclass(frozen=True)
class Gap:
    """Why there is no estimate. Averaging the other seeds would favour a row that sometimes diverges."""

    cause: Literal["missing", "NaN", "infinite", "incomplete"]
    affected: int
    seeds: int


def estimate(runs: Sequence[Run], metric: str) -> Estimate | Gap:
    """Summarise one row's finished runs, of which there is at least one."""
    if gap := _gap([[run] for run in runs], metric):
        return gap
    scores = [run.scores[metric] for run in runs]
    invalid = _invalid_cases(runs, metric)
    if len(runs) > 1:
        return Estimate(float(np.mean(scores)), _margin(scores), len(runs), invalid_cases=invalid)
    cases = list(runs[0].cases.get(metric, {}).values())
    if invalid or len(cases) < 2:
        return Estimate(scores[0], None, 1, invalid_cases=invalid)
    return Estimate(scores[0], _margin(cases), 1, len(cases))


def difference(runs: Sequence[Run], baseline: Sequence[Run], metric: str) -> Estimate | Gap | None:
    """`runs` minus `baseline`, paired by seed, or by case if they share one seed. None if they share none."""
    by_seed = {run.seed: run for run in baseline}
    pairs = [(run, by_seed[run.seed]) for run in runs if run.seed in by_seed]
    if not pairs:
        return None
    if gap := _gap(pairs, metric):
        return gap
    changes = [_change(ours.scores[metric], theirs.scores[metric]) for ours, theirs in pairs]
    invalid = _invalid_cases([run for pair in pairs for run in pair], metric)
    if len(pairs) > 1:
        return Estimate(float(np.mean(changes)), _margin(changes), len(pairs), invalid_cases=invalid)
    by_case = _case_changes(*(run.cases.get(metric, {}) for run in pairs[0]))
    if invalid or len(by_case) < 2:
        return Estimate(changes[0], None, 1, invalid_cases=invalid)
    return Estimate(float(np.mean(by_case)), _margin(by_case), 1, len(by_case))


def resampled_estimate(runs: Sequence[Run], metric: str) -> Estimate | Gap:
    """`estimate` for a bootstrap table, whose rows have one run each."""
    return _gap([runs], metric) or _resampled(list(runs[0].cases[metric].values()))


def resampled_difference(runs: Sequence[Run], baseline: Sequence[Run], metric: str) -> Estimate | Gap | None:
    """A failed case holds the worst value, which would flatter the other row, so it leaves no difference."""
    if not (runs and baseline):
        return None
    pair = (runs[0], baseline[0])
    if gap := _gap([pair], metric):
        return gap
    ours, theirs = (run.cases[metric] for run in pair)
    if ours.keys() != theirs.keys() or any(metric in run.incomplete for run in pair):
        return Gap("incomplete", 1, 1)
    return _resampled(_case_changes(ours, theirs))


def bootstrap(values: Sequence[float]) -> tuple[float, float]:
    """The percentile interval of the mean. The same values, in any order, give the same interval."""
    low, high = stats.bootstrap(
        [np.sort(values)],
        np.mean,
        n_resamples=RESAMPLES,
        batch=100,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=0,
    ).confidence_interval
    return float(low), float(high)


def _resampled(values: Sequence[float]) -> Estimate:
    return Estimate(float(np.mean(values)), None, 0, len(values), bounds=bootstrap(values) if len(values) > 1 else None)


def verdict(change: Estimate, higher_is_better: bool) -> Verdict | None:
    """None for one seed: an interval over cases cannot say what another seed would do."""
    if change.seeds < 2 or change.margin is None:
        return None
    if abs(change.mean) <= change.margin:
        return "unresolved"
    return "better" if (change.mean > 0) == higher_is_better else "worse"


def _margin(values: Sequence[float]) -> float:
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1)
    if min(values) == max(values):  # np.std can leave rounding error here
        return 0.0
    return float(quantile * np.std(values, ddof=1) / math.sqrt(len(values)))


def _change(ours: float, theirs: float) -> float:
    """Rounding error that repeats at every seed has no spread, and would otherwise earn a verdict."""
    return 0.0 if math.isclose(ours, theirs) else ours - theirs


def _case_changes(ours: Mapping[str, float], theirs: Mapping[str, float]) -> list[float]:
    return [_change(value, theirs[case]) for case, value in ours.items() if case in theirs]


def _invalid_cases(runs: Sequence[Run], metric: str) -> int:
    return sum(not math.isfinite(value) for run in runs for value in run.cases.get(metric, {}).values())


def _gap(seeds: Sequence[Sequence[Run]], metric: str) -> Gap | None:
    """`seeds` holds, for each seed, the runs whose scores are needed."""
    if count := sum(any(metric not in run.scores for run in runs) for runs in seeds):
        return Gap("missing", count, len(seeds))
    if count := sum(any(math.isnan(run.scores[metric]) for run in runs) for runs in seeds):
        return Gap("NaN", count, len(seeds))
    if count := sum(any(math.isinf(run.scores[metric]) for run in runs) for runs in seeds):
        return Gap("infinite", count, len(seeds))
    return None
