"""One transformer's safetensors, seen under our parameter names and read a tensor at a time."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from torch import Tensor

from components.errors import InputError
from components.weights.names import POINTWISE, TRANSFORMER, renamed
from components.weights.repository import Repository, first_line

FLOATS = ("F64", "F32", "F16", "BF16")
HASHED_WHOLE = 2**26  # numbers in a checkpoint, up to which its fingerprint reads all of them
HASHED_ROWS = 8  # of each matrix in a larger one


class Entry(NamedTuple):
    file: Path
    key: str  # as the file has it
    shape: tuple[int, ...]  # as our parameter has it
    dtype: str


@contextmanager
def opened(file: Path, backend: str = "pread") -> Iterator[Any]:
    """Not mapped by default: Linux refuses to map a file larger than its memory, and a 14B expert is 29 GB."""
    try:
        with safe_open(file, "pt", backend=backend) as tensors:
            yield tensors
    except (SafetensorError, OSError) as error:
        raise InputError(f"{file}: cannot be read as safetensors ({first_line(error)})") from None


def byte_spans(file: Path) -> dict[str, tuple[int, int]]:
    """Where each tensor lies in a valid file. Safetensors itself reads a whole tensor to give one row of it."""
    with file.open("rb") as stream:
        length = int.from_bytes(stream.read(8), "little")
        header = json.loads(stream.read(length))
    offsets = {key: value["data_offsets"] for key, value in header.items() if key != "__metadata__"}
    return {key: (8 + length + start, 8 + length + end) for key, (start, end) in offsets.items()}


@dataclass(frozen=True)
class Checkpoint:
    """Nothing is downloaded or opened until it is needed, and no file is kept open."""

    repository: Repository
    files: tuple[str, ...]
    foreign: bool = False  # whether the keys are Wan's, diffusers' or a release's

    @classmethod
    def of_file(cls, path: str | Path, *, foreign: bool = False) -> "Checkpoint":
        path = Path(path).absolute()
        repository = Repository(str(path.parent), path.parent)
        return cls(repository, (repository.require(path.name),), foreign)

    @property
    def where(self) -> str:
        first = self.files[0]
        return self.repository.where(first if len(self.files) == 1 else first.rpartition("/")[0])

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """What the files' headers say, by our names."""
        entries: dict[str, Entry] = {}
        for file in map(self.repository.path, self.files):
            with opened(file) as tensors:
                for key in tensors.keys():  # noqa: SIM118 (not a mapping)
                    name, header = renamed(key, TRANSFORMER) if self.foreign else key, tensors.get_slice(key)
                    shape = tuple(header.get_shape())
                    if POINTWISE.fullmatch(name) and set(shape[2:]) == {1}:
                        shape = shape[:2]
                    if name in entries:
                        raise InputError(f"{self.where}: holds {name} twice, as {entries[name].key} and {key}")
                    entries[name] = Entry(file, key, shape, header.get_dtype())
        return entries

    def read(self, name: str) -> Tensor:
        entry = self.entries[name]
        with opened(entry.file) as tensors:
            return tensors.get_tensor(entry.key).reshape(entry.shape)

    def fingerprint(self) -> str:
        """A hash of names, shapes and values, whatever the path, the layout and the sharding.

        Of a large checkpoint it reads every vector, but only some rows of each matrix. Training changes those too.
        """
        whole = sum(math.prod(entry.shape) for entry in self.entries.values()) <= HASHED_WHOLE
        spans = {file: byte_spans(file) for file in {entry.file for entry in self.entries.values()}}
        digest = hashlib.sha256()
        for name, entry in sorted(self.entries.items()):
            digest.update(f"{name} {entry.shape} {entry.dtype}".encode())
            start, end = spans[entry.file][entry.key]
            rows = 1 if whole or len(entry.shape) < 2 else max(1, entry.shape[0])
            size = (end - start) // rows
            with entry.file.open("rb") as file:
                for row in range(0, rows, max(1, rows // HASHED_ROWS)):
                    file.seek(start + row * size)
                    digest.update(file.read(size))
        return digest.hexdigest()
