"""Scoring one video at a time, and keeping each score under a name made of all that decides it."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from torchvision.transforms.v2.functional import resize

from components.errors import InputError
from components.files import write_text
from components.metrics.base import CaseMetric, Score
from components.metrics.viewing import Viewing
from components.perception import ModelError
from datamodules.drawing import beside_references
from datamodules.fingerprints import content_hash, digest_of, scene_fingerprint
from datamodules.media import Source, open_source, write_video
from datamodules.reading import escaped
from omnishuttle.evaluation.cases import Case
from omnishuttle.evaluation.settings import Method

VERSION = 1  # raise it when the same video, scene and settings would get another score
PATIENCE = 10  # failures in a row, after which a metric's model is left alone
PREVIEW_SIDE = 384


class Result(NamedTuple):
    method: str
    case: str
    metric: str
    score: Score
    problem: str | None = None  # why the score is the worst value, and was not measured


class Unreadable(Exception):
    """A method's video is missing or damaged."""


@dataclass
class Scorer:
    metrics: Mapping[str, CaseMetric]
    keys: Mapping[str, str]  # for each metric, a name for its models and settings
    typical: Mapping[str, Source]
    folder: Path
    previews: dict[tuple[str, str], Path] = field(default_factory=dict)  # by method and case
    reused: int = 0
    streaks: Counter[str] = field(default_factory=Counter)

    def __call__(self, case: Case, method: Method, shown: bool) -> Iterator[Result]:
        """Failures are not kept, so that the next run tries them again."""
        try:
            outcomes = self.outcomes(case, method, shown)
        except Unreadable as error:
            outcomes = dict.fromkeys(self.metrics, str(error))
        blank = cache(lambda: case.viewing(self.typical[method.name], method.asked, decode=False))
        for name, outcome in outcomes.items():
            problem = outcome if isinstance(outcome, str) else None
            score = self.metrics[name].forfeit(blank()) if isinstance(outcome, str) else outcome
            if score is not None:
                yield Result(method.name, case.scene.id, name, score, problem)

    def outcomes(self, case: Case, method: Method, shown: bool) -> dict[str, Score | str | None]:
        """For each metric its score, why it has none, or None if the scene asks for nothing that it measures."""
        path, viewing = method.video(case.scene.id), None
        try:
            key = digest_of(VERSION, content_hash(path), scene_fingerprint(case.scene), method.asked.model_dump())
            record, preview = self.folder / f"{key}.json", self.folder / f"{key}.mp4"
            kept = read_scores(record)
            if set(self.keys.values()) - set(kept) or (shown and not preview.exists()):
                viewing = case.viewing(open_source(path), method.asked)
        except InputError as error:
            raise Unreadable(error) from None
        outcomes: dict[str, Score | str | None] = {}
        for name, own in self.keys.items():
            if own in kept:
                outcomes[name] = kept[own]
                self.reused += kept[own] is not None
                continue
            assert viewing is not None
            outcomes[name] = outcome = self.attempt(name, viewing)
            if not isinstance(outcome, str):
                kept[own] = outcome
                write_text(record, json.dumps({"version": VERSION, "scores": kept}))
        if shown:
            if viewing is not None and not preview.exists():
                write_preview(preview, viewing)
            self.previews[method.name, case.scene.id] = preview
        return outcomes

    def attempt(self, name: str, viewing: Viewing) -> Score | str | None:
        if self.streaks[name] >= PATIENCE:
            return f"not tried, after {PATIENCE} failures in a row"
        try:
            score = self.metrics[name].assess(viewing)
        except ModelError as error:
            self.streaks[name] += 1
            return escaped(error)
        if score is not None:
            self.streaks[name] = 0
        return score


def read_scores(record: Path) -> dict[str, Score | None]:
    """A record that is absent, or that a crash left damaged, holds nothing."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return {key: values and Score(*values) for key, values in json.loads(record.read_bytes())["scores"].items()}
    return {}


def write_preview(path: Path, viewing: Viewing) -> None:
    """The scored frames with the scene drawn over them, which shows whether the two were laid together rightly."""
    scale = min(1, PREVIEW_SIDE / max(viewing.video.shape[2:]))
    small = resize(viewing.video, [max(1, round(side * scale)) for side in viewing.video.shape[2:]])
    write_video(path, beside_references(small, viewing.clip), viewing.clip.format.fps)
