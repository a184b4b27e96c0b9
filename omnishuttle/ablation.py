"""`omnishuttle ablate`: run the rows of tables as one sweep, and report them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from rich.console import Console
from rich.markup import escape

from components.errors import InputError
from components.files import check_folder
from datamodules.reading import located
from datamodules.scenes.messages import validated
from omnishuttle.catalogue import Catalogue
from omnishuttle.report import Column, Row, Run, Table, write_report
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.outcome import Outcome, headline, write_board
from omnishuttle.stages.recipe import plan
from omnishuttle.stages.sweep import Entry, Sweep

OWN_KEYS = ("table", "seeds", "out")
LOWER_IS_BETTER = ("epe", "seconds", "copy_paste", "identity_swap")
PAPER_METRICS = {
    **{name: name.lower().replace("-", "_") for name in ("R-CLIP", "R-DINO", "Face-S", "CLIP-T", "DINO-I", "CLIP-I")},
    **{"GMEScore": "gme_score", "NANO-CLIP": "edit_clip", "CD-Score": "judge_score"},
}


def slug(name: str) -> str:
    return re.sub(r"[^\w.+=,-]+", "_", name).strip("_.")


class Definition(BaseModel):
    """A file in `conf/ablation/`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    title: str
    paper: str | None = None
    overrides: list[str] = []  # for every row
    columns: list[Column] = Field(min_length=1)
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


@dataclass(frozen=True)
class Cell:
    table: str
    row: str
    entry: Entry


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


def read_seeds(asked: Any) -> list[int]:
    seeds = asked if isinstance(asked, list) else [asked]
    if not seeds or any(type(seed) is not int for seed in seeds) or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds={asked}: give different whole numbers, as in seeds=[0,1,2]")
    return seeds


def plan_cells(
    config: dict[str, Any], overrides: Sequence[str], catalogue: Catalogue
) -> tuple[dict[str, Definition], list[Cell]]:
    """A row's overrides come last, since they are what makes it that row."""
    keys = [override.partition("=")[0].lstrip("+~") for override in overrides]
    if "seed" in keys:
        raise InputError("seed: ablate takes seeds=[...]")
    common = [override for override, key in zip(overrides, keys, strict=True) if key not in OWN_KEYS]
    tables, seeds, out = read_tables(config["table"], catalogue), read_seeds(config["seeds"]), Path(str(config["out"]))
    check_folder(out, "out")
    ingredients, cells = Ingredients(catalogue, download=not config["dry_run"]), []
    for name, table in tables.items():
        for row in table.rows:
            for seed in seeds:
                with located(f"table {name}, row {row.name!r}"):
                    recipe = plan(
                        ["run.jobs=auto", *table.overrides, *common, *row.overrides, f"seed={seed}"], ingredients
                    )
                board = out.expanduser() / "tensorboard" / name / slug(row.name) / f"seed_{seed}"
                cells.append(Cell(name, row.name, Entry(recipe, board)))
    return tables, cells


def columns_for(table: Definition, outcomes: list[Outcome]) -> list[Column]:
    """Data that has none of the table's metrics, as at paper scale, is shown by its own."""
    own = headline(outcomes)
    if not own or any(column.metric.partition("/")[0] in own for column in table.columns):
        return table.columns
    return [Column(name, higher_is_better=not name.startswith(LOWER_IS_BETTER)) for name in own]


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


def ablate(
    config: dict[str, Any],
    overrides: Sequence[str],
    catalogue: Catalogue,
    console: Console,
    slurm: dict[str, Any] | None = None,
) -> bool:
    """Gives whether every row succeeded."""
    tables, cells = plan_cells(config, overrides, catalogue)
    sweep = Sweep([cell.entry for cell in cells], catalogue, console, slurm)
    sweep.print_plan()
    if config["dry_run"]:
        sweep.print_estimates()
        return True
    errors = sweep.run()
    finished = [(cell, Outcome.of(cell.entry, errors)) for cell in cells]
    metrics = headline([outcome for _, outcome in finished])
    for cell, outcome in finished:
        write_board(cell.entry, outcome, {"table": cell.table, "row": cell.row}, metrics)
    reports = []
    for name, table in tables.items():
        own = [(cell, outcome) for cell, outcome in finished if cell.table == name]
        runs = [
            Run(cell.row, cell.entry.recipe.config["seed"], o.scores, o.cases, o.videos, o.error) for cell, o in own
        ]
        table = in_papers_metrics(table, [outcome for _, outcome in own])
        columns = columns_for(table, [outcome for _, outcome in own])
        reports.append(Table(name, table.title, own[0][0].entry.recipe.scale, table.paper, columns, table.rows, runs))
    out = Path(str(config["out"])).expanduser()
    write_report(reports, out, console)
    console.print(
        escape(f"Open {out / 'report.html'}, or run: tensorboard --logdir {out / 'tensorboard'}"),
        soft_wrap=True,
        highlight=False,
    )
    return not errors
