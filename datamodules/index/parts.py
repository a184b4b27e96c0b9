"""A part of an index: a run of scenes, checked once, with what is needed to tell later that nothing has changed."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from components.errors import InputError
from components.files import atomic_path
from datamodules.fingerprints import content_hash, digest_of, scene_fingerprint, signature
from datamodules.media.sources import Footage
from datamodules.reading import located
from datamodules.scenes import Scene, check_files, schema
from datamodules.scenes.checks import check_image
from datamodules.scenes.documents import json_line
from datamodules.scenes.loading import id_key, is_foreign, listed_id, scene_of
from datamodules.scenes.timing import playable_seconds

VERSION = 1
USUAL_LINES, MOST_LINES, MOST_CHARACTERS = 1024, 4096, 2**24
FACTS = np.dtype(
    [
        ("seconds", "<f8"),  # 0 for a still
        ("width", "<i4"),  # 0 without a video
        ("height", "<i4"),
        ("references", "<i2"),  # the most that one sample can have
        ("subjects", "i1"),
        ("first_frame", "i1"),
        ("ordered", "?"),
    ]
)
# `id` is a hash of the scene's own id, or 0 if it takes its id from its position.
ROW = np.dtype([("facts", FACTS), ("digest", "V16"), ("id", "<u8"), ("end", "<i8")])


@dataclass(frozen=True)
class Lines:
    """Numbered lines of a scenes file. The first is scene `position`."""

    file: Path
    position: int
    lines: list[tuple[int, str]]

    @cached_property
    def name(self) -> str:
        """It does not depend on the position, so a part outlives edits before it."""
        return digest_of(schema.VERSION, str(self.file.parent), [text for _, text in self.lines])


def cut(file: Path, lines: Iterable[tuple[int, str]]) -> Iterator[Lines]:
    """A line's own text decides whether a part ends with it, so adding or removing one moves no other part's ends."""
    position, size, held = 0, 0, []
    for number, text in lines:
        held.append((number, text))
        size += len(text)
        if short_hash(text) % USUAL_LINES == 0 or len(held) == MOST_LINES or size >= MOST_CHARACTERS:
            yield Lines(file, position, held)
            position, size, held = position + len(held), 0, []
    if held:
        yield Lines(file, position, held)


def short_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def id_hash(id: str) -> int:
    return short_hash(id_key(id)) | 1


def write_tensors(path: Path, blobs: dict[str, bytes], **metadata: Any) -> None:
    tensors = {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items()}
    with atomic_path(path) as draft:
        draft.write_bytes(save(tensors, {name: json.dumps(value) for name, value in metadata.items()}))


@dataclass(frozen=True)
class Part:
    path: Path

    @classmethod
    def named(cls, folder: Path, name: str) -> "Part":
        return cls(folder / "parts" / name[:2] / f"{name}.safetensors")

    def content_if_fresh(self) -> str | None:
        """The hash of its scenes' content, if it exists and none of their files has been touched since."""
        try:
            with safe_open(self.path, "np") as file:
                notes, paths = file.metadata(), json.loads(file.get_tensor("paths").tobytes())
        except (OSError, SafetensorError):
            return None
        fresh = json.loads(notes["signatures"]) == digest_of([signature(path) for path in paths])
        return json.loads(notes["content"]) if fresh else None

    def table(self) -> tuple[np.ndarray, dict[int, str]]:
        """Its rows, and why some of them are set aside."""
        with safe_open(self.path, "np") as file:
            return file.get_tensor("rows").view(ROW), dict(json.loads(file.metadata()["set_aside"]))

    def record(self, row: int, content: str) -> tuple[str, dict[str, list[Any]]]:
        """A scene's text, and each of its files' signature and hash."""
        with safe_open(self.path, "np") as file:
            if json.loads(file.metadata()["content"]) != content:
                raise InputError("its files have changed since this run was planned; run the command again")
            rows = file.get_slice("rows")[max(0, row - 1) * ROW.itemsize : (row + 1) * ROW.itemsize].view(ROW)
            start, end = int(rows["end"][0]) if row else 0, int(rows["end"][-1])
            return json.loads(file.get_slice("records")[start:end].tobytes())


class Examiner:
    """Reads each file of a part once. A missing file is a mistake to refuse; one that is unusable is set aside."""

    def __init__(self) -> None:
        self.files: dict[str, tuple[str | None, str]] = {}
        self.footage, self.check_image = cache(Footage.of_file), cache(check_image)

    def fingerprint(self, scene: Scene, named: bool) -> tuple[str, dict[str, tuple[str | None, str]]]:
        own = {}

        def hash_of(path: Path) -> str:
            if (name := os.fspath(path)) not in self.files:
                self.files[name] = signature(path), content_hash(path)  # in this order, so a write between shows
            own[name] = self.files[name]
            return own[name][1]

        try:
            return scene_fingerprint(scene, hash_of, named=named), own
        except InputError:
            check_files(scene)  # which names the field too
            raise

    def facts(self, scene: Scene) -> tuple[float, ...]:
        footage = check_files(scene, self.footage, self.check_image)
        shape = (playable_seconds(footage.times), *footage.size) if footage else (0, 0, 0)
        references = sum(max(map(len, [s.references, *s.alternate_references])) for s in scene.subjects)
        return (*shape, references, len(scene.subjects), scene.first_frame is not None, scene.ordered)


def index_part(lines: Lines, folder: Path) -> tuple[str, str]:
    """Make the part, unless it is there and fresh. Gives its name and the hash of its content."""
    part = Part.named(folder, lines.name)
    if content := part.content_if_fresh():
        return lines.name, content
    examiner, rows, records, set_aside, foreign = Examiner(), [], bytearray(), [], False
    for row, (number, text) in enumerate(lines.lines):
        with located(lines.file):
            record = json_line(number, text)
        scene = scene_of(record, lines.file, listed_id(lines.file, lines.position + row))
        foreign |= is_foreign(record, lines.file)
        named = record.get("id") is not None
        digest, files = examiner.fingerprint(scene, named)
        try:
            facts = examiner.facts(scene)
        except InputError as error:
            facts = (0,) * len(FACTS.descr)
            set_aside.append((row, str(error).removeprefix(f"{scene.where}: ")))
        records += json.dumps([text, files]).encode()
        rows.append((facts, bytes.fromhex(digest), id_hash(scene.id) if named else 0, len(records)))

    table, marks = np.array(rows, ROW), [mark for mark, _ in examiner.files.values()]
    content = hashlib.sha256(table["digest"].tobytes() + bytes(str(set_aside), "utf-8")).hexdigest()[:32]
    blobs = {"rows": table.tobytes(), "records": bytes(records), "paths": json.dumps([*examiner.files]).encode()}
    # A release's case is converted by looking at files that its scene does not name, so it is never known to be fresh.
    signatures = digest_of(marks) if all(marks) and not foreign else None
    write_tensors(part.path, blobs, content=content, signatures=signatures, set_aside=set_aside)
    return lines.name, content
