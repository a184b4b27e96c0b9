"""Running stages as SLURM jobs. All are submitted at once, so the sweep needs this process only to be watched."""

import hashlib
import os
import pickle
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from filelock import FileLock
from rich.console import Console
from submitit import SlurmExecutor
from submitit.core.utils import FailedJobError, JobPaths
from submitit.helpers import clean_env

from components.errors import InputError
from omnishuttle.saying import say
from omnishuttle.stages.allocation import Allocation
from omnishuttle.stages.job import Job
from omnishuttle.stages.slurm_task import Task
from omnishuttle.stages.squeue import ENDINGS, Queued, own_jobs, slurm

QUEUE_SECONDS = 5  # between questions to the controller
SETTLE_SECONDS = 90  # for an ending job to end, or its result to show through a network file system's cache


def tag(job: Job) -> str:
    """How a job's name starts. The queue itself is the record of what was submitted, so no kill can lose that."""
    return f"{job.stage.key}.{hashlib.sha256(bytes(job.store.path.resolve())).hexdigest()[:8]}."


@contextmanager
def outside_any_job() -> Iterator[None]:
    """A command that itself runs in a job must not hand that job's size and CPU binding on."""
    wanted = {k: v for k, v in os.environ.items() if k.startswith(("SLURM_CONF", "SLURM_CLUSTERS", "SBATCH_"))}
    with clean_env():
        os.environ.update(wanted)
        yield


@dataclass
class SlurmRun:
    job: Job
    id: str
    launcher: "SlurmLauncher"
    shown: str = ""
    left: float | None = None  # when it was first seen to have ended

    def ended(self) -> bool:
        tasks = [queued for queued in self.launcher.queue().values() if queued.submission == self.id]
        # Of an array, the task that says most: one that runs, or else one that waits, or else one that went wrong.
        queued = max(tasks, key=lambda q: (q.state == "RUNNING", q.live, q.state != "COMPLETED"), default=None)
        folder = self.job.folder
        if folder.finished:
            return True
        if queued and queued.live:
            self.show(queued)
            return False
        self.left = self.left or time.monotonic()
        if queued and queued.state == "COMPLETED" and time.monotonic() - self.left < SETTLE_SECONDS:
            return False
        if queued and queued.state not in ("FAILED", "COMPLETED"):
            folder.error.unlink(missing_ok=True)  # what a rank made of losing its peers is not the cause
        folder.fail(f"SLURM job {self.id} {ENDINGS[queued.state] if queued else 'left the queue without a result'}")
        return True

    def show(self, queued: Queued) -> None:
        state = queued.state.lower() + (f" ({queued.reason})" if queued.reason != "None" else "")
        if state != self.shown and queued.state != "COMPLETING" and queued.reason != "Dependency":
            say(self.launcher.console, f"job {self.id}, {self.job.stage.key}: {state}")
            self.shown = state


