"""Data sets and steps that give a test time to act on a running job, or that break one rank."""

import os
import time
from pathlib import Path

from datamodules.curation.steps import Step
from datamodules.scene_files import SceneFiles
from datamodules.world.world import World


class Slow(World):
    """The same clips, slowly for as long as the file `$SLOW_WHILE` exists."""

    def clip(self, *arguments, **named):
        if "SLOW_WHILE" in os.environ and Path(os.environ["SLOW_WHILE"]).exists():
            time.sleep(4)
        return super().clip(*arguments, **named)


class SlowScenes(SceneFiles):
    """Caches slowly for as long as the file `$SLOW_WHILE` exists, and notes each sample beside that file."""

    def fill(self, index, variant):
        slow = Path(os.environ["SLOW_WHILE"])
        time.sleep(2 * slow.exists())
        with slow.with_name("filled.txt").open("a") as notes:
            print(variant, file=notes)
        super().fill(index, variant)


class Gate(Step):
    """Notes each clip and its task in `seen.txt`. Clips named late_* wait for as long as the file `closed` exists."""

    def __call__(self, draft):
        with Path("seen.txt").open("a") as notes:
            print(draft.scene.id, os.environ.get("SLURM_ARRAY_TASK_ID", "here"), file=notes)
        while draft.scene.id.startswith("late_") and Path("closed").exists():
            time.sleep(0.1)


class Broken(World):
    def clip(self, *arguments, **named):
        if os.environ.get("RANK") == "1":
            raise OSError("the disk is gone")
        return super().clip(*arguments, **named)
