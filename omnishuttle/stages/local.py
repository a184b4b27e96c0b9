"""Running stages on this machine, each in processes of its own, so that one's crash takes no other with it."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.process import BaseProcess
from typing import Any

import torch
from filelock import BaseFileLock, FileLock, Timeout

from components.errors import InputError
from omnishuttle.stages.job import Job
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.signals import Notice, shield_children

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["omnishuttle.stages.worker", "torch._dynamo"])
SAVING_SECONDS = 300  # that a stopped command gives its stages to end a step and save


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def run_rank(job: Job, ranks: Ranks, threads: int, environment: dict[str, str]) -> None:
    from omnishuttle.stages.worker import run_or_exit

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command, which passes it on as SIGTERM
    shield_children()
    threading.Thread(target=end_with_parent, daemon=True).start()
    with job.folder.log.open("a") as log:
        for stream in (sys.__stdout__, sys.__stderr__):
            os.dup2(log.fileno(), stream.fileno())  # type: ignore[union-attr]
    os.environ.update(environment, RANK=str(ranks.rank), LOCAL_RANK=str(ranks.rank), WORLD_SIZE=str(ranks.count))
    torch.set_num_threads(threads)
    if not run_or_exit(job, ranks, Notice()):
        os._exit(0)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class LocalRun:
    """If another command holds the stage, this waits, and takes over only if that one ends without finishing it."""

    job: Job
    ranks: Ranks
    threads: int
    lock: BaseFileLock
    processes: list[BaseProcess] = field(default_factory=list)

    def ended(self) -> bool:
        if not self.processes:
            return self.begin()
        if self.working():
            return False
        if code := next(filter(None, (process.exitcode for process in self.processes)), None):
            self.job.folder.fail(f"its process was ended with code {code}")
        self.kill()
        return True

    def working(self) -> bool:
        codes = [process.exitcode for process in self.processes]
        return None in codes and not any(codes)

    def begin(self) -> bool:
        try:
            self.lock.acquire(blocking=False)
        except Timeout:
            return False
        if self.job.folder.finished:
            self.lock.release()
            return True
        self.job.folder.error.unlink(missing_ok=True)
        environment = {**os.environ, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "NODE_RANK": "0"}
        for rank in range(self.ranks.count):
            arguments = (self.job, replace(self.ranks, rank=rank), self.threads, environment)
            process = PROCESSES.Process(target=run_rank, args=arguments)
            process.start()
            self.processes.append(process)
        return False

    def kill(self) -> None:
        for process in self.processes:
            process.kill()
            process.join()
        self.lock.release()


class LocalLauncher:
    pause = 0.05

    def __init__(self, run: dict[str, Any]) -> None:
        self.ranks, jobs = Ranks.asked_for(run), run["jobs"]
        on_gpus = self.ranks.accelerator == "cuda"
        if on_gpus and self.ranks.devices > torch.cuda.device_count():
            raise InputError(f"run.devices={self.ranks.devices}: this machine has {torch.cuda.device_count()} GPUs")
        if jobs != "auto" and (type(jobs) is not int or jobs < 1):
            raise InputError(f"run.jobs={jobs}: must be auto or a positive whole number")
        self.slots: int = jobs if jobs != "auto" else 1 if on_gpus else max(1, cores() // self.ranks.devices)
        self.runs: list[LocalRun] = []

    def prepare(self, jobs: Sequence[Job]) -> None:
        """Stages are started here one by one, as their parents finish."""

    def start(self, job: Job) -> LocalRun:
        """Every stage of a sweep gets as many threads, so that their times per step can be compared."""
        ranks = self.ranks if job.stage.steps or job.array else replace(self.ranks, devices=1)
        threads = min(torch.get_num_threads(), max(1, cores() // (self.slots * ranks.count)))
        job.folder.path.mkdir(parents=True, exist_ok=True)
        self.runs.append(LocalRun(job, ranks, threads, FileLock(job.folder.lock)))
        return self.runs[-1]

    def stop(self) -> None:
        """A stage that is training saves first, and any other ends at once. A second Ctrl-C skips the wait."""
        deadline = time.monotonic() + SAVING_SECONDS
        try:
            for process in (process for run in self.runs for process in run.processes):
                process.terminate()
            if any(run.job.stage.steps and run.working() for run in self.runs):
                print("saving; press Ctrl-C to stop without it", file=sys.stderr)
            while any(run.working() for run in self.runs) and time.monotonic() < deadline:
                time.sleep(self.pause)
        finally:
            for run in self.runs:
                run.kill()
