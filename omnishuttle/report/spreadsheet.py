"""Scores as CSV, unrounded, for analysis elsewhere."""

import csv
import io
from collections.abc import Iterable, Sequence

from omnishuttle.report import escaping
from omnishuttle.report.records import Table


def render_csv(tables: list[Table]) -> str:
    rows = []
    for table in tables:
        for run in table.runs:
            scores = {name: float(value) for name, value in run.scores.items()} if run.error is None else {"failed": 1}
            rows += [(table.name, run.row, run.seed, metric, value) for metric, value in scores.items()]
    return as_csv(("table", "row", "seed", "metric", "value"), rows)


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *map(as_cells, rows)])
    return text.getvalue()


def as_cells(row: Sequence[object]) -> list[object]:
    return [escaping.spreadsheet(escaping.printable(cell)) if isinstance(cell, str) else cell for cell in row]
