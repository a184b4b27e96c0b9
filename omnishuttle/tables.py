"""Ablation tables as their files define them, and the columns that they show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from components.errors import InputError
from datamodules.reading import located
from datamodules.scenes.messages import validated
from omnishuttle.catalogue import Catalogue
from omnishuttle.evaluation.choosing import build_metrics
from omnishuttle.report import Column, Row
from omnishuttle.stages.outcome import Outcome, headline
from omnishuttle.stages.recipe import Recipe

PAPER_METRICS = {
    **{name: name.lower().replace("-", "_") for name in ("R-CLIP", "R-DINO", "Face-S", "CLIP-T", "DINO-I", "CLIP-I")},
    **{"GMEScore": "gme_score", "NANO-CLIP": "edit_clip", "CD-Score": "judge_score"},
}


def slug(name: str) -> str:
    return re.sub(r"[^\w.+=,-]+", "_", name).strip("_.")


@dataclass(frozen=True)
class Heading:
    metric: str
    paper_metric: str | None = None


class Definition(BaseModel):
    """A file in `conf/ablation/`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    title: str
    paper: str | None = None
    overrides: list[str] = []  # for every row
    columns: list[Heading] = Field(min_length=1)
    rows: list[Row] = Field(min_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names, metrics = [row.name for row in self.rows], {column.metric for column in self.columns}
        if len({slug(name).casefold() for name in names} - {""}) < len(names):
            raise ValueError("rows: names must differ in their letters or digits")
        for row in self.rows:
            if row.compare is not None and (row.compare not in names or row.compare == row.name):
                raise ValueError(f"row {row.name!r}: compare: there is no other row called {row.compare!r}")
            if unknown := set(row.quoted) - metrics:
                raise ValueError(f"row {row.name!r}: quoted: {unknown.pop()!r} is not a column")
        return self


def read_tables(asked: Any, catalogue: Catalogue) -> dict[str, Definition]:
    names = asked if isinstance(asked, list) else [asked]
    if names == ["all"]:
        names = catalogue.names("ablation")
    if not names:
        raise InputError("table: name at least one")
    tables = {}
    for name in map(str, names):
        entry = catalogue.entry("ablation", name)
        with located(f"ablation/{name}.yaml"):
            tables[name] = validated(Definition, entry, Path())
    return tables


def in_papers_metrics(table: Definition, outcomes: list[Outcome]) -> Definition:
    """Where the paper's own metric was measured, its column shows that, over all cases if none is in its subset."""
    measured, names = {name for outcome in outcomes for name in outcome.scores}, {}
    for column in table.columns:
        (stand_in, slash, subset), own = column.metric.partition("/"), PAPER_METRICS.get(column.paper_metric or "")
        own = own if own in measured else stand_in
        tagged = subset in ("single", "multi") or f"{own}/{subset}" in measured or own == stand_in
        names[column.metric] = f"{own}{slash}{subset}" if tagged else own
    columns = [replace(column, metric=names[column.metric]) for column in table.columns]
    rows = [replace(row, quoted={names[name]: figure for name, figure in row.quoted.items()}) for row in table.rows]
    return table.model_copy(update={"columns": columns, "rows": rows})


def columns_for(table: Definition, outcomes: list[Outcome], lower: set[str]) -> list[Column]:
    """Data that has none of the table's metrics, as at paper scale, is shown by its own."""
    headings, own = table.columns, headline(outcomes)
    if own and not any(heading.metric.partition("/")[0] in own for heading in headings):
        headings = [Heading(name) for name in own]
    return [Column(h.metric, h.metric.partition("/")[0] not in lower, h.paper_metric) for h in headings]


def lower_is_better(recipes: Sequence[Recipe], catalogue: Catalogue) -> set[str]:
    """Each metric is asked. So are the default data's, since a column may only quote a paper's figure."""
    configs = catalogue.compose("train", only=("data",))[0]["data"]["metrics"]
    for stage in (stage for recipe in recipes for stage in recipe.scores):
        configs |= stage.settings.get("metrics", {})
    metrics = build_metrics(configs)
    return {"seconds_per_step", *(name for name, metric in metrics.items() if not metric.higher_is_better)}
