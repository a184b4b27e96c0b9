"""Several recipes run as one graph, in which a stage that they share runs once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from callbacks.checkpoints import last_step
from components.errors import InputError
from components.files import check_folder
from components.geometry import Geometry
from datamodules.index.manifest import set_aside_list
from datamodules.loading import Batching
from datamodules.reading import located
from datamodules.shards import SET_ASIDE
from omnishuttle.catalogue import Catalogue
from omnishuttle.saying import say
from omnishuttle.stages.arrays import set_aside_note
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.caching import with_cache
from omnishuttle.stages.changes import abandoned, remember
from omnishuttle.stages.estimates import print_estimates
from omnishuttle.stages.footprint import Footprint, cache_bytes, footprint
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.job import Job
from omnishuttle.stages.local import LocalLauncher
from omnishuttle.stages.recipe import Recipe
from omnishuttle.stages.scheduler import run_jobs
from omnishuttle.stages.slurm import SlurmLauncher
from omnishuttle.stages.stage import Store


@dataclass(frozen=True)
class Entry:
    """A recipe, and the TensorBoard run that shows it."""

    recipe: Recipe
    board: Path

    @property
    def store(self) -> Store:
        return Store.of(self.recipe.config)


class Sweep:
    def __init__(
        self, entries: Sequence[Entry], catalogue: Catalogue, console: Console, slurm: dict[str, Any] | None = None
    ) -> None:
        """`slurm` is the launcher's settings, or None to run on this machine."""
        config, self.entries, self.catalogue, self.console = entries[0].recipe.config, entries, catalogue, console
        self.launcher = SlurmLauncher(slurm, config["run"], console) if slurm else LocalLauncher(config["run"])
        if isinstance(self.launcher, SlurmLauncher) and not config["dry_run"]:
            self.launcher.check()
        self.users: Counter[str] = Counter()
        self.jobs: dict[str, Job] = {}
        if len({entry.store for entry in entries}) > 1:
            raise InputError("store: the runs of one sweep must share it")
        check_folder(entries[0].store.path, "store")
        for entry in entries:
            recipe, run = entry.recipe, entry.recipe.config["run"]
            for stage in recipe.stages:
                if stage.key not in self.jobs:
                    for job in with_cache(Job(stage, entry.store, catalogue, run, recipe.strategy, recipe.validation)):
                        self.jobs.setdefault(job.stage.key, job)
                job = self.jobs[stage.key]
                job.boards.append(entry.board.absolute())
                if stage.steps and not job.folder.finished:
                    with located(f"stage {stage.name}"):
                        Batching(stage.settings["batch"], self.launcher.ranks.count, run["micro_batch"])
            own = [self.jobs[stage.key] for stage in recipe.stages]
            self.users.update({stage.key for job in own for stage in (job.stage, job.cache) if stage})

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
        notes = (note for entry in self.entries for note in abandoned(entry.store, entry.board, entry.recipe.stages))
        self.say(*notes, *(set_aside_note(set_aside_list(index)) for index in self.indexes()))

    def indexes(self) -> list[Path]:
        entries = [entry.recipe.validation["test"] for entry in self.entries]
        entries += [entry for job in self.jobs.values() for entry in job.settings.get("data", {}).values()]
        return [Path(index) for index in dict.fromkeys(entry.get("index") for entry in entries) if index]

    def say(self, *notes: str | None) -> None:
        say(self.console, *filter(None, dict.fromkeys(notes)))

    def footprints(self) -> list[tuple[Job, Footprint]]:
        training = [job for job in self.jobs.values() if job.stage.steps and not job.folder.finished]
        return [(job, footprint(job, self.launcher.ranks, self.geometry(job))) for job in training]

    def geometry(self, job: Job) -> Geometry:
        return Ingredients(self.catalogue, download=False).geometry(Assembly(job.settings, self.catalogue).model)

    def print_estimates(self) -> None:
        if sizes := self.footprints():
            print_estimates(sizes, self.launcher.ranks, self.console)
        for key, job in self.jobs.items():
            if job.array and not job.folder.finished:
                size = cache_bytes(job, self.geometry(job)) / 2**30
                self.say(f"{key} adds up to {size:,.1f} GB of latents to {job.store.cache}.")

    def run(self) -> dict[str, str]:
        for entry in self.entries:
            remember(entry.store, entry.board, entry.recipe.stages)
        errors = run_jobs(list(self.jobs.values()), self.launcher, self.console)
        self.say(*(set_aside_note(job.folder.result / SET_ASIDE) for job in self.jobs.values() if job.array))
        return errors
