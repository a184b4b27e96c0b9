"""The signals that ask a rank to stop. This imports nothing slow, so that a job listens from its first moment."""

import os
import signal
from dataclasses import dataclass, field

TIME_IS_UP = signal.SIGUSR2  # what submitit has SLURM send before the time limit
STOPS = (TIME_IS_UP, signal.SIGTERM)


@dataclass
class Notice:
    """The handlers only take note, since a signal may arrive in the middle of a collective."""

    received: set[int] = field(default_factory=set)

    def listen(self) -> None:
        for number in STOPS:
            signal.signal(number, lambda number, _: self.received.add(number))


def shield_children() -> None:
    """SLURM signals every process of a job, and a data loading process that died of it would end the rank unsaved."""
    os.register_at_fork(after_in_child=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, STOPS))
