"""One process of one stage."""

import os
import shutil
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from callbacks.preemption import Preemption, Stopped
from components.errors import InputError
from components.files import atomic_path
from omnishuttle.own_code import check_unedited
from omnishuttle.stages.arrays import run_share
from omnishuttle.stages.job import Job
from omnishuttle.stages.preferences import make_pairs, score_reward_model
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.reporting import Progress
from omnishuttle.stages.sampling import sample, score
from omnishuttle.stages.signals import Notice
from omnishuttle.stages.training import train

TASKS: dict[str, Callable[[Job, Ranks, Path], None]] = {
    "supervised": train,
    "reward_model": train,
    "feedback": train,
    "pairs": make_pairs,
    "sample": sample,
    "score": score,
    "score_reward": score_reward_model,
}


def run_stage(job: Job, ranks: Ranks, notice: Notice | None = None) -> None:
    """The caller holds the stage's lock, unless it is an array, whose shards have their own."""
    check_unedited(job.settings.get("code", {}))
    if job.array:  # the tasks keep pace, so the first one's progress stands for all
        progress = Progress(job.folder.progress, job.array.items)

        def advance() -> None:
            if ranks.first:
                progress(min(progress.total, progress.done + ranks.count))

        run_share(job, ranks, advance)
        return
    folder, task = job.folder, TASKS[job.stage.kind]
    if notice and task is train:
        task = partial(train, extra=lambda checkpoints: [Preemption(notice, checkpoints)])
    if not ranks.first:
        task(job, ranks, folder.result)
        return
    for leftover in folder.path.glob("**/.partial-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    job.write_record()
    with atomic_path(folder.result) as draft:
        draft.mkdir()
        task(job, ranks, draft)
    shutil.rmtree(folder.checkpoints, ignore_errors=True)


def cause_of(error: BaseException) -> str:
    text = str(error).strip()
    if "in DataLoader worker process" in text:  # PyTorch wraps it in the worker's traceback
        text = text.rpartition(f"{type(error).__name__}: ")[2]
    return text if isinstance(error, InputError | FloatingPointError) else f"{type(error).__name__}: {text}"


def run_or_exit(job: Job, ranks: Ranks, notice: Notice) -> bool:
    """Gives whether it ran to its end. A failure ends the process at once: other ranks may be waiting on it."""
    torch.set_flush_denormal(True)
    try:
        run_stage(job, ranks, notice)
    except Stopped as stop:
        if ranks.first:
            print(stop, flush=True)
        return False
    except BaseException as error:
        traceback.print_exc()
        try:
            job.folder.fail(cause_of(error))
        finally:
            os._exit(1)
    return True
