"""All the steps on one imported scene. Each clip's result is kept under a name that its content and settings decide."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from components.errors import InputError
from components.files import atomic_path, write_text
from components.perception import ModelError
from components.weights.repository import first_line
from datamodules.curation.cutting import Cut, Cutter
from datamodules.curation.draft import Draft
from datamodules.curation.reading import read_draft
from datamodules.curation.saving import Record, Saver, part_of, present
from datamodules.curation.steps import Dropped, Step
from datamodules.fingerprints import content_hash, digest_of
from datamodules.media import Source, open_source
from datamodules.media.sources import Span
from datamodules.scenes import Scene, check_files
from datamodules.shards import Unusable, unusable

VERSION = 1  # of a kept result; raise it when a step's maths changes
LENGTH, FAILED = "length", "failed"  # what stops a clip, besides the steps
VERDICT = "verdict.json"


class Verdict(NamedTuple):
    scene: Record  # paths are absolute or start from the output folder; of a dropped clip, only where it is
    footage: str  # the hash of the video's file
    measured: dict[str, float]
    step: str | None = None  # that dropped it
    reason: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Pipeline:
    out: Path
    key: str  # names the settings
    cutter: Cutter
    pixels: int  # the most that a frame is worked on with
    shots: Callable[[Source], list[Span]] | None
    steps: dict[str, Step]
    load: Callable[[], None]  # the models, before the first clip that needs them

    def __call__(self, scene: Scene) -> list[Verdict]:
        """Raises `Unusable` if the scene cannot be read, or if all its clips fail."""
        with unusable():
            if scene.video is None:
                raise InputError(f"{scene.where}: has no video to train on")
            check_files(scene)
            source, footage = open_source(scene.video, scene.span, scene.crop), content_hash(scene.video)
            content = json.dumps(scene.model_dump(), default=lambda path: [self.relative(path), content_hash(path)])
            name = digest_of(VERSION, self.key, content)
            folder = self.out / "clips" / name[:2] / name
            cuts = self.cuts(source, folder)
        verdicts = []
        for cut in cuts:
            id = scene.id if len(cuts) == 1 else f"{scene.id}@{cut.stretch[0]}"
            verdicts.append(self.verdict(scene.model_copy(update={"id": id}), source, footage, cut, folder))
        if all(verdict.step == FAILED for verdict in verdicts):
            raise Unusable(f"{scene.video}: {verdicts[0].detail}")
        return verdicts

    def cuts(self, source: Source, folder: Path) -> list[Cut]:
        if len(source.times) == 1:
            return [Cut((0, 1), [0], [], [])]
        shots, file = [(0, len(source.times))], folder / "shots.json"
        if self.shots:
            if not file.exists():
                write_text(file, json.dumps(self.shots(source)))
            shots = json.loads(file.read_bytes())
        return [cut for shot in shots for cut in self.cutter(source.times, shot)]

    def verdict(self, scene: Scene, source: Source, footage: str, cut: Cut, folder: Path) -> Verdict:
        """A failure is not kept, so the next run tries again."""
        span = part_of(scene, (cut.shown[0], cut.shown[-1] + 1) if cut.shown else cut.stretch)
        place = present({"id": scene.id, "video": self.relative(scene.video), "span": span, "crop": scene.crop})
        if not cut.shown:
            return Verdict(place, footage, {}, LENGTH, "shorter than a clip", f"{span[1] - span[0]} source frames")
        folder /= str(cut.stretch[0])
        if not folder.exists():
            self.load()
            try:
                with atomic_path(folder) as draft:
                    draft.mkdir()
                    verdict = self.run(scene, source, cut, Verdict(place, footage, {}), draft, folder)
                    (draft / VERDICT).write_text(json.dumps(verdict))
            except (Unusable, ModelError, torch.OutOfMemoryError) as error:
                reason = "cannot be read" if isinstance(error, Unusable) else "a model failed"
                return Verdict(place, footage, {}, FAILED, reason, first_line(error))
        return Verdict(*json.loads((folder / VERDICT).read_bytes()))

    def run(self, scene: Scene, source: Source, cut: Cut, blank: Verdict, scratch: Path, folder: Path) -> Verdict:
        with unusable():
            draft = read_draft(scene, source, cut, self.pixels)
        calls: list[tuple[str, Callable[[Draft], None]]] = [(name, step.screen) for name, step in self.steps.items()]
        calls += self.steps.items()
        for name, step in calls:
            try:
                step(draft)
            except Dropped as drop:
                return blank._replace(measured=draft.measured, step=name, reason=drop.reason, detail=drop.detail)
        record = Saver(draft, cut.shown, source.times, scratch, folder.relative_to(self.out)).scene()
        return blank._replace(scene=self.moved(record), measured=draft.measured)

    def relative(self, path: Any) -> str:
        """What lies in the output folder is named from there, so that the folder can be moved."""
        return str(path).removeprefix(f"{self.out}/")

    def moved(self, value: Any, field: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self.moved(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.moved(item, field) for item in value]
        return self.relative(value) if isinstance(value, str) and field != "prompt" else value
