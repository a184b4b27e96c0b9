"""What a report is made from."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Column:
    """A metric that a table shows. `metric` may name a subset of the test cases, as in `identity/multi`."""

    metric: str
    higher_is_better: bool = True
    paper_metric: str | None = None  # the paper's column that this one stands in for, such as "R-DINO"


@dataclass(frozen=True)
class Row:
    name: str
    overrides: list[str] = field(default_factory=list)
    compare: str | None = None  # the row that this one is compared with
    quoted: dict[str, float] = field(default_factory=dict)  # the paper's figures, by `Column.metric`


@dataclass(frozen=True)
class Run:
    """One row at one seed. A failed run has an `error` and no scores."""

    row: str
    seed: int
    scores: dict[str, float] = field(default_factory=dict)  # every metric, shown or not
    # metric -> test case id -> value, for the metrics that are means over cases (time per step is not)
    cases: dict[str, dict[str, float]] = field(default_factory=dict)
    videos: dict[str, Path] = field(default_factory=dict)  # test case id -> H.264 file, for a few cases
    error: str | None = None
    remarks: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by metric, for its cell in a bootstrap table
    incomplete: set[str] = field(default_factory=set)  # metrics with cases that failed, which get no difference


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    scale: str  # what the measured figures come from, such as "built-in world, tiny backbone"
    paper: str | None  # where quoted figures come from, such as "DomainShuttle, Table 2 (Wan2.2-A14B)"
    columns: list[Column]
    rows: list[Row]
    runs: list[Run]
    bootstrap: bool = False  # a row is one set of videos, with no seed, and intervals resample its cases
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
