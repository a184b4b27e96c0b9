"""`omnishuttle train`: run recipes, and put each one's model, scores and videos in its folder."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from components.errors import InputError
from components.files import atomic_path, check_folder, write_text
from omnishuttle.catalogue import Catalogue
from omnishuttle.models.folder import check_replaceable, save_model
from omnishuttle.saying import say
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.job import WEIGHTS
from omnishuttle.stages.outcome import Outcome, headline, write_board
from omnishuttle.stages.recipe import plan
from omnishuttle.stages.sweep import Entry, Sweep

RECORD = "run.json"
PRODUCTS = ("model", "videos", "metrics.json", "tensorboard")


def train(
    runs: Sequence[tuple[str, Sequence[str]]],
    catalogue: Catalogue,
    console: Console,
    slurm: dict[str, Any] | None = None,
) -> bool:
    """Each run is a sub-folder of `out` (or "") and its overrides. Gives whether all succeeded."""
    dry_run = any(catalogue.compose("train", overrides, only=("dry_run",))[0]["dry_run"] for _, overrides in runs)
    ingredients, entries = Ingredients(catalogue, download=not dry_run), []
    for folder, overrides in runs:
        recipe = plan(overrides, ingredients)
        entries.append(Entry(recipe, Path(str(recipe.config["out"])).expanduser() / folder / "tensorboard"))
        check_out(entries[-1])
    sweep = Sweep(entries, catalogue, console, slurm)
    sweep.print_plan()
    if dry_run:
        sweep.print_estimates()
        return True
    for entry in entries:
        claim(entry)
    errors = sweep.run()
    outcomes = [Outcome.of(entry, errors) for entry in entries]
    for entry, outcome in zip(entries, outcomes, strict=True):
        if outcome.error is None:
            write_board(entry, outcome, {}, headline(outcomes))
            deliver(entry, outcome)
            print_scores(entry, outcome, console)
    return not errors


def read_record(out: Path) -> dict | None:
    try:
        record = json.loads((out / RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("version") == 1 and "results" in record else None


def check_out(entry: Entry) -> None:
    """An earlier run's results are replaced only while the store still holds them, so that nothing is lost."""
    out = entry.board.parent
    check_folder(out, "out")
    check_replaceable(out / "model")
    record, present = read_record(out), [name for name in (*PRODUCTS, RECORD) if (out / name).exists()]
    if record is None:
        if present:
            raise InputError(f"{out / present[0]}: exists, and train did not write it; choose another out=")
        return
    ours = {stage.key for stage in entry.recipe.stages}
    if any(Path(result).parent.name not in ours and not Path(result).is_dir() for result in record["results"]):
        raise InputError(f"{out}: holds the only copy of another run's model; move it, or choose another out=")


def write_record(out: Path, record: dict) -> None:
    write_text(out / RECORD, json.dumps({"version": 1, **record}, indent=1))


def claim(entry: Entry) -> None:
    """Mark the folder as a run's before its TensorBoard events appear there."""
    if read_record(entry.board.parent) is None:
        write_record(entry.board.parent, {"results": []})


def deliver(entry: Entry, outcome: Outcome) -> None:
    recipe, out = entry.recipe, entry.board.parent
    results = [entry.store[stage].result for stage in recipe.generator]
    if results:
        save_model(out / "model", recipe.spec, [result / WEIGHTS for result in results])
    else:
        shutil.rmtree(out / "model", ignore_errors=True)
    for name in (read_record(out) or {}).get("videos", []):
        (out / "videos" / Path(name).name).unlink(missing_ok=True)
    for video in outcome.videos.values():
        with atomic_path(out / "videos" / video.name) as draft:
            shutil.copyfile(video, draft)
    write_text(out / "metrics.json", json.dumps(outcome.scores, indent=1) + "\n")
    record = {
        "results": list(map(str, results)),
        "videos": [video.name for video in outcome.videos.values()],
        "stages": [stage.key for stage in recipe.stages],
        "choices": {group: name for group, name in recipe.choices.items() if not group.startswith("hydra/")},
        "config": recipe.config,
    }
    write_record(out, record)


def print_scores(entry: Entry, outcome: Outcome, console: Console) -> None:
    table = Table("metric", "value", title=escape(entry.recipe.scale), title_justify="left", box=None, min_width=60)
    for name in headline([outcome]):
        table.add_row(escape(name), f"{outcome.scores[name]:.3f}")
    console.print(table)
    say(console, f"Results are in {entry.board.parent}")
