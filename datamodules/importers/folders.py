"""Plain folders: of videos, of images, or of a sub-folder of photos for each subject."""

import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from components.errors import InputError
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.importers.paths import IMAGES, VIDEOS, Origin, children, having, stemmed, walk
from datamodules.text import text_lines

OTHER_PHOTOS = 4  # reference sets of a photo


def videos(origin: Origin) -> Iterator[Entry]:
    """An image counts only if it has a caption to itself, or thumbnails and posters would be trained on."""
    for files, captions in _folders(origin):
        taken = {_stem(file) for file in having(VIDEOS, files)}
        for file in having(VIDEOS | IMAGES, files):
            if file.suffix.lower() in VIDEOS or (_stem(file) in captions and _stem(file) not in taken):
                yield _entry(origin, file, captions)


def images(origin: Origin) -> Iterator[Entry]:
    for files, captions in _folders(origin):
        yield from (_entry(origin, file, captions) for file in having(IMAGES, files))


def photos(origin: Origin) -> Iterator[Entry]:
    """Each photo is a target, with the next photos of its folder as its reference sets."""
    for files, captions in _folders(origin):
        pictures = having(IMAGES, files)
        for index, file in enumerate(pictures):
            others = [pictures[(index + n) % len(pictures)] for n in range(1, min(len(pictures), OTHER_PHOTOS + 1))]
            name = _name(origin, file)
            make = partial(_photo, file, captions.get(_stem(file)), others, str(Path(name).parent))
            yield Entry(stemmed(name), str(file), make)


def kind_of(origin: Origin) -> str:
    in_folders = loose = captioned = False
    for depth, (files, captions) in enumerate(_folders(origin)):
        if having(VIDEOS, files):
            return "videos"
        pictures = having(IMAGES, files)
        captioned |= any(_stem(file) in captions for file in pictures)
        loose |= bool(pictures) and not depth
        in_folders |= bool(pictures) and bool(depth)
    if not (loose or in_folders):
        raise InputError(f"{origin.path}: holds no videos, images or annotation files; unpack any archives first")
    if captioned and not in_folders:
        return "images"
    raise InputError(f"{origin.path}: say kind=photos if each folder shows one subject, or else kind=images")


def _folders(origin: Origin) -> Iterator[tuple[list[Path], dict[str, Path]]]:
    single = not origin.path.is_dir()
    for files in [children(origin.path.parent)] if single else walk(origin.path, origin.exclude):
        yield [origin.path] if single else files, {_stem(file): file for file in having([".txt"], files)}


def _stem(file: Path) -> str:
    return unicodedata.normalize("NFC", file.stem)


def _name(origin: Origin, file: Path) -> str:
    return file.name if file == origin.path else file.relative_to(origin.path).as_posix()


def _entry(origin: Origin, file: Path, captions: dict[str, Path]) -> Entry:
    name = _name(origin, file)
    return Entry(stemmed(name), str(file), partial(_fields, file, captions.get(_stem(file)), name))


def _fields(file: Path, caption: Path | None, source: str, _: Workspace) -> Fields:
    if str(file).encode(errors="replace").decode() != str(file):
        raise InputError("its name is not UTF-8, so a scene file cannot hold it; rename it")
    prompt = " ".join(line for _, line in text_lines(caption)) if caption else ""
    return {"video": file, "prompt": prompt, "source": source}


def _photo(file: Path, caption: Path | None, others: list[Path], source: str, workspace: Workspace) -> Fields:
    if not others:
        raise InputError("is the only photo in its folder; a subject needs two, so that one can be the reference")
    subject = {
        "name": file.parent.name.replace("_", " "),
        "references": others[:1],
        "alternate_references": [[other] for other in others[1:]],
    }
    return {**_fields(file, caption, source, workspace), "subjects": [subject]}
