"""Image sets of references and a target: UNO-1M, Echo-4o, Nano-Consistent and MUSAR-Gen."""

import hashlib
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from PIL import Image
from pydantic import BaseModel, BeforeValidator, Field

from components.errors import InputError
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.importers.paths import Origin, find, stemmed
from datamodules.importers.rows import rows
from datamodules.media.images import FORMATS
from datamodules.scenes.fields import OneOrMany

UNO_SCORES = (3.5, 4)  # from the least that its card advises to the top of its scale
ARCHIVE_FOLDER = re.compile(r"^/?(echo-4o-image|nano-150k)/", re.IGNORECASE)

Embedded = Annotated[bytes, BeforeValidator(lambda value: value.get("bytes") if isinstance(value, dict) else value)]


class UnoCaptions(BaseModel):
    img_path2: str
    subject: Annotated[list[str], OneOrMany] = []


class UnoPair(BaseModel):
    img_path1: str
    img_path2: str
    caption: UnoCaptions


class UnoSample(BaseModel):
    image_paths: list[str] = Field(min_length=1)
    image_tgt_path: str
    prompt: str


class EchoSample(BaseModel):
    instruction: str
    input_images: Annotated[list[str], OneOrMany]
    output_image: str


class EchoPacked(BaseModel):
    image_list: list[Embedded] = Field(min_length=2)
    instruction_list: Annotated[list[str], OneOrMany] = Field(min_length=1)


class MusarSample(BaseModel):
    cond_img_0: Embedded
    cond_img_1: Embedded
    tgt_img: Embedded
    cond_prompt_0: str
    cond_prompt_1: str
    prompt: str


def uno(origin: Origin) -> Iterator[Entry]:
    for file in origin.tables:
        bases = origin.bases(file.parent / "images", file.parent.parent / "images", file.parent)
        for row in rows(file):
            if "image_tgt_path" in row.fields:
                make = partial(_uno_sample, origin.bases(file.parent))
                yield row.entry(stemmed(row.fields["image_tgt_path"]), UnoSample, make)
            elif _passes(row.fields.get("vlm_filter_cot")):
                yield row.entry(stemmed(row.fields.get("img_path2")), UnoPair, partial(_uno_pair, bases))


def echo(origin: Origin) -> Iterator[Entry]:
    """Echo-4o and Nano-Consistent share a format. Text-to-image rows have no references, and are left out."""
    for file in origin.tables:
        bases = origin.bases(file.parent, file.parent.parent, file.parent.parent.parent)
        for row in rows(file):
            if "image_list" in row.fields:
                yield row.entry(None, EchoPacked, _echo_packed)
            elif row.fields.get("input_images") or "output_image" not in row.fields:
                name = ARCHIVE_FOLDER.sub("", stemmed(row.fields.get("output_image")))
                yield row.entry(name, EchoSample, partial(_echo_sample, bases))


def musar(origin: Origin) -> Iterator[Entry]:
    return (row.entry(None, MusarSample, _musar) for file in origin.tables for row in rows(file))


def _passes(verdict: Any) -> bool:
    try:
        return verdict is None or UNO_SCORES[0] <= float(verdict["score_final"]) <= UNO_SCORES[1]
    except (KeyError, TypeError, ValueError):
        return False


def _uno_pair(bases: Sequence[Path], pair: UnoPair, _: Workspace) -> Fields:
    return {
        "video": find(pair.img_path2, bases),
        "prompt": pair.caption.img_path2,
        "subjects": [{"name": ", ".join(pair.caption.subject), "references": [find(pair.img_path1, bases)]}],
        "source": pair.img_path1,
        "model_labelled": {"prompt": "UNO-1M's pipeline"},
    }


def _uno_sample(bases: Sequence[Path], sample: UnoSample, _: Workspace) -> Fields:
    subjects = [{"references": [find(name, bases)]} for name in sample.image_paths]
    video = find(sample.image_tgt_path, bases)
    return {"video": video, "prompt": sample.prompt, "subjects": subjects, "source": sample.image_paths[0]}


def _echo_sample(bases: Sequence[Path], sample: EchoSample, _: Workspace) -> Fields:
    names = [ARCHIVE_FOLDER.sub("", name) for name in (*sample.input_images, sample.output_image)]
    return _instructed([find(name, bases) for name in names], sample.instruction, names[0])


def _echo_packed(sample: EchoPacked, workspace: Workspace) -> Fields:
    files = [_unpacked(workspace, f"image_{n}", content) for n, content in enumerate(sample.image_list)]
    return _instructed(files, sample.instruction_list[0], _digest(sample.image_list[0]))


def _instructed(files: list[Path], instruction: str, source: str) -> Fields:
    subjects = [{"references": [file]} for file in files[:-1]]
    return {"video": files[-1], "prompt": instruction, "subjects": subjects, "ordered": True, "source": source}


def _musar(sample: MusarSample, workspace: Workspace) -> Fields:
    given = [(sample.cond_prompt_0, sample.cond_img_0), (sample.cond_prompt_1, sample.cond_img_1)]
    subjects = [
        {"name": name, "references": [_unpacked(workspace, f"cond_img_{n}", content)]}
        for n, (name, content) in enumerate(given)
    ]
    video = _unpacked(workspace, "tgt_img", sample.tgt_img)
    return {"video": video, "prompt": sample.prompt, "subjects": subjects, "source": _digest(sample.cond_img_0)}


def _unpacked(workspace: Workspace, name: str, content: bytes) -> Path:
    """The bytes as they are, so that nothing is compressed twice."""
    try:
        Image.init()
        kind = Image.open(io.BytesIO(content), formats=[kind for kind in FORMATS if kind in Image.OPEN]).format
    except (OSError, ValueError, Image.DecompressionBombError):
        raise InputError(f"{name}: cannot be read as an image") from None
    return workspace.file(f"{name}.{str(kind).lower()}", content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