class SlurmLauncher:
    slots = sys.maxsize
    pause = 0.5

    def __init__(self, settings: dict[str, Any], run: dict[str, Any], console: Console) -> None:
        self.allocation, self.console = Allocation(settings), console
        self.ranks = self.allocation.ranks
        for key in ("accelerator", "devices"):
            if run[key] not in ("auto", getattr(self.ranks, key)):
                raise InputError(f"run.{key}={run[key]}: under SLURM this comes from hydra.launcher.gpus_per_node")
        self.ids: dict[str, str] = {}  # by stage key
        self.seen: dict[str, Queued] = {}
        self.asked, self.answering = 0.0, True

    def check(self) -> None:
        if missing := [name for name in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(name)]:
            raise InputError(f"hydra/launcher: this machine has no {missing[0]}; run this on a SLURM login node")

    def queue(self) -> dict[str, Queued]:
        """A controller that does not answer for a while has lost no job."""
        if time.monotonic() - self.asked >= QUEUE_SECONDS:
            try:
                self.seen, self.answering = own_jobs(), True
            except InputError as error:
                if self.answering:
                    say(self.console, f"{error}; still trying")
                self.answering = False
            self.asked = time.monotonic()
        return self.seen

    def prepare(self, jobs: Sequence[Job]) -> None:
        """Give every unfinished stage a job, unless it has one. Parents come before their children in `jobs`."""
        jobs[0].store.path.mkdir(parents=True, exist_ok=True)
        with FileLock(jobs[0].store.path / "submitting.lock"), outside_any_job():
            queue, new = self.settled_queue(jobs), set()
            for job in (job for job in jobs if not job.folder.finished):
                live = [queued for queued in queue if queued.live and queued.name.startswith(tag(job))]
                # Such a job can only fail: it waits on a parent's old job, or its command died while submitting it.
                doomed = any(parent.key in new for parent in job.awaited)
                unsound = {
                    queued.submission
                    for queued in live
                    if doomed or not JobPaths(job.folder.submissions, queued.id).submitted_pickle.exists()
                }
                sound = [queued.submission for queued in live if queued.submission not in unsound]
                for job_id in unsound:
                    slurm("scancel", job_id)
                if not sound:
                    new.add(job.stage.key)
                self.ids[job.stage.key] = sound[0] if sound else self.submit(job)
                say(
                    self.console,
                    f"{'found' if sound else 'submitted'} job {self.ids[job.stage.key]} for {job.stage.key}",
                )
            self.seen, self.asked = own_jobs(), time.monotonic()
        if self.ids:
            say(self.console, "The jobs go on if this command ends. Run it again to pick them up and collect results.")

    def settled_queue(self, jobs: Sequence[Job]) -> list[Queued]:
        """A job that is ending shows only afterwards whether it was cancelled or requeued."""
        tags, deadline = tuple(tag(job) for job in jobs if not job.folder.finished), time.monotonic() + SETTLE_SECONDS
        while True:
            queue = [queued for queued in own_jobs().values() if queued.name.startswith(tags)]
            if all(queued.state != "COMPLETING" for queued in queue) or time.monotonic() > deadline:
                return queue
            time.sleep(1)

    def submit(self, job: Job) -> str:
        allocation, folder, settings = self.allocation, job.folder, self.allocation.settings
        flags, request, log = allocation.flags, allocation.request(job.stage), str(folder.log).replace("%", "%%")
        waits = [f"afterok:{self.ids[p.key]}" for p in job.awaited if not job.store[p].finished]
        waits += [flags.pop("dependency")] if "dependency" in flags else []
        srun = ["--output", log, "--open-mode=append", "--kill-on-bad-exit=1", "--wait=0", "--distribution=block"]
        if "cpus_per_task" in request:  # some versions of srun do not take it from the job
            srun.append(f"--cpus-per-task={request['cpus_per_task']}")
        executor = SlurmExecutor(folder.submissions)
        executor.update_parameters(
            **request,
            job_name=tag(job) + settings["name"],
            dependency=",".join(waits) or None,
            stderr_to_stdout=True,
            array_parallelism=settings["array_parallelism"],
            srun_args=srun,
            additional_parameters={"requeue": True, "kill-on-invalid-dep": "yes", "output": log, **flags},
        )
        # SLURM's warning comes early, never late, and the rest of the delay is left for requeueing.
        patience = 0.9 * settings["signal_delay_s"] if job.stage.steps else 0
        tasks = [
            Task(folder, pickle.dumps((job, ranks)), patience, settings["max_num_timeout"], job.array is not None)
            for ranks in (allocation.tasks_of(job.array) if job.array else [allocation.ranks_of(job.stage)])
        ]
        folder.error.unlink(missing_ok=True)
        try:
            return executor.submit_array(tasks)[0].job_id.partition("_")[0]
        except FailedJobError as error:
            raise InputError(f"SLURM refused the job for {job.stage.key}: {' '.join(str(error).split())}") from error

    def start(self, job: Job) -> SlurmRun:
        return SlurmRun(job, self.ids.get(job.stage.key, ""), self)

    def stop(self) -> None:
        """The jobs go on without their watcher."""
