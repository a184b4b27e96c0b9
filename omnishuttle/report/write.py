"""Prints a report and writes its files."""

from pathlib import Path

from rich.console import Console

from components.files import write_text
from omnishuttle.report.documents import render_html, render_latex, render_markdown
from omnishuttle.report.records import Table
from omnishuttle.report.spreadsheet import render_csv
from omnishuttle.report.summary import summarise
from omnishuttle.report.terminal import print_summary


def write_report(tables: list[Table], out: Path, console: Console) -> None:
    """Write `results.csv`, `results.md`, `results.tex` and `report.html` in `out`, and print the tables.

    Everything is rendered before anything is replaced, so that an error leaves an earlier report whole.
    """
    summaries = [summarise(table) for table in tables]
    files = {
        "results.csv": render_csv(tables),
        "results.md": render_markdown(summaries),
        "results.tex": render_latex(summaries),
        "report.html": render_html(summaries),
    }
    for name, text in files.items():
        write_text(out / name, text)
    for summary in summaries:
        print_summary(summary, console)
