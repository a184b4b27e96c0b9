"""Means and differences with their intervals, as SVG. Quoted figures are never drawn: an axis implies one scale."""

import io
import textwrap
import warnings

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from omnishuttle.report.escaping import one_line
from omnishuttle.report.summary import Line, Section

_COLOURS = {"better": "#14733f", "worse": "#b42318", "unresolved": "#6b7280", None: "#2a5aa8"}
_TITLES = {"measured": "", "difference": "Δ "}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "omnishuttle",  # the same results give the same file
    "text.parse_math": False,
    "figure.constrained_layout.wspace": 0.07,
    "figure.constrained_layout.hspace": 0.08,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.edgecolor": "#c5cad3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.formatter.useoffset": False,
    "grid.color": "#eceef2",
    "xtick.color": "#5b6472",
    "ytick.left": False,
}


def plot(section: Section) -> str:
    """A panel per metric, with a second band of panels for differences. Empty if nothing was measured."""
    bands = [[line for line in section.lines if line.kind == kind] for kind in _TITLES]
    bands = [lines for lines in bands if any(cell.estimate for line in lines for cell in line.cells)]
    if not bands:
        return ""
    heights = [0.3 * len(lines) + 0.2 for lines in bands]
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        size = (2.4 + 2.3 * len(section.headings), sum(heights) + 0.55 * len(bands))
        figure = Figure(figsize=size, layout="constrained")
        grid = figure.subplots(len(bands), len(section.headings), sharey="row", squeeze=False, height_ratios=heights)
        for panels, lines in zip(grid, bands, strict=True):
            for index, panel in enumerate(panels):
                _draw(panel, lines, index)
                panel.set_title(_wrap(f"{_TITLES[lines[0].kind]}{section.headings[index]}", 28))
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + svg.getvalue().partition("<svg")[2]


def _draw(panel: Axes, lines: list[Line], index: int) -> None:
    cells = [line.cells[index] for line in lines]
    for y, cell in enumerate(cells):
        if cell.estimate is None:
            place = panel.get_yaxis_transform()
            panel.text(0.02, y, cell.text, transform=place, va="center", color=_COLOURS["worse"], style="italic")
            continue
        colour = _COLOURS[cell.verdict]
        face, mean = "white" if cell.estimate.seeds == 1 else colour, cell.estimate.mean
        arms = [[abs(bound - mean)] for bound in cell.estimate.bounds or ()] or cell.estimate.margin
        panel.errorbar(mean, y, xerr=arms, fmt="o", color=colour, mfc=face, capsize=3)
    panel.locator_params(axis="x", nbins=4)
    if not any(cell.estimate for cell in cells):
        panel.set_xticks([])
    elif lines[0].kind == "difference":
        panel.axvline(0, color="#5b6472", linewidth=0.8, linestyle="--", zorder=1)
    panel.margins(x=0.08)
    panel.set_yticks(range(len(lines)), [_wrap(line.row, 28) for line in lines])
    panel.set_ylim(len(lines) - 0.5, -0.5)


def _wrap(text: str, width: int) -> str:
    return textwrap.fill(one_line(text), width, max_lines=2, placeholder="…")
