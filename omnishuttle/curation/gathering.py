"""From the tasks' verdicts to the scene files and the list of drops, a line at a time."""

import csv
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from components.errors import InputError
from components.files import atomic_path
from datamodules.curation.holding_out import MULTI, SINGLE, TRAINING, WITHHELD, Split
from datamodules.curation.pipeline import FAILED, LENGTH, Verdict
from datamodules.shards import outcomes
from omnishuttle.curation.settings import BENCHMARK, DROPPED, SCENES, Settings
from omnishuttle.curation.work import SHOTS
from omnishuttle.report.spreadsheet import as_cells

HELD_OUT = "benchmark"


@dataclass
class Tally:
    dropped: dict[str, Counter[str]]  # by step, in order, and by reason
    previews: int
    kept: Counter[str] = field(default_factory=Counter)  # by side of the split
    examples: dict[str, list[Verdict]] = field(default_factory=lambda: defaultdict(list))  # by step, or by side

    def add(self, verdict: Verdict, side: str) -> None:
        if verdict.step:
            self.dropped[verdict.step][verdict.reason] += 1
        else:
            self.kept[side] += 1
        if len(examples := self.examples[verdict.step or side]) < max(1, self.previews):
            examples.append(verdict)

    @property
    def clips(self) -> int:
        return self.kept.total() + sum(reasons.total() for reasons in self.dropped.values())

    def summary(self) -> dict[str, Any]:
        kept = {side: self.kept[side] for side in (TRAINING, SINGLE, MULTI)}
        return {"clips": self.clips, "kept": kept, "dropped": self.dropped}

    def check_most_work(self) -> None:
        if 2 * (failed := self.dropped[FAILED].total()) > self.clips:
            raise InputError(
                f"most clips failed ({failed:,} of {self.clips:,}), as in {self.examples[FAILED][0].detail}"
            )


def verdicts(result: Path) -> Iterator[Verdict]:
    for outcome in outcomes(result):
        if outcome.error:
            yield Verdict({}, "", {}, FAILED, "set aside", outcome.error)
        else:
            yield from (Verdict(*fields) for fields in outcome.value)


def gather(settings: Settings, result: Path) -> Tally:
    wanted, steps = settings.benchmark, [name for name in settings.running if name != SHOTS]
    split = Split(wanted.share, wanted.seed)
    for kind, most in ((SINGLE, wanted.single), (MULTI, wanted.multi)):
        split.choose((verdict for verdict in verdicts(result) if not verdict.step), kind, most)
    tally = Tally({step: Counter() for step in (FAILED, LENGTH, *steps, HELD_OUT)}, settings.previews)
    with ExitStack() as stack:

        def opened(name: str, encoding: str = "utf-8") -> IO[str]:
            draft = stack.enter_context(atomic_path(settings.out / name))
            return stack.enter_context(draft.open("w", encoding=encoding, errors="backslashreplace", newline=""))

        training, benchmark, drops = opened(SCENES), opened(BENCHMARK), csv.writer(opened(DROPPED, "utf-8-sig"))
        drops.writerow(["id", "video", "first", "end", "step", "reason", "detail"])
        for verdict in verdicts(result):
            side, scene = "" if verdict.step else split.side(verdict), verdict.scene
            if side == WITHHELD:
                verdict = verdict._replace(step=HELD_OUT, reason="its source is kept for the benchmark")
            tally.add(verdict, side)
            if verdict.step:
                row = [scene.get("id", ""), scene.get("video", ""), *scene.get("span", ("", "")), *verdict[3:]]
                drops.writerow(as_cells(row))
            else:
                print(json.dumps(scene, ensure_ascii=False), file=training if side == TRAINING else benchmark)
    if not split.kinds:
        (settings.out / BENCHMARK).unlink()
    return tally
