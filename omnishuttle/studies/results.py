"""The tally, in a terminal and as files."""

import json
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from components.errors import InputError
from components.files import write_text
from omnishuttle.report.escaping import markdown, one_line
from omnishuttle.report.spreadsheet import as_csv
from omnishuttle.saying import say
from omnishuttle.studies.answers import read_answers
from omnishuttle.studies.key import KEY, Key, read_key
from omnishuttle.studies.settings import Returns
from omnishuttle.studies.tally import Score, preference_pairs, scores

PAIRS = "pairs.jsonl"
CAPTIONS = {
    "score": "Mean score, from {methods} for the best to 1 for the worst",
    "best": "Share of answers that put it first",
}
NOTE = "In brackets: 95% bootstrap intervals over people and scenes, where there are at least two of each."
DEFAULT_CRITERION = "subject"


def write_results(returns: Returns, console: Console) -> None:
    out, key, criterion = returns.out, read_key(returns.out), returns.pairs_from
    if criterion not in (None, DEFAULT_CRITERION, *key.criteria):
        raise InputError(f"pairs_from={criterion}: the study's criteria are {', '.join(key.criteria)}")
    judgements = read_answers(returns.answers, key, [out / KEY])
    results = list(scores(judgements, key))
    tables = {
        CAPTIONS[m].format(methods=len(key.methods)): _cells(results, key, m) for m in {r.measure: 0 for r in results}
    }
    answers = [
        (j.person, key.questions[j.question].scene, j.criterion, method, place)
        for j in judgements
        for place, method in enumerate(j.order, 1)
    ]
    write_text(out / "tally.csv", as_csv(Score._fields, results))
    write_text(out / "answers.csv", as_csv(("person", "scene", "criterion", "method", "place"), answers))
    write_text(out / "tally.md", "".join(_markdown(caption, cells) for caption, cells in tables.items()) + f"{NOTE}\n")
    for caption, cells in tables.items():
        console.print(_grid(caption, cells), "")

    people, scenes = ({getattr(j, field) for j in judgements} for field in ("person", "question"))
    lines = [NOTE, f"People: {len(people)}. Scenes answered: {len(scenes)} of {len(key.questions)}. See {out}/tally.md"]
    if criterion in key.criteria:
        pairs = list(preference_pairs(judgements, key, criterion))
        write_text(out / PAIRS, "".join(json.dumps(pair) + "\n" for pair in pairs))
        lines.append(f"{out / PAIRS}: {len(pairs)} preference pairs, by {criterion}")
    elif criterion:
        lines.append(f"For preference pairs, give pairs_from= one of {', '.join(key.criteria)}.")
    say(console, *map(one_line, lines))


def _cells(results: Sequence[Score], key: Key, measure: str) -> list[list[str]]:
    """A heading, a row for each method, and the counts."""
    found = {(score.method, score.criterion): score for score in results if score.measure == measure}
    criteria = [name for name in key.criteria if (key.methods[0], name) in found]
    rows = [[method, *(_figure(found[method, name]) for name in criteria)] for method in key.methods]
    counts = [str(found[key.methods[0], name].answers) for name in criteria]
    return [["Method", *(key.criteria[name].title for name in criteria)], *rows, ["(answers)", *counts]]


def _figure(score: Score) -> str:
    style = ".2f" if score.measure == "score" else ".0%"
    bounds = "" if score.low is None else f" ({score.low:{style}} to {score.high:{style}})"
    return f"{score.value:{style}}{bounds}"


def _grid(caption: str, cells: list[list[str]]) -> Table:
    heading, *rows = ([Text(one_line(cell)) for cell in row] for row in cells)
    grid = Table(title=caption, title_justify="left", box=box.HORIZONTALS, show_edge=False, pad_edge=False)
    for cell in heading:
        grid.add_column(cell, overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def _markdown(caption: str, cells: list[list[str]]) -> str:
    heading, *rows = (f"| {' | '.join(map(markdown, row))} |" for row in cells)
    return "\n".join([f"{caption}:", "", heading, "|---" * len(cells[0]) + "|", *rows, "", ""])
