"""Bringing a scenes file's index up to date. Only the parts whose text or files have changed are read again."""

import hashlib
import json
import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from components.errors import InputError
from components.files import write_text
from datamodules.fingerprints import digest_of, signature
from datamodules.index.manifest import Listed, SceneIndex, read_scene, set_aside_list
from datamodules.index.parts import VERSION, Part, cut, id_hash, index_part, write_tensors
from datamodules.progress import tracked
from datamodules.reading import located
from datamodules.scenes import load_scenes, schema
from datamodules.scenes.documents import LINES
from datamodules.scenes.loading import check_ids, listed_id
from datamodules.shards import check_most_work
from datamodules.text import text_lines

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """`map` over processes, if there is more than one item. Unlike a pool's own, it holds only a few at a time."""
    items = iter(items)
    first = list(islice(items, 2))
    if workers == 1 or len(first) < 2:
        yield from map(function, chain(first, items))
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))
    try:
        waiting: deque[Future[Result]] = deque()
        for item in chain(first, items):
            waiting.append(pool.submit(function, item))
            if len(waiting) > 4 * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
    finally:
        pool.shutdown(cancel_futures=True)


def build_index(file: Path, folder: Path, workers: int = 1) -> SceneIndex:
    """Any number of commands may do this at once, and one that is killed keeps the parts that it made."""
    file, folder = file.absolute(), folder.absolute() / f"v{VERSION}"
    streamed = file.suffix.lower() in LINES and not os.path.isdir(file)  # noqa: PTH112 (Path.is_dir can raise)
    mark = signature(file) if streamed else None
    latest = folder / "latest" / digest_of(schema.VERSION, str(file), mark)
    if mark and (index := if_fresh(latest, folder, workers)):
        return index
    lines = text_lines(file) if streamed else dumped(file)
    try:
        made = in_order(partial(index_part, folder=folder), cut(file, lines), workers)
        index = write_manifest(file, folder, list(tracked(made, f"Indexing {file.name}")))
        if mark:
            write_text(latest, index.path.name)
    except OSError as error:
        raise InputError(f"{folder}: the index of {file} cannot be written ({error.strerror or error})") from None
    return index


def dumped(path: Path) -> Iterator[tuple[int, str]]:
    """Scenes of any other kind of file, which is read whole each time, as JSON Lines."""
    for number, scene in enumerate(load_scenes(path), 1):
        yield number, json.dumps({**scene.model_dump(exclude_defaults=True), "id": scene.id}, default=os.fspath)


def if_fresh(latest: Path, folder: Path, workers: int) -> SceneIndex | None:
    """This asks the file system about every file that the scenes name, and reads none of them."""
    with suppress(OSError, InputError):
        index = SceneIndex(folder / latest.read_text())
        parts = [Part.named(folder, listed.name) for listed in index.parts]
        with closing(in_order(Part.content_if_fresh, parts, workers)) as contents:  # type: ignore[type-var]
            if all(content == listed.content for content, listed in zip(contents, index.parts, strict=True)):
                return index
    return None


def write_manifest(file: Path, folder: Path, made: list[tuple[str, str]]) -> SceneIndex:
    if not made:
        raise InputError(f"{file}: holds no scenes")
    parts, facts, ids, digest, count = [], [], [], hashlib.sha256(), 0
    causes: dict[int, str] = {}
    for name, content in made:
        rows, set_aside = Part.named(folder, name).table()
        parts.append(Listed(count, name, content))
        facts.append(rows["facts"].copy())
        numbered = enumerate(rows["id"].tolist(), count)
        ids.append(np.array([own or id_hash(listed_id(file, position)) for position, own in numbered], np.uint64))
        causes |= {count + row: cause for row, cause in set_aside.items()}
        digest.update(np.delete(rows["digest"], list(set_aside)).tobytes())
        count += len(rows)

    hashes = np.concatenate(ids)
    order = hashes.argsort(kind="stable")
    for place in np.flatnonzero(np.diff(hashes[order]) == 0):
        twins = {int(n): read_scene(file, folder, parts, int(n))[0] for n in order[place : place + 2]}
        with located(file):
            check_ids(twins.items())
    errors = [f"{read_scene(file, folder, parts, position)[0].where}: {cause}" for position, cause in causes.items()]
    check_most_work(errors, count)

    path = folder / f"{digest_of(str(file), parts)}.safetensors"
    positions = np.delete(np.arange(count, dtype="<u4"), list(causes))
    write_text(set_aside_list(path), "".join(f"{error}\n" for error in errors))
    blobs = {"positions": positions.tobytes(), "facts": np.concatenate(facts)[positions].tobytes()}
    write_tensors(path, blobs, file=str(file), fingerprint=digest.hexdigest(), parts=parts)
    return SceneIndex(path)
