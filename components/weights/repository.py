"""A model's files, in a folder or on the Hugging Face Hub. A hub file is downloaded when it is first needed."""

import json
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from components.errors import InputError

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.safetensors)(?<!\.json)")
WAN_OWNER = "Wan-AI"  # download tools make a folder of this name, which must not hide the hub's other Wan models


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def anchored(source: str | os.PathLike[str]) -> str:
    """A path made absolute, so that it can be stored and opened from elsewhere. A hub id stays as it is."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    return str(path.absolute()) if str(source) and os.path.exists(path) else str(source)  # noqa: PTH110 (never raises)


@dataclass(frozen=True)
class Repository:
    source: str
    folder: Path | None = None
    hub_files: frozenset[str] = frozenset()

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> "Repository":
        """The hub is asked only about `owner/name` where no folder is called `owner`; all else is a path."""
        source = anchored(source)
        if os.path.isdir(source):  # noqa: PTH112 (never raises)
            return cls(source, Path(source))
        if os.path.exists(source):  # noqa: PTH110 (never raises)
            raise InputError(f"{source}: is a file; give the model's folder")
        owner = source.partition("/")[0]
        if not HUB_ID.fullmatch(source) or (owner != WAN_OWNER and os.path.isdir(owner)):  # noqa: PTH112
            raise InputError(f"{source or repr(source)}: no such file or folder")
        return on_hub(source)

    def where(self, name: str) -> str:
        return f"{self.source}/{name}".rstrip("/")

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file() if self.folder else name in self.hub_files

    def require(self, name: str) -> str:
        if not self.has(name):
            raise InputError(f"{self.where(name)}: no such file")
        return name

    def path(self, name: str) -> Path:
        self.require(name)
        if self.folder:
            return self.folder / name
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.source, name))
        except Exception as error:  # the hub's HTTP libraries share no base class
            raise InputError(f"{self.where(name)}: cannot be downloaded ({first_line(error)})") from error

    def json(self, name: str) -> dict[str, Any]:
        path = self.path(name)
        try:
            content = json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{self.where(name)}: cannot be read as JSON ({first_line(error)})") from None
        if not isinstance(content, dict):
            raise InputError(f"{self.where(name)}: must hold a JSON object")
        return content

    def shards(self, stem: str) -> tuple[str, ...]:
        """The names of `stem.safetensors`, or of the shards that its index lists. All of them exist."""
        index = f"{stem}.safetensors.index.json"
        if not self.has(index):
            return (self.require(f"{stem}.safetensors"),)
        files = self.json(index).get("weight_map")
        if not isinstance(files, dict) or not files or any(Path(str(f)).name != f for f in files.values()):
            raise InputError(f"{self.where(index)}: weight_map must name files in the same folder")
        return tuple(self.require((Path(stem).parent / file).as_posix()) for file in sorted(set(files.values())))


@lru_cache
def on_hub(name: str) -> Repository:
    """When the hub does not answer, as on many compute nodes, what was downloaded before serves as the folder."""
    import huggingface_hub as hub
    from huggingface_hub.errors import CacheNotFound, RepositoryNotFoundError

    try:
        return Repository(name, hub_files=frozenset(hub.list_repo_files(name)))
    except RepositoryNotFoundError:
        problem = "the Hugging Face Hub has no such model that you may read"
    except Exception as error:  # the hub's HTTP libraries share no base class
        problem = f"asking the Hugging Face Hub for it failed ({first_line(error)})"
    try:
        downloaded = hub.scan_cache_dir().repos
    except CacheNotFound:
        downloaded = frozenset()
    for repo in downloaded:
        if (repo.repo_type, repo.repo_id) == ("model", name) and "main" in repo.refs:
            return Repository(name, repo.refs["main"].snapshot_path)
    raise InputError(f"{name}: no such folder, and {problem}")
