"""A stage that works through numbered items: a task on each device of this machine, or a SLURM job array."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from rich.console import Console
from rich.progress import Progress

from components.files import atomic_path
from datamodules.shards import SET_ASIDE, Shards
from omnishuttle.catalogue import Catalogue
from omnishuttle.saying import say
from omnishuttle.stages.job import Array, Job
from omnishuttle.stages.local import LocalLauncher
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.scheduler import run_jobs
from omnishuttle.stages.slurm import SlurmLauncher
from omnishuttle.stages.stage import Stage, Store

__all__ = ["Array", "run_array", "run_share", "set_aside_note"]


def run_share(job: Job, ranks: Ranks, on_item: Callable[[], object]) -> None:
    """Do one task's items. The task that then finds all of them done writes the result.

    The journals stay, since a task that starts late reads them to find that it has nothing to do.
    """
    assert job.array is not None
    folder, shards = job.folder, Shards(job.folder.checkpoints, job.array.items)
    shards.run(job.array.begin(ranks.device), ranks.rank, ranks.count, on_item)
    with FileLock(folder.path / "gathering.lock"):
        if not folder.finished and shards.finished:
            job.write_record()
            with atomic_path(folder.result) as draft:
                shards.gather(draft)


def set_aside_note(file: Path) -> str | None:
    """One line about a file that lists what was set aside."""
    causes = file.read_text("utf-8").splitlines() if file.exists() else []
    return f"{len(causes):,} set aside and listed in {file}, as in {causes[0]}" if causes else None


def run_array(
    name: str,
    settings: dict[str, Any],
    array: Array,
    folder: Path,
    console: Console,
    slurm: dict[str, Any] | None = None,
    run: dict[str, Any] | None = None,
) -> Path | None:
    """Run or continue the work that `settings` name. Gives its result folder, or None once it has shown a failure."""
    run = {"accelerator": "auto", "devices": "auto", **(run or {}), "jobs": 1}
    job = Job(Stage(name, "array", settings), Store(folder.absolute()), Catalogue(), run, {}, {}, array=array)
    launcher = SlurmLauncher(slurm, run, console) if slurm else LocalLauncher(run)
    if isinstance(launcher, SlurmLauncher):
        launcher.check()
    if slurm or launcher.ranks.count > 1:
        if run_jobs([job], launcher, console):
            return None
    else:
        job.folder.path.mkdir(parents=True, exist_ok=True)
        with FileLock(job.folder.lock), Progress(console=console, transient=True) as progress:
            bar = progress.add_task(name, total=array.items, visible=console.is_terminal)
            if not job.folder.finished:
                run_share(job, launcher.ranks, lambda: progress.advance(bar))
    if note := set_aside_note(job.folder.result / SET_ASIDE):
        say(console, note)
    return job.folder.result
