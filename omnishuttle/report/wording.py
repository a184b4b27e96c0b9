"""What cells and notes say. Every format prints these words, so that no two can disagree."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from omnishuttle.report.records import Column, Table
from omnishuttle.report.statistics import CONFIDENCE, Estimate, Gap, Verdict

INTERVAL = f"{CONFIDENCE:.0%} interval"
QUOTED = "quoted, another scale"


@dataclass(frozen=True)
class Cell:
    """A figure, or the reason for having none, and the remarks that follow it."""

    text: str = ""
    remarks: tuple[str, ...] = ()
    estimate: Estimate | None = None
    verdict: Verdict | None = None
    problem: bool = False

    @property
    def remark(self) -> str:
        return ", ".join(filter(None, [self.verdict, *self.remarks]))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def heading(column: Column) -> str:
    return f"{column.metric.partition('/')[0]} {'↑' if column.higher_is_better else '↓'}"


def basis(estimate: Estimate) -> str:
    return ", ".join(count(n, noun) for n, noun in ((estimate.seeds, "seed"), (estimate.cases, "case")) if n)


def decimals(means: Iterable[float]) -> int:
    """One precision for a column: four significant digits of its largest mean, or three below 1."""
    largest = max(map(abs, means), default=0.0) or 1.0
    return max(0, (3 if largest >= 1 else 2) - math.floor(math.log10(largest)))


def estimate_cell(
    estimate: Estimate, places: int, *, show_basis: bool, signed: bool = False, verdict: Verdict | None = None
) -> Cell:
    if verdict in ("better", "worse"):  # "+0.000 better" would look like a mistake
        places = max(places, -math.floor(math.log10(abs(estimate.mean))))
    text = f"{estimate.mean:{'+' if signed else ''}z.{places}f}"
    remarks = [basis(estimate)] if show_basis else []
    if estimate.bounds:
        text += f" [{estimate.bounds[0]:z.{places}f}, {estimate.bounds[1]:z.{places}f}]"
    elif estimate.margin is None:
        remarks.append("no interval")
    else:
        text += f" ± {estimate.margin:.{places}f}"
    if estimate.invalid_cases:
        remarks.append(f"{count(estimate.invalid_cases, 'case value')} NaN or infinite")
    return Cell(text, tuple(remarks), estimate, verdict)


def gap_cell(gap: Gap) -> Cell:
    remarks = (f"in {gap.affected} of {gap.seeds} seeds",) if gap.seeds > 1 else ()
    return Cell(gap.cause, remarks, problem=True)


def quoted_cell(column: Column, figure: float | None, peers: Iterable[float]) -> Cell:
    """The paper's metric leads, so that the figure cannot be taken for one of the column's own."""
    if figure is None:
        return Cell()
    # A float forgets the paper's trailing zeros; the column's other figures restore them.
    places = max(len(f"{Decimal(f'{peer:.10g}'):f}".partition(".")[2]) for peer in peers)
    return Cell(f"{column.paper_metric or 'paper'}: {figure:.{places}f}")


def failures(table: Table) -> list[str]:
    seeds: dict[tuple[str, str], list[str]] = {}
    for run in table.runs:
        if run.error is not None:
            seeds.setdefault((run.row, run.error), []).append(str(run.seed))
    return [
        f"Failed: {row} ({'seed' if len(failed) == 1 else 'seeds'} {', '.join(failed)}): {error or 'no message'}"
        for (row, error), failed in seeds.items()
    ]


def notes(table: Table, estimates: list[Estimate]) -> list[str]:
    """Explain what this table holds, and nothing that it does not."""
    several = any(estimate.seeds > 1 for estimate in estimates)
    compared = any(row.compare is not None for row in table.rows)
    said = []
    if several:
        said.append(f"Mean ± {INTERVAL} over seeds (Student t).")
    if several and compared:
        said.append(
            "Δ is the difference from the named row, paired by seed on the seeds that both finished. "
            "It is better or worse if its interval excludes zero, and otherwise unresolved."
        )
    if any(estimate.seeds == 1 for estimate in estimates):
        said.append(
            f"With one seed, ± is a {INTERVAL} over test cases only (Student t), and leaves out the variation "
            "between seeds." + (" Δ is then paired by test case, and gets no verdict." if compared else "")
        )
    if table.bootstrap:
        said.append(
            f"Mean [{INTERVAL}] over test cases (percentile bootstrap). With few cases it is too narrow, and it leaves "
            "out the variation between seeds." + " Δ is the difference from the named row, paired by case." * compared
        )
    if any(any(run.remarks.values()) for run in table.runs):
        said.append(
            "A failed case, a subject that is missed in a frame, and what a video does not show all take the metric's "
            "worst value." + " A failed case leaves Δ incomplete." * compared
        )
    if any(column.metric in row.quoted for row in table.rows for column in table.columns):
        said.append(
            f"Quoted figures are from {table.paper or 'the paper'}, in its own metrics and at another scale. "
            "They were not measured here, and cannot be compared with the measured values."
        )
    return said
