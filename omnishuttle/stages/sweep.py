"""Several recipes run as one graph, in which a stage that they share runs once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from callbacks.checkpoints import last_step
from components.errors import InputError
from datamodules.loading import Batching
from datamodules.reading import located
from omnishuttle.catalogue import Catalogue
from omnishuttle.stages.job import Job
from omnishuttle.stages.local import LocalLauncher
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.recipe import Recipe
from omnishuttle.stages.scheduler import run_jobs
from omnishuttle.stages.stage import Store


@dataclass(frozen=True)
class Entry:
    """A recipe, and the TensorBoard run that shows it."""

    recipe: Recipe
    board: Path

    @property
    def store(self) -> Store:
        return Store(Path(str(self.recipe.config["store"])).expanduser().absolute())


def check_folder(path: Path, key: str) -> None:
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise InputError(f"{key}={path}: {existing} is a file, not a folder")


class Sweep:
    def __init__(self, entries: Sequence[Entry], catalogue: Catalogue, console: Console) -> None:
        self.console, self.launcher = console, LocalLauncher(entries[0].recipe.config["run"])
        self.users = Counter(stage.key for entry in entries for stage in entry.recipe.stages)
        self.jobs: dict[str, Job] = {}
        if len({entry.store for entry in entries}) > 1:
            raise InputError("store: the runs of one sweep must share it")
        check_folder(entries[0].store.path, "store")
        for entry in entries:
            recipe, run = entry.recipe, entry.recipe.config["run"]
            for stage in recipe.stages:
                job = Job(stage, entry.store, catalogue, run, recipe.strategy, recipe.validation)
                self.jobs.setdefault(stage.key, job).boards.append(entry.board.absolute())
                if stage.steps:
                    with located(f"stage {stage.name}"):
                        Batching(stage.settings["batch"], Ranks.asked_for(run).count, run["micro_batch"])

    def print_plan(self) -> None:
        table = Table("stage", "steps", "used by", "state", title="Plan", title_justify="left", box=None)
        for key, job in self.jobs.items():
            step = last_step(job.folder.checkpoints)
            state = "done" if job.folder.finished else f"resume at step {step}" if step else "to run"
            table.add_row(
                escape(key), str(job.stage.steps or ""), f"{self.users[key]} run{'s' * (self.users[key] > 1)}", state
            )
        done = sum(job.folder.finished for job in self.jobs.values())
        shared = sum(count > 1 for count in self.users.values())
        self.console.print(table, f"{len(self.jobs) - done} stages to run, {done} already done; {shared} are shared.")

    def run(self) -> dict[str, str]:
        return run_jobs(list(self.jobs.values()), self.launcher, self.console)
