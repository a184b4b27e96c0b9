"""From the cases' scores to `metrics.json`, `evaluation.json`, `cases.csv` and the report."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.console import Console

from components.errors import InputError
from components.files import write_text
from components.metrics.base import Score
from components.metrics.scoring import with_subsets
from datamodules.scenes import Scene
from omnishuttle.evaluation.scorer import Result
from omnishuttle.evaluation.settings import Settings
from omnishuttle.evaluation.survey import some
from omnishuttle.report import Column, Row, Run, Table, write_report
from omnishuttle.report.spreadsheet import as_csv
from omnishuttle.report.statistics import bootstrap

RECORD, FORMAT = "evaluation.json", 1
PRODUCTS = (RECORD, "metrics.json", "cases.csv", "results.csv", "results.md", "results.tex", "report.html", "edited")
MOST_SUBSETS = 10  # that the report shows; the files have all
MOST_PROBLEMS = 20


def check_out(out: Path) -> None:
    try:
        ours = json.loads((out / RECORD).read_bytes())["version"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        ours = False
    if not ours and (present := [name for name in PRODUCTS if (out / name).exists()]):
        raise InputError(f"{out / present[0]}: exists, and evaluate did not write it; choose another out=")


def claim(out: Path) -> None:
    if not (out / RECORD).exists():
        write_json(out / RECORD, {"version": FORMAT})


def write_json(path: Path, record: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(record, indent=1, allow_nan=False) + "\n")


def summary(results: Sequence[Result]) -> dict[str, Any]:
    """A metric with no worst value has no mean if any case failed."""
    values = [result.score.value for result in results]
    finite = all(map(math.isfinite, values))
    return {
        "mean": fmean(values) if finite else None,
        "interval": bootstrap(values) if finite and len(values) > 1 else None,
        "cases": len(results),
        "failed": sum(result.problem is not None for result in results),
        "partial": sum(result.score.shown < 1 for result in results),
        "sought": sum(result.score.sought for result in results),
        "missed": sum(result.score.missed for result in results),
    }


def remarks(summary: Mapping[str, Any]) -> tuple[str, ...]:
    said = {
        "failed": f"{summary['failed']} failed",
        "partial": f"{summary['partial']} partly shown",
        "missed": f"missed {summary['missed']} of {summary['sought']}",
    }
    return tuple(text for key, text in said.items() if summary[key])


def model_name(model: Mapping[str, Any]) -> str:
    held = (own for own in model["settings"].values() if isinstance(own, dict) and "licence" in own)
    inner = [f"with {model_name(own)}" for own in held]
    parts = (model["name"], model["settings"].get("architecture"), model["weights"], *inner)
    return " ".join(str(part) for part in parts if part not in (None, "none"))


@dataclass
class Evaluation:
    settings: Settings
    scenes: Sequence[Scene]
    metrics: dict[str, dict[str, Any]]  # each one's direction, class, settings and models
    results: list[Result]
    previews: Mapping[tuple[str, str], Path]
    notes: list[str]

    @cached_property
    def groups(self) -> dict[str, dict[str, list[Result]]]:
        """By method, and then by metric or `metric/subset`."""
        scenes = {scene.id: scene for scene in self.scenes}
        groups: dict[str, dict[str, list[Result]]] = {m.name: defaultdict(list) for m in self.settings.methods}
        for result in self.results:
            for key in with_subsets(result.metric, scenes[result.case].tags, len(scenes[result.case].subjects)):
                groups[result.method][key].append(result)
        return {method: dict(sorted(own.items())) for method, own in groups.items()}

    @cached_property
    def summaries(self) -> dict[str, dict[str, dict[str, Any]]]:
        return {method: {key: summary(cases) for key, cases in own.items()} for method, own in self.groups.items()}

    def failed(self, method: str) -> list[str]:
        return list(dict.fromkeys(r.case for r in self.results if r.method == method and r.problem))

    def write(self, versions: Mapping[str, str], console: Console) -> None:
        out, methods = self.settings.out, self.settings.methods
        numbers: dict[str, float] = {}
        applied = {result.metric for result in self.results}
        idle = [
            f"{name} has no score: no scene asks for what it measures." for name in self.metrics if name not in applied
        ]
        for method in methods:
            own = {key: s["mean"] for key, s in self.summaries[method.name].items() if s["mean"] is not None}
            own["failed_cases"] = len(self.failed(method.name))
            numbers |= {f"{method.name}/{key}" if len(methods) > 1 else key: value for key, value in own.items()}
        record = {
            "version": FORMAT,
            "software": versions,
            "scenes": {"path": str(self.settings.scenes.absolute()), "count": len(self.scenes)},
            "metrics": self.metrics,
            "notes": self.notes + idle,
            "methods": {
                method.name: {
                    "folder": str(method.folder.absolute()),
                    "asked": method.asked.model_dump(),
                    "failed": self.failed(method.name),
                    "scores": self.summaries[method.name],
                }
                for method in methods
            },
        }
        (out / "metrics.json").unlink(missing_ok=True)  # it comes last, so it never stands beside another run's record
        write_json(out / RECORD, record)
        cases = ((*names, *score, problem) for *names, score, problem in self.results)
        write_text(out / "cases.csv", as_csv(("method", "case", "metric", *Score._fields, "problem"), cases))
        write_report([self.table(self.notes + idle + self.provenance())], out, console)
        write_json(out / "metrics.json", numbers)

    def table(self, notes: list[str]) -> Table:
        names = [method.name for method in self.settings.methods]
        rows = [Row(name, compare=names[0] if index else None) for index, name in enumerate(names)]
        scale = f"{len(self.scenes)} scene{'s' * (len(self.scenes) > 1)} of {self.settings.scenes.name}"
        runs = [self.run(name) for name in names]
        return Table("evaluate", "Evaluation", scale, None, self.columns(), rows, runs, True, notes, self.problems())

    def columns(self) -> list[Column]:
        """A subset is shown if it has several cases and is not all of them."""
        sizes = {key: len(cases) for own in self.groups.values() for key, cases in own.items()}
        parts = [key.partition("/") for key, size in sizes.items() if 1 < size < sizes[key.partition("/")[0]]]
        subsets = list(dict.fromkeys(subset for _, _, subset in parts))[:MOST_SUBSETS]
        return [
            Column(key, metric["higher_is_better"])
            for suffix in ["", *(f"/{subset}" for subset in subsets)]
            for name, metric in self.metrics.items()
            if (key := name + suffix) in sizes
        ]

    def run(self, method: str) -> Run:
        summaries = self.summaries[method]
        return Run(
            method,
            0,
            scores={key: math.nan if s["mean"] is None else s["mean"] for key, s in summaries.items()},
            cases={key: {r.case: r.score.value for r in results} for key, results in self.groups[method].items()},
            videos={case: path for (owner, case), path in self.previews.items() if owner == method},
            remarks={key: remarks(s) for key, s in summaries.items()},
            incomplete={key for key, s in summaries.items() if s["failed"]},
        )

    def problems(self) -> list[str]:
        causes: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for result in self.results:
            if result.problem:
                causes[result.method, result.problem][result.case] = None
        lines = [f"Failed: {method}, {some(list(cases))}: {cause}" for (method, cause), cases in causes.items()]
        more = [f"Failed: {len(lines) - MOST_PROBLEMS} more, listed in cases.csv"] * (len(lines) > MOST_PROBLEMS)
        return lines[:MOST_PROBLEMS] + more

    def provenance(self) -> list[str]:
        """So that a table which is passed on without `evaluation.json` still says what made it."""
        parts = []
        for name, metric in self.metrics.items():
            weights = [model_name(model) for model in metric["models"].values()]
            frames = [f"frames={frames}"] if (frames := metric["settings"].get("frames")) else []
            parts.append(f"{name} ({', '.join(weights + frames)})" if weights + frames else name)
        return [f"Made with: {'; '.join(parts)}. {RECORD} has every setting."]
