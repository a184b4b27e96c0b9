"""One process of one stage."""

import json
import os
import shutil
import traceback
from collections.abc import Callable
from pathlib import Path

import torch

from components.errors import InputError
from components.files import atomic_path
from omnishuttle.stages.job import Job
from omnishuttle.stages.preferences import make_pairs, score_reward_model
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.sampling import sample, score
from omnishuttle.stages.stage import STORE_VERSION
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


def run_stage(job: Job, ranks: Ranks) -> None:
    """The caller holds the stage's lock."""
    folder, task = job.folder, TASKS[job.stage.kind]
    if not ranks.first:
        task(job, ranks, folder.result)
        return
    for leftover in folder.path.glob("**/.partial-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    record = {"version": STORE_VERSION, "identity": job.stage.identity, "settings": job.settings}
    (folder.path / "stage.json").write_text(json.dumps(record, indent=1))
    with atomic_path(folder.result) as draft:
        draft.mkdir()
        task(job, ranks, draft)
    shutil.rmtree(folder.checkpoints, ignore_errors=True)


def run_or_exit(job: Job, ranks: Ranks) -> None:
    """On failure, leave one line for the user and end the process at once: other ranks may be waiting on it."""
    torch.set_flush_denormal(True)
    try:
        run_stage(job, ranks)
    except BaseException as error:
        traceback.print_exc()
        told = isinstance(error, InputError | FloatingPointError)
        line = str(error) if told else f"{type(error).__name__}: {error}"
        try:
            with job.folder.error.open("x", encoding="utf-8") as file:  # the first rank to fail has the cause
                file.write(" ".join(line.split())[:500])
        finally:
            os._exit(1)
