"""Asking SLURM about jobs. Only `squeue` is used, since `sacct` needs a database that not every cluster has."""

import os
import subprocess
from typing import NamedTuple

from components.errors import InputError

ENDINGS = {
    "COMPLETED": "ended without a result",
    "FAILED": "failed",
    "CANCELLED": "was cancelled",
    "TIMEOUT": "reached its time limit and was not requeued",
    "OUT_OF_MEMORY": "ran out of memory",
    "PREEMPTED": "was pre-empted and not requeued",
    "NODE_FAIL": "lost a node",
    "BOOT_FAIL": "could not start its nodes",
    "DEADLINE": "missed its deadline",
}


class Queued(NamedTuple):
    id: str  # as in 12, or 12_3 for a task of an array
    state: str
    preempt_time: str
    reason: str
    name: str

    @property
    def submission(self) -> str:
        """The id that all the tasks of an array share."""
        return self.id.partition("_")[0]

    @property
    def live(self) -> bool:
        return self.state not in ENDINGS

    @property
    def preempted(self) -> bool:
        """Whether it is in the grace time that comes before pre-emption."""
        return self.preempt_time[:1].isdigit()


def slurm(*command: str) -> str:
    """A user's `SQUEUE_...` defaults could hide jobs, and `SLURM_TIME_FORMAT` would change how times read."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_", "SLURM_TIME_"))}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise InputError(f"{command[0]}: {' '.join(done.stderr.split())}")
    return done.stdout


def own_jobs() -> dict[str, Queued]:
    """This user's jobs by id. SLURM forgets one some minutes after it ends."""
    columns = "JobID:40|,ArrayJobID:40|,ArrayTaskID:40|,State:40|,PreemptTime:40|,Reason:80|,Name:400"
    options = ("--noheader", "--all", "--array", "--states=all", f"--user={os.getuid()}", f"--Format={columns}")
    rows = ([cell.strip() for cell in line.split("|", 6)] for line in slurm("squeue", *options).splitlines())
    jobs = (Queued(f"{row[1]}_{row[2]}" if row[2].isdigit() else row[0], *row[3:]) for row in rows if len(row) == 7)
    return {job.id: job for job in jobs}
