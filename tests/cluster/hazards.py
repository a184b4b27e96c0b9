"""Data sets that give a test time to act on a running job, or that break one rank."""

import os
import time
from pathlib import Path

from datamodules.world.world import World


class Slow(World):
    """The same clips, slowly for as long as the file `$SLOW_WHILE` exists."""

    def clip(self, *arguments, **named):
        if "SLOW_WHILE" in os.environ and Path(os.environ["SLOW_WHILE"]).exists():
            time.sleep(4)
        return super().clip(*arguments, **named)


class Broken(World):
    def clip(self, *arguments, **named):
        if os.environ.get("RANK") == "1":
            raise OSError("the disk is gone")
        return super().clip(*arguments, **named)
