"""Telling what a source is from its files. Where two readings are possible, the user is asked."""

from pathlib import Path

from components.errors import InputError
from datamodules.importers import davis, folders
from datamodules.importers.paths import IMAGES, VIDEOS, Origin, children, having, listed
from datamodules.importers.rows import CSV, MEDIA_COLUMNS, PARQUET, TABLES, column_name, rows
from datamodules.importers.trainers import KNOWN_COLUMNS
from datamodules.scenes.documents import YAML

# A field that only that data set's rows have.
MARKS = {
    "annotation": "opens2v",
    "cross_pair": "phantom",
    "edited_path": "ditto",
    "img_path2": "uno",
    "image_tgt_path": "uno",
    "output_image": "echo_4o",
    "image_list": "echo_4o",
    "tgt_img": "musar",
}
# Where a download keeps its annotations. The first pattern that finds any is the one.
LAYOUTS = {
    "opens2v": ("Jsons/total_part*.json", "Jsons/*/total_part*.json", "total_part*.json"),
    "phantom": ("*.parquet",),
    "ditto": ("training_metadata/*.json", "*.json"),
    "uno": ("uno_1m_total_labels.json", "labels/*.json", "*.json"),
    "echo_4o": ("*.jsonl", "*/*.jsonl", "*/json/*.jsonl", "*.parquet"),
    "musar": ("*.parquet", "*/*.parquet"),
}
SINGLE = ("scenes", "table")  # kinds whose source is one file


def recognise(origin: Origin) -> str:
    path = origin.path
    if davis.recognises(path):
        return "davis"
    if not path.is_dir():
        return _of_file(path)
    if found := [kind for kind in (*LAYOUTS, *SINGLE) if annotations(path, kind)]:
        if len(found) > 1:
            raise InputError(f"{path}: could be {' or '.join(found)}; name one file, or say which with kind=")
        return found[0]
    for file in having(TABLES, children(path)):  # one that cannot be read may well hold the captions
        try:
            _of_table(file)
        except InputError as error:
            raise InputError(f"{error}; to import the folder without this file, say kind=videos") from None
    return folders.kind_of(origin)


def annotations(path: Path, kind: str) -> list[Path]:
    """The annotation files of that kind in a folder."""
    if kind in SINGLE:
        files = having(TABLES + YAML, children(path))
        return [file for file in files if _quietly(file) == kind]
    for pattern in LAYOUTS[kind]:
        if files := [file for file in listed(path.glob(pattern)) if _quietly(file) == kind]:
            if kind == "opens2v" and len({file.parent for file in files}) > 1:
                names = ", ".join(sorted({file.parent.name for file in files}))
                raise InputError(f"{path}: has annotations in each of {names}; give one of those folders as the source")
            return files
    return []


def _of_file(file: Path) -> str:
    suffix = file.suffix.lower()
    if suffix in VIDEOS | IMAGES:
        return "videos" if suffix in VIDEOS else "images"
    if suffix in (*YAML, ".txt"):
        return "scenes"
    if suffix not in TABLES:
        advice = "save a spreadsheet as CSV in UTF-8, unpack an archive, or say kind=videos for a video"
        raise InputError(f"{file}: is no kind of file that can be imported; {advice}")
    return _of_table(file)


def _of_table(file: Path) -> str:
    first = next(rows(file), None)
    if first is None:
        raise InputError(f"{file}: holds no rows")
    if isinstance(first.data, InputError) and file.suffix.lower() not in CSV:
        raise InputError(f"{file}: {first.place}: {first.data}")
    names = {column_name(name) for name in first.fields}
    if file.suffix.lower() in CSV:
        return "table"
    if marks := [kind for mark, kind in MARKS.items() if mark in names]:
        return marks[0]
    if first.key:
        return "scenes"  # one mapping: a single scene, or a benchmark's cases
    # {video, prompt} is both. As a scene, no field of a later row can be overlooked.
    if (
        "prompt" in first.fields
        and not (names & KNOWN_COLUMNS) - {"video", "prompt"}
        and file.suffix.lower() not in PARQUET
    ):
        return "scenes"
    if names & {*MEDIA_COLUMNS}:
        return "table"
    raise InputError(f"{file}: no known format has the fields {', '.join(sorted(names)) or 'of its first row'}")


def _quietly(file: Path) -> str | None:
    """For a file that merely lies in the folder. YAML, or one JSON mapping, may be anything, so it goes by its name."""
    try:
        if file.suffix.lower() in YAML:
            return "scenes" if file.stem.lower() == "scenes" else None
        kind = _of_table(file)
        return None if kind == "scenes" and next(rows(file)).key and file.stem.lower() != "scenes" else kind
    except InputError:
        return None
