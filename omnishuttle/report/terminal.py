"""The tables in a terminal. Strings go in as `Text`, which Rich never reads as markup."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from omnishuttle.report.escaping import one_line
from omnishuttle.report.summary import Section, Summary
from omnishuttle.report.wording import Cell

_GUTTER = 3  # a cell's padding and the divider
_WIDEST_FIGURE = 24  # longer headings and names of metrics wrap
_LINE_STYLES = {"measured": "bold", "difference": "", "quoted": "dim italic"}
_VERDICT_STYLES = {"better": "green", "worse": "red", "unresolved": "yellow", None: "dim"}


def print_summary(summary: Summary, console: Console) -> None:
    console.print()
    console.print(_text(summary.table.title, "bold underline"))
    console.print(_text(summary.source))
    for section in summary.sections:
        longest = max((cell_len(one_line(line.label)) + 2 for line in section.lines), default=0)
        labels = max(len("Row"), min(longest, console.width * 3 // 10))
        texts = [*section.headings, *(cell.text for line in section.lines for cell in line.cells)]
        figures = min(max(map(cell_len, texts)), _WIDEST_FIGURE)
        for part in section.split(max(1, (console.width - labels - 1) // (figures + _GUTTER))):
            console.print()
            if part.title:
                console.print(_text(part.title, "italic"))
            console.print(_grid(part, labels, console.width))
    console.print()
    for failure in summary.failures:
        console.print(_text(failure, "red"))
    for note in summary.notes:
        console.print(_text(note, "dim"))


def _grid(section: Section, labels: int, width: int) -> Table:
    grid = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False)
    grid.add_column("Row", width=labels, overflow="fold")
    share = max(1, (width - labels - 1) // len(section.headings) - _GUTTER)
    for heading in section.headings:
        grid.add_column(_text(heading), max_width=share, overflow="fold")
    for line in section.lines:
        label = Padding(_text(line.label), (0, 0, 0, 0 if line.kind == "measured" else 2))
        grid.add_row(label, *(_cell(cell, share) for cell in line.cells), style=_LINE_STYLES[line.kind])
    return grid


def _cell(cell: Cell, width: int) -> Text:
    text = _text(cell.text, "red" if cell.problem else "")
    if cell.remark:
        remark = cell.remark if len(cell.remark) <= width else cell.remark.replace(", ", ",\n")
        text.append(" " if len(text) + len(remark) < width else "\n")
        text.append(remark, f"not bold {_VERDICT_STYLES[cell.verdict]}")
    return text


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)
