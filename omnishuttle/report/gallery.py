"""Chooses and embeds the videos that the page shows side by side."""

import base64
from collections import Counter
from dataclasses import dataclass

from omnishuttle.report.records import Run, Table
from omnishuttle.report.summary import absence, finished


@dataclass(frozen=True)
class Tile:
    row: str
    remark: str  # the seed, or why there is no video
    uri: str | None = None


def gallery(table: Table) -> dict[str, list[Tile]]:
    """For each test case, a tile per row, at the seed that most rows have, so that only the row differs."""
    runs = [run for run in table.runs if run.error is None]
    cases = {}
    for case in dict.fromkeys(case for run in runs for case in run.videos):
        filmed = [run for run in runs if case in run.videos]
        rows_at = Counter(run.seed for run in filmed)
        filmed.sort(key=lambda run: (-rows_at[run.seed], run.seed))
        cases[case] = [_tile(table, row.name, case, filmed) for row in table.rows]
    return cases


def _tile(table: Table, row: str, case: str, filmed: list[Run]) -> Tile:
    run = next((run for run in filmed if run.row == row), None)
    if run is None:
        return Tile(row, "no video" if finished(table, row) else absence(table, row))
    try:
        video = run.videos[case].read_bytes()
    except OSError as error:  # a lost preview should not cost the scores
        return Tile(row, f"cannot read {run.videos[case].name}: {error.strerror}")
    remark = "" if table.bootstrap else f"seed {run.seed}"
    return Tile(row, remark, f"data:video/mp4;base64,{base64.b64encode(video).decode()}")
