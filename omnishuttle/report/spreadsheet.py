"""Every score of every run as CSV, unrounded, for analysis elsewhere."""

import csv
import io

from omnishuttle.report import escaping
from omnishuttle.report.records import Table


def render_csv(tables: list[Table]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["table", "row", "seed", "metric", "value"])
    for table in tables:
        for run in table.runs:
            scores = {name: float(value) for name, value in run.scores.items()} if run.error is None else {"failed": 1}
            for metric, value in scores.items():
                writer.writerow([_field(table.name), _field(run.row), run.seed, _field(metric), value])
    return text.getvalue()


def _field(text: str) -> str:
    return escaping.spreadsheet(escaping.printable(text))
