"""One task of a SLURM job: a rank of a stage. PyTorch is imported only once the task listens for signals."""

import os
import pickle
import signal
import sys
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout
from submitit import JobEnvironment

from components.errors import InputError
from omnishuttle.stages.signals import TIME_IS_UP, Notice, shield_children
from omnishuttle.stages.squeue import own_jobs, slurm
from omnishuttle.stages.stage import StageFolder

PORTS = range(20000, 30000)  # below those that Linux hands out by itself
TRIES = 6  # at a busy controller, five seconds apart


def rendezvous(task: JobEnvironment) -> dict[str, str]:
    return {
        "RANK": str(task.global_rank),
        "LOCAL_RANK": str(task.local_rank),
        "WORLD_SIZE": str(task.num_tasks),
        "NODE_RANK": str(task.node),
        "MASTER_ADDR": task.hostnames[0] if task.num_nodes > 1 else "127.0.0.1",
        "MASTER_PORT": str(PORTS[int(task.raw_job_id) % len(PORTS)]),
    }


class Requeuer:
    """The first rank's part when the job is told to stop.

    SIGTERM means pre-emption, `scancel` or another rank's failure, and only SLURM knows which, so it is asked.
    """

    def __init__(self, job_id: str, folder: StageFolder, notice: Notice, most_timeouts: int) -> None:
        self.job_id, self.folder, self.notice, self.most_timeouts = job_id, folder, notice, most_timeouts
        self.found, self.leaving = self.kept(), threading.Lock()

    def kept(self) -> set[tuple[Path, int]]:
        """An array's journals keep their names as they grow."""
        paths = (path for pattern in ("[!.]*", "[!.]*/[!.]*") for path in self.folder.checkpoints.glob(pattern))
        return {(path, path.stat().st_size if path.suffix == ".jsonl" else 0) for path in paths}

    def watch(self, patience: float) -> None:
        """Requeue from an earlier save if the stage cannot make one in time, as during a long validation."""
        while TIME_IS_UP not in self.notice.received and (patience or not self.notice.received):
            time.sleep(0.2)
        time.sleep(patience)
        self.leave()

    def leave(self) -> NoReturn:
        with self.leaving:
            for _ in range(TRIES):
                try:
                    self.requeue_if_due()
                    break
                except InputError as error:
                    print(error, file=sys.stderr)
                    time.sleep(5)
            os._exit(0 if self.folder.finished else 1)

    def requeue_if_due(self) -> None:
        job = own_jobs().get(self.job_id)
        if job is None or job.state != "RUNNING" or self.folder.finished:
            return
        tally = self.folder.submissions / f"{self.job_id}_timeouts"
        timeouts = int(tally.read_text()) if tally.exists() else 0
        if not job.preempted:
            if TIME_IS_UP not in self.notice.received:
                return
            if self.kept() == self.found:
                self.folder.fail("it saved nothing within its time limit; raise hydra.launcher.timeout_min")
                return
            if timeouts >= self.most_timeouts:
                self.folder.fail("it reached its time limit more than hydra.launcher.max_num_timeout times")
                return
        print(f"requeueing job {self.job_id}: {'pre-empted' if job.preempted else 'time limit'}", flush=True)
        tally.write_text(str(timeouts + (not job.preempted)))
        slurm("scontrol", "requeue", self.job_id)


@dataclass(frozen=True)
class Task:
    """What submitit runs on every rank."""

    folder: StageFolder
    work: bytes  # the pickled job and ranks
    patience: float  # seconds to wait for a save after the time limit's warning; 0 if the stage saves as it goes
    most_timeouts: int
    in_array: bool = False

    def __call__(self) -> None:
        notice, task = Notice(), JobEnvironment()
        notice.listen()
        signal.signal(signal.SIGCONT, signal.SIG_DFL)  # submitit's handler logs, which is not safe in a handler
        shield_children()
        if self.folder.finished:
            return
        os.environ.update(rendezvous(task))
        if task.global_rank:
            if not self.run(task.global_rank, notice):
                os._exit(0)  # the first rank decides what becomes of the job
            return
        requeuer = Requeuer(task.job_id, self.folder, notice, self.most_timeouts)
        threading.Thread(target=requeuer.watch, args=(self.patience,), daemon=True).start()
        if self.in_array:
            self.run(0, notice)
            return
        try:
            lock = FileLock(self.folder.lock).acquire(blocking=False)
        except Timeout:
            self.folder.fail("a command outside SLURM is running this stage")
            os._exit(1)
        with lock:
            self.folder.error.unlink(missing_ok=True)
            if not self.run(0, notice):
                requeuer.leave()

    def run(self, rank: int, notice: Notice) -> bool:
        import torch

        from omnishuttle.stages.worker import run_or_exit

        job, ranks = pickle.loads(self.work)
        torch.set_num_threads(min(torch.get_num_threads(), int(os.environ.get("SLURM_CPUS_PER_TASK", 1))))
        return run_or_exit(job, replace(ranks, rank=ranks.rank + rank), notice)
