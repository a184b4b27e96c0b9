"""Ditto-1M: an original video and its edited versions, which all take their references from the original."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from datamodules.importers.disk import Lookup, Seen
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.importers.paths import Origin, find, stemmed
from datamodules.importers.rows import rows

CAPTIONS = "source_video_captions/source_video_captions_sorted.json"


class Edit(BaseModel):
    source_path: str
    edited_path: str


def ditto(origin: Origin, originals: bool = True, edited: bool = True) -> Iterator[Entry]:
    """Each video once, although the metadata files overlap."""
    seen = Seen()
    for file in origin.tables:
        roots = (file.parent.parent, file.parent)
        bases = origin.bases(*(root / "videos" for root in roots), *roots)
        captions = next((Lookup(root / CAPTIONS, _captions) for root in roots if (root / CAPTIONS).is_file()), None)
        for row in rows(file):
            source, edit = (stemmed(row.fields.get(field)) for field in ("source_path", "edited_path"))
            if originals and (not source or seen.add(source)):
                yield row.entry(source, Edit, partial(_original, bases, captions))
            if edited and (not edit or seen.add(edit)):
                yield row.entry(edit, Edit, partial(_edited, bases))


def _captions(file: Path) -> Iterator[tuple[str, object]]:
    return ((Path(stemmed(row.fields.get("path"))).name, row.fields.get("caption")) for row in rows(file))


def _original(bases: Sequence[Path], captions: Lookup | None, edit: Edit, workspace: Workspace) -> Fields:
    video = find(edit.source_path, bases)
    caption = captions.get(video.stem, workspace.shared) if captions else None
    labels = {"prompt": caption, "model_labelled": {"prompt": "Ditto-1M's pipeline"}} if caption else {}
    return {"video": video, "reference_video": video, "source": video.stem, "tags": ["original"], **labels}


def _edited(bases: Sequence[Path], edit: Edit, _: Workspace) -> Fields:
    """There is no prompt: the instruction is a command, and the original's caption describes another picture."""
    video, original = find(edit.edited_path, bases), find(edit.source_path, bases)
    return {"video": video, "reference_video": original, "source": original.stem, "tags": ["edited"]}
