"""What one task of the array does."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from components.errors import InputError
from components.perception import Perception
from datamodules.curation.cutting import Cutter
from datamodules.curation.pipeline import Pipeline, Verdict
from datamodules.curation.steps import Step
from datamodules.fingerprints import digest_of
from datamodules.importers import Entry, list_entries
from datamodules.shards import unusable
from omnishuttle.curation.settings import Settings
from omnishuttle.own_code import own_code

SHOTS = "shots"
INCIDENTAL = {"batch", "device", "key_variable", "licence", "retries", "timeout", "url"}  # they change no result


def entries(settings: Settings) -> Iterator[Entry]:
    return list_entries(settings.source, kind=settings.kind, media=settings.media, exclude=settings.out)


def deciding(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: deciding(item) for name, item in value.items() if name not in INCIDENTAL}
    return value


def build_pipeline(settings: Settings, perception: Perception) -> Pipeline:
    """This loads no weights."""
    steps = {name: perception.build(step, f"steps.{name}") for name, step in settings.running.items()}
    shots, cutter = steps.pop(SHOTS, None), Cutter(settings.frames, settings.fps, settings.views)
    if strangers := [name for name, step in steps.items() if not isinstance(step, Step)]:
        raise InputError(f"steps.{strangers[0]}: its class must derive from omnishuttle.extend.Step")
    code = own_code(settings.running).values()
    key = digest_of(vars(cutter), settings.pixels, list(deciding(settings.running).items()), *code)
    return Pipeline(settings.out, key, cutter, settings.pixels, shots, steps, perception.load)


@dataclass
class Worker:
    """A source can only be listed from its start, and a task's items come in a few rising runs."""

    settings: Settings
    ids: Path  # of the entries as they were counted, one on each line
    device: torch.device

    def __post_init__(self) -> None:
        self.pipeline = build_pipeline(self.settings, Perception({}, str(self.device)))
        self.position, self.listing = 0, self.listed()

    def listed(self) -> Iterator[Entry]:
        """Files that arrive during a run wait for the next one."""
        found = entries(self.settings)
        with self.ids.open(encoding="utf-8", newline="\n") as ids:
            for id in (line.removesuffix("\n") for line in ids):
                entry = next((entry for entry in found if entry.id == id), None)
                if entry is None:
                    raise InputError(f"{self.settings.source}: {id} went away during the run; run the command again")
                yield entry

    def __call__(self, item: int) -> list[Verdict]:
        if item < self.position:
            self.position, self.listing = 0, self.listed()
        entry = next(islice(self.listing, item - self.position, None))
        self.position = item + 1
        with unusable():
            scene = entry.scene(self.settings.out)
        return self.pipeline(scene)
