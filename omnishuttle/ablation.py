"""`omnishuttle ablate`: run the rows of tables as one sweep, and report them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console

from components.errors import InputError
from components.files import check_folder
from datamodules.reading import located
from omnishuttle.catalogue import Catalogue
from omnishuttle.report import Run, Table, write_report
from omnishuttle.saying import say
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.outcome import Outcome, headline, write_board
from omnishuttle.stages.recipe import plan
from omnishuttle.stages.sweep import Entry, Sweep
from omnishuttle.tables import Definition, columns_for, in_papers_metrics, lower_is_better, read_tables, slug

OWN_KEYS = ("table", "seeds", "out")


@dataclass(frozen=True)
class Cell:
    table: str
    row: str
    entry: Entry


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


def ablate(
    config: dict[str, Any],
    overrides: Sequence[str],
    catalogue: Catalogue,
    console: Console,
    slurm: dict[str, Any] | None = None,
) -> bool:
    """Gives whether every row succeeded."""
    tables, cells = plan_cells(config, overrides, catalogue)
    lower = lower_is_better([cell.entry.recipe for cell in cells], catalogue)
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
        outcomes = [outcome for _, outcome in own]
        table = in_papers_metrics(table, outcomes)
        columns = columns_for(table, outcomes, lower)
        reports.append(Table(name, table.title, own[0][0].entry.recipe.scale, table.paper, columns, table.rows, runs))
    out = Path(str(config["out"])).expanduser()
    write_report(reports, out, console)
    say(console, f"Open {out / 'report.html'}, or run: tensorboard --logdir {shlex.quote(str(out / 'tensorboard'))}")
    return not errors
