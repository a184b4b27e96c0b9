"""A set and a table that live on disk, so that memory does not grow with a data set."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import finalize

from filelock import FileLock

from components.files import atomic_path
from datamodules.reading import reading

VERSION = 1


class Seen:
    def __init__(self) -> None:
        self.database = sqlite3.connect("", check_same_thread=False)  # a temporary file, which SQLite removes
        self.database.execute("CREATE TABLE seen (key BLOB PRIMARY KEY) WITHOUT ROWID")
        finalize(self, self.database.close)

    def add(self, key: str) -> bool:
        """Whether it is new."""
        return self.database.execute("INSERT OR IGNORE INTO seen VALUES (?)", [_bytes(key)]).rowcount == 1


@dataclass(frozen=True)
class Lookup:
    """The values of a large file by key. The first job to ask indexes it, and the others wait for that."""

    file: Path
    pairs: Callable[[Path], Iterable[tuple[str, Any]]]

    def get(self, key: str, folder: Path) -> Any:
        address = f"{self._index(folder).as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            found = database.execute("SELECT value FROM pairs WHERE key = ?", [_bytes(key)]).fetchone()
        return json.loads(found[0]) if found else None

    def _index(self, folder: Path) -> Path:
        with reading(self.file, "a file"):
            status = self.file.stat()
        identity = (VERSION, str(self.file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        index = folder / "indexes" / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]}.sqlite"
        if not index.exists():
            index.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(index.with_suffix(".lock")):
                if not index.exists():
                    self._build(index)
        return index

    def _build(self, index: Path) -> None:
        with atomic_path(index) as draft, closing(sqlite3.connect(draft)) as database:
            database.execute("CREATE TABLE pairs (key BLOB PRIMARY KEY, value TEXT)")
            rows = ((_bytes(key), json.dumps(value)) for key, value in self.pairs(self.file))
            database.executemany("INSERT OR REPLACE INTO pairs VALUES (?, ?)", rows)
            database.commit()


def _bytes(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
