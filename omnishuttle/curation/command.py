"""List the source, share it among tasks, and gather what they made."""

import hashlib
import json
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from rich.console import Console

from components.files import write_text
from components.perception import Model, Perception
from datamodules.curation.holding_out import TRAINING
from datamodules.curation.pipeline import VERSION
from datamodules.fingerprints import content_hash
from datamodules.importers.paths import IMAGES, VIDEOS, having, walk
from omnishuttle.curation.gathering import gather
from omnishuttle.curation.page import print_summary, write_page
from omnishuttle.curation.settings import SUMMARY, WORK, Settings
from omnishuttle.curation.work import Worker, build_pipeline, entries
from omnishuttle.own_code import own_code
from omnishuttle.saying import say
from omnishuttle.stages.arrays import Array, run_array

WATCHED = {*VIDEOS, *IMAGES, ".csv", ".json", ".jsonl", ".parquet", ".txt"}


def run(settings: Settings, console: Console, slurm: dict[str, Any] | None) -> bool:
    """A run after a finished one is a new round. It looks at every entry again, and works on the new, the changed
    and the failed."""
    perception, out = Perception({}), settings.out
    key = build_pipeline(settings, perception).key
    ids, count = write_ids(settings)
    for name, why in settings.skipped.items():
        say(console, f"{name}: does not run ({why})")
    last = json.loads((out / SUMMARY).read_bytes()) if (out / SUMMARY).exists() else {"round": 0}
    identity = {"pipeline": [VERSION, key], "ids": ids.stem, "files": stamp(settings), "round": last["round"] + 1}
    identity["code"] = own_code(settings.running)
    array = Array(count, partial(Worker, settings, ids))
    result = run_array("curate", identity, array, out / WORK, console, slurm, settings.run)
    if result is None:
        return False
    models = [model.describe() for model in perception.built.values() if isinstance(model, Model)]
    with FileLock(out / WORK / "gathering.lock"):
        tally = gather(settings, result)
        write_page(settings, tally, models)
        summary = {
            "version": VERSION,
            "round": identity["round"],
            "work": result.parent.name,
            **tally.summary(),
            "not_run": settings.skipped,
            "models": models,
            "settings": settings.model_dump(mode="json"),
        }
        write_text(out / SUMMARY, json.dumps(summary, indent=1))
        for folder in (out / WORK).glob("curate-*"):
            if folder.name == last.get("work"):
                shutil.rmtree(folder)
    print_summary(settings, tally, console)
    tally.check_most_work()
    return bool(tally.kept[TRAINING])


def write_ids(settings: Settings) -> tuple[Path, int]:
    """The file that numbers the entries, named by its content, and how many they are."""
    listing, folder = entries(settings), settings.out / WORK
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        draft = Path(scratch, "ids")
        with draft.open("wb") as file:
            count = sum(bool(file.write(f"{entry.id}\n".encode())) for entry in listing)
        return draft.replace(folder / f"{content_hash(draft)}.ids"), count


def stamp(settings: Settings) -> str:
    """Differs if a caption, a table or a video of the source was changed while a run was stopped."""
    source, digest = settings.source, hashlib.sha256()
    for files in walk(source, settings.out.resolve()) if source.is_dir() else [[source]]:
        for file in having(WATCHED, files) if source.is_dir() else files:
            with suppress(OSError):  # a broken link is set aside later
                status = file.stat()
                digest.update(ascii((str(file), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
