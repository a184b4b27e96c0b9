"""Long work on numbered items: shared among tasks, continued after a kill, and with unusable items set aside.

Shards do not depend on the number of tasks. Each has a journal, with a line for each item done.
"""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from components.errors import InputError
from datamodules.reading import escaped

SHARDS = 1024
TRIAL = 100  # about how many items a task tries before it gives up on the rest
OUTCOMES, SET_ASIDE = "outcomes.jsonl", "set_aside.txt"


class Unusable(InputError):
    """One item is at fault, and the work on the others can go on."""


class Outcome(NamedTuple):
    item: int
    value: Any
    error: str | None  # why it was set aside


@contextmanager
def unusable() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Unusable(str(error)) from None


def check_most_work(errors: Sequence[str], tried: int) -> None:
    if 2 * len(errors) > tried:
        raise InputError(f"most of the data is unusable ({len(errors):,} of {tried:,} tried), as in {errors[0]}")


def outcomes(result: Path) -> Iterator[Outcome]:
    """Those that `Shards.gather` wrote, in order."""
    with (result / OUTCOMES).open("rb") as file:
        yield from (Outcome(*json.loads(line)) for line in file)


@dataclass(frozen=True)
class Shards:
    folder: Path
    items: int

    @property
    def ranges(self) -> list[range]:
        count = min(SHARDS, self.items)
        return [range(self.items * shard // count, self.items * (shard + 1) // count) for shard in range(count)]

    def journal(self, shard: range) -> Path:
        return self.folder / f"{shard.start}.jsonl"

    def read(self, shard: range) -> dict[int, Outcome]:
        """A line that a kill cut short counts for nothing."""
        found = {}
        with suppress(FileNotFoundError), self.journal(shard).open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    outcome = Outcome(*json.loads(line))
                    found[outcome.item] = outcome
        return found

    def run(self, work: Callable[[int], Any], task: int, tasks: int, on_item: Callable[[], object]) -> None:
        """One task's share. It begins with a trial, spread evenly, so that hopeless data is given up early."""
        self.folder.mkdir(parents=True, exist_ok=True)
        stride = max(1, self.items // (tasks * TRIAL))
        for trial in (True, False):
            tried, errors = 0, []
            for shard in self.ranges[task::tasks]:
                if items := [item for item in shard if (item % stride == 0) == trial]:
                    for outcome in self.work_on(shard, items, work):
                        tried += 1
                        errors += [outcome.error] if outcome.error else []
                        on_item()
            if trial and 2 * tried >= TRIAL:
                check_most_work(errors, tried)

    def work_on(self, shard: range, items: list[int], work: Callable[[int], Any]) -> Iterator[Outcome]:
        """Items that an earlier run set aside are tried again, since the cause may have been mended."""
        with FileLock(self.folder / f".{shard.start}.lock"), self.journal(shard).open("a", buffering=1) as journal:
            done = self.read(shard)
            if journal.tell():
                journal.write("\n")
            for item in items:
                if item not in done or done[item].error:
                    try:
                        done[item] = Outcome(item, work(item), None)
                    except Unusable as error:
                        done[item] = Outcome(item, None, escaped(error) or f"item {item}")
                        print(f"set aside: {done[item].error}", file=sys.stderr, flush=True)
                    journal.write(json.dumps(done[item]) + "\n")
                yield done[item]

    @property
    def finished(self) -> bool:
        return all(len(self.read(shard)) == len(shard) for shard in reversed(self.ranges))

    def gather(self, result: Path) -> None:
        errors = []
        result.mkdir()
        with (result / OUTCOMES).open("w") as file:
            for shard in self.ranges:
                for _, outcome in sorted(self.read(shard).items()):
                    file.write(json.dumps(outcome) + "\n")
                    errors += [outcome.error] if outcome.error else []
        check_most_work(errors, self.items)
        (result / SET_ASIDE).write_text("".join(f"{error}\n" for error in dict.fromkeys(errors)), "utf-8")
