"""How a running stage is seen from outside: its progress file and its TensorBoard events."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from omnishuttle.stages.job import Job


@dataclass
class Progress:
    """Writes at most once a second. A file works across machines, and whoever watches may come and go."""

    path: Path
    total: int
    done: int = 0
    written: float = 0.0

    def __call__(self, done: int | None = None, note: str = "") -> None:
        self.done = self.done + 1 if done is None else done
        if time.monotonic() - self.written >= 1:
            draft = self.path.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps({"done": self.done, "total": self.total, "note": note}))
            draft.replace(self.path)
            self.written = time.monotonic()


def open_board(job: Job) -> SummaryWriter:
    """A writer into the stage's folder, whose file also shows, as it grows, in each run that has the stage."""
    writer = SummaryWriter(str(job.folder.events), flush_secs=10, filename_suffix=f".{job.stage.key}")
    for board in job.boards:
        board.mkdir(parents=True, exist_ok=True)
        for file in job.folder.events.iterdir():
            if not os.path.lexists(board / file.name):
                (board / file.name).symlink_to(file.resolve())
    return writer
