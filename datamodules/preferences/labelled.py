"""A user's own pairs: scenes that have a `winner` and a `loser` video in place of `video`."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.fingerprints import scene_fingerprint
from datamodules.preferences.pairs import Pair
from datamodules.progress import tracked
from datamodules.scenes import Scene, check_files, parse_scene, prepare
from datamodules.scenes.documents import read_document

SIDES = ("winner", "loser")


class LabelledPairs:
    def __init__(self, format: ClipFormat, geometry: Geometry, path: str) -> None:
        self.format, self.geometry, self.path = format, geometry, Path(path)
        document = read_document(self.path)
        records = document if isinstance(document, list) else [document]
        if not records:
            raise InputError(f"{path}: holds no pairs")
        self.pairs = [self.parse(record, position) for position, record in enumerate(records)]

    def parse(self, record: Any, position: int) -> tuple[Scene, Scene, str]:
        if not isinstance(record, dict) or not all(record.get(side) for side in SIDES) or "video" in record:
            raise InputError(f"{self.path}: pair {position}: needs a `winner` and a `loser` video, and no `video`")
        common = {"id": f"pair_{position}", **{k: v for k, v in record.items() if k not in (*SIDES, "labelled_by")}}
        winner, loser = (parse_scene({**common, "video": record[side]}, self.path) for side in SIDES)
        if not any(subject.references for subject in winner.subjects):
            raise InputError(f"{winner.where}: subjects: a pair is judged against references, and this has none")
        if winner.video == loser.video:
            raise InputError(f"{winner.where}: winner and loser are the same file")
        return winner, loser, str(record.get("labelled_by") or "user")

    def __len__(self) -> int:
        return len(self.pairs)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for *sides, _ in tracked(self.pairs, f"Checking {self.path.name}"):
            for scene in sides:
                check_files(scene)
                digest.update(scene_fingerprint(scene).encode())
        return digest.hexdigest()

    def pair(self, index: int, seed: int) -> Pair:
        """Both videos are cut to the shorter, or length alone could tell them apart."""
        *scenes, labelled_by = self.pairs[index]
        clips = [prepare(scene, self.format, self.geometry) for scene in scenes]
        shorter = min(clips, key=lambda clip: clip.format.frames)
        winner, loser = (clip.video[: shorter.format.frames] for clip in clips if clip.video is not None)
        return Pair(replace(shorter, video=None), winner, loser, "labelled", labelled_by)
