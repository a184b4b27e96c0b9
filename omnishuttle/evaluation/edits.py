"""References as edited into their scene's domain, in a folder: the user's, or one that an editor fills."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from components.clip import Clip
from components.errors import InputError
from components.files import atomic_path
from components.metrics.finding import search_name
from components.metrics.frames import EditSimilarity
from components.perception import ModelError
from components.perception.roles import Embedder
from components.pictures import from_image, to_image
from datamodules.fingerprints import content_hash, digest_of
from datamodules.media import read_image
from datamodules.progress import tracked
from datamodules.scenes import Scene
from omnishuttle.own_code import own_code

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
INSTRUCTION = "Show this {subject} as it should look in the following scene, and keep what marks it out. {prompt}"
STAMP = "stamp.txt"


def edit_similarity(embedder: Embedder, folder: str, frames: int | None, skip_tag: str | None) -> EditSimilarity:
    return EditSimilarity(embedder, partial(read_edits, Path(str(folder)).expanduser()), frames, skip_tag)


def edit_files(folder: Path, case: str) -> list[Path]:
    beside = [folder / f"{case}{suffix}" for own in SUFFIXES for suffix in (own, own.upper())]
    inside = sorted(file for file in (folder / case).glob("[!.]*") if file.suffix.lower() in SUFFIXES)
    if files := inside or [file for file in beside if file.is_file()][:1]:
        return files
    raise InputError(f"{folder}: has no edited reference for scene {case!r}; add {case}.png, or pictures in {case}/")


def read_edits(folder: Path, clip: Clip | Scene) -> list[Tensor]:
    return [from_image(read_image(file)) for file in edit_files(folder, clip.id)]


def needing_edits(scenes: Sequence[Scene], skip_tag: str | None) -> list[Scene]:
    return [s for s in scenes if skip_tag not in s.tags and any(subject.references for subject in s.subjects)]


def make_edits(editor: Any, scenes: Sequence[Scene], folder: Path) -> None:
    """Each subject's first reference. A scene is edited again only if it or the editor has changed."""
    maker = [editor.describe(), own_code({"_target_": type(editor).__module__})]
    for scene in tracked(scenes, "Editing references"):
        requests = {
            index: (s.references[0], INSTRUCTION.format(subject=search_name(s.name, s.domain), prompt=scene.prompt))
            for index, s in enumerate(scene.subjects)
            if s.references
        }
        stamp = digest_of(1, maker, [(n, content_hash(path), text) for n, (path, text) in requests.items()])
        if (own := folder / scene.id / STAMP).is_file() and own.read_text() == stamp:
            continue
        with atomic_path(folder / scene.id) as draft:
            draft.mkdir()
            for index, (path, instruction) in requests.items():
                try:
                    edited = editor(from_image(read_image(path)), instruction)
                except ModelError as error:
                    raise InputError(f"{scene.where}: its reference could not be edited ({error})") from None
                to_image(edited).save(draft / f"{index}.png")
            (draft / STAMP).write_text(stamp)
