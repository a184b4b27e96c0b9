"""Lays a table out as lines of worded cells, which each format only has to draw."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from components.errors import InputError
from omnishuttle.report import statistics, wording
from omnishuttle.report.records import Column, Row, Run, Table
from omnishuttle.report.statistics import Estimate, Gap
from omnishuttle.report.wording import Cell


@dataclass(frozen=True)
class Line:
    kind: Literal["measured", "difference", "quoted"]
    row: str
    label: str
    cells: list[Cell]


@dataclass(frozen=True)
class Section:
    """The columns of one subset of the test cases."""

    title: str
    headings: list[str]
    lines: list[Line]

    def split(self, most: int) -> list["Section"]:
        """Divide evenly into parts of at most `most` columns, dropping lines that a part leaves blank."""
        count = math.ceil(len(self.headings) / most)
        parts = []
        for start, stop in pairwise(math.ceil(len(self.headings) * part / count) for part in range(count + 1)):
            lines = [replace(line, cells=line.cells[start:stop]) for line in self.lines]
            kept = [line for line in lines if any(cell.text for cell in line.cells)]
            parts.append(Section(self.title, self.headings[start:stop], kept))
        return parts


@dataclass(frozen=True)
class Summary:
    table: Table
    source: str
    sections: list[Section]
    notes: list[str]
    failures: list[str]


def summarise(table: Table) -> Summary:
    _check(table)
    subsets: dict[str, list[Column]] = {}
    for column in table.columns:
        subsets.setdefault(column.metric.partition("/")[2], []).append(column)
    whole = "All cases" if len(subsets) > 1 else ""
    sections = [_section(table, f"Subset: {name}" if name else whole, columns) for name, columns in subsets.items()]
    estimates = [cell.estimate for part in sections for line in part.lines for cell in line.cells if cell.estimate]
    notes = wording.notes(table, estimates) + table.notes
    return Summary(table, f"Measured on: {table.scale}", sections, notes, wording.failures(table) + table.problems)


def finished(table: Table, row: str) -> list[Run]:
    return [run for run in table.runs if run.row == row and run.error is None]


def absence(table: Table, row: str) -> str:
    """Why a row has no finished run."""
    return "failed" if any(run.row == row for run in table.runs) else "not run"


def _check(table: Table) -> None:
    """Each of these mistakes would silently drop a run or count it twice."""
    names = Counter(row.name for row in table.rows)
    for name, times in names.items():
        if times > 1:
            raise InputError(f"table {table.name}: {times} rows are named {name!r}")
    for row in table.rows:
        if row.compare is not None and row.compare not in names:
            raise InputError(f"table {table.name}: row {row.name!r} is compared with {row.compare!r}, which is no row")
    for (name, seed), times in Counter((run.row, run.seed) for run in table.runs).items():
        if name not in names:
            raise InputError(f"table {table.name}: a run belongs to {name!r}, which is no row")
        if times > 1:
            raise InputError(f"table {table.name}: row {name!r} has {times} runs at seed {seed}")


def _section(table: Table, title: str, columns: list[Column]) -> Section:
    runs = {row.name: finished(table, row.name) for row in table.rows}
    estimate = statistics.resampled_estimate if table.bootstrap else statistics.estimate
    difference = statistics.resampled_difference if table.bootstrap else statistics.difference
    means = {(name, column): estimate(done, column.metric) for name, done in runs.items() if done for column in columns}
    changes = {
        (row.name, column): difference(runs[row.name], runs[row.compare], column.metric)
        for row in table.rows
        if row.compare is not None
        for column in columns
    }
    places = {
        column: wording.decimals(m.mean for (_, of), m in means.items() if of == column and isinstance(m, Estimate))
        for column in columns
    }

    # What the figures rest on is said once, in the title, if it is the same for all, and otherwise in every cell.
    estimates = [result for result in [*means.values(), *changes.values()] if isinstance(result, Estimate)]
    with_interval = [result for result in estimates if result.margin is not None] or estimates
    bases = {wording.basis(result) for result in with_interval}
    uneven = len(bases) > 1 or len({frozenset(run.seed for run in done) for done in runs.values()}) > 1
    if bases and not uneven:
        title = f"{title or 'All cases'} ({bases.pop()})"

    def measured(row: Row, column: Column) -> Cell:
        mean = means.get((row.name, column))
        if mean is None:
            return Cell(absence(table, row.name), problem=True)
        if isinstance(mean, Gap):
            return wording.gap_cell(mean)
        cell = wording.estimate_cell(mean, places[column], show_basis=uneven)
        return replace(cell, remarks=cell.remarks + runs[row.name][0].remarks.get(column.metric, ()))

    def compared(row: Row, column: Column) -> Cell:
        change = changes[row.name, column]
        if change is None:
            return Cell("no shared seed", problem=True)
        if isinstance(change, Gap):
            return wording.gap_cell(change)
        verdict = statistics.verdict(change, column.higher_is_better)
        return wording.estimate_cell(change, places[column], show_basis=uneven, signed=True, verdict=verdict)

    def quoted(row: Row, column: Column) -> Cell:
        peers = [peer.quoted[column.metric] for peer in table.rows if column.metric in peer.quoted]
        return wording.quoted_cell(column, row.quoted.get(column.metric), peers)

    lines = []
    for row in table.rows:
        lines.append(Line("measured", row.name, row.name, [measured(row, column) for column in columns]))
        if row.compare is not None and runs[row.name]:
            lines.append(Line("difference", row.name, f"Δ vs {row.compare}", [compared(row, c) for c in columns]))
        if any(column.metric in row.quoted for column in columns):
            lines.append(Line("quoted", row.name, wording.QUOTED, [quoted(row, column) for column in columns]))
    return Section(title, [wording.heading(column) for column in columns], lines)
