"""Running a graph of stages in order, and showing how it goes."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Protocol

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from omnishuttle.stages.job import Job

QUIET_SECONDS = 60  # between progress lines where there is no terminal to draw bars on


class Running(Protocol):
    def ended(self) -> bool: ...


class Launcher(Protocol):
    slots: int
    pause: float  # seconds between looks at the running stages

    def prepare(self, jobs: Sequence[Job]) -> None: ...

    def start(self, job: Job) -> Running: ...

    def stop(self) -> None: ...


def longest_first(jobs: Sequence[Job]) -> list[Job]:
    """By the training steps that wait on each, so that the last stages end together."""

    @cache
    def ahead(key: str) -> int:
        children = [job.stage for job in jobs if key in (parent.key for parent in job.awaited)]
        return max((child.steps + ahead(child.key) for child in children), default=0)

    return sorted(jobs, key=lambda job: -job.stage.steps - ahead(job.stage.key))


class Display:
    def __init__(self, console: Console, total: int) -> None:
        columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        self.progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self.console, self.spoke = console, time.monotonic()
        self.overall = self.progress.add_task("stages", total=total)
        self.bars: dict[str, tuple[TaskID, float]] = {}

    def start(self, job: Job) -> None:
        self.bars[job.stage.key] = self.progress.add_task(escape(job.stage.key), total=None), time.monotonic()

    def update(self, jobs: Sequence[Job]) -> None:
        speak = not self.console.is_terminal and time.monotonic() - self.spoke > QUIET_SECONDS
        for job in jobs:
            with suppress(OSError, ValueError):
                state = json.loads(job.folder.progress.read_bytes())
                text = escape(f"{job.stage.key} {state['note']}")
                self.progress.update(
                    self.bars[job.stage.key][0], completed=state["done"], total=state["total"], description=text
                )
                if speak:
                    self.console.print(f"  {text} {state['done']}/{state['total']}", highlight=False)
                    self.spoke = time.monotonic()

    def end(self, job: Job, error: str | None) -> None:
        self.progress.advance(self.overall)
        if job.stage.key in self.bars:
            bar, started = self.bars.pop(job.stage.key)
            self.progress.remove_task(bar)
            line = (
                f"[red]failed[/] {escape(error)}"
                if error
                else f"[green]done[/] {escape(job.stage.key)} in {time.monotonic() - started:.0f} s"
            )
            self.console.print(line, highlight=False, soft_wrap=True)


def failure_of(job: Job) -> str | None:
    folder = job.folder
    if folder.finished:
        return None
    cause = folder.error.read_text("utf-8") if folder.error.exists() else "it ended without a result"
    return f"{job.stage.key}: {cause} (see {folder.log})"


def run_jobs(jobs: Sequence[Job], launcher: Launcher, console: Console) -> dict[str, str]:
    """Run what is unfinished. Gives the error of each stage that failed, or that follows one that did."""
    waiting = longest_first([job for job in jobs if not job.folder.finished])
    launcher.prepare(jobs)
    running: list[tuple[Job, Running]] = []
    errors: dict[str, str] = {}
    display = Display(console, len(waiting))
    try:
        with display.progress:
            while waiting or running:
                for job, run in list(running):
                    if run.ended():
                        running.remove((job, run))
                        if error := failure_of(job):
                            errors[job.stage.key] = error
                        display.end(job, error)
                for job in list(waiting):
                    parents, busy = job.awaited, {other.stage.key for other, _ in running}
                    if inherited := [errors[parent.key] for parent in parents if parent.key in errors]:
                        errors[job.stage.key] = inherited[0]
                        display.end(job, inherited[0])
                    elif len(running) < launcher.slots and all(
                        job.store[p].finished and p.key not in busy for p in parents
                    ):
                        running.append((job, launcher.start(job)))
                        display.start(job)
                    else:
                        continue
                    waiting.remove(job)
                display.update([job for job, _ in running])
                time.sleep(launcher.pause)
    finally:
        launcher.stop()
    return errors
