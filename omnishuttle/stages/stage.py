"""A unit of work, named by what determines its result."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

# Raise a kind's number when its maths changes. Its stages, and all that follow them, then get new keys.
VERSIONS = {
    "supervised": 1,
    "pairs": 1,
    "reward_model": 1,
    "feedback": 1,
    "sample": 1,
    "score": 1,
    "score_reward": 1,
    "array": 1,
    "cache": 1,
}
STORE_VERSION = 1


def determinants(value: Any) -> Any:
    """Settings less their places: what has a fingerprint is known by that, and an encoder's `source` is left out."""
    if isinstance(value, dict):
        if "fingerprint" in value:
            return {key: value[key] for key in ("fingerprint", "weight") if key in value}
        return {key: determinants(item) for key, item in value.items() if key != "source"}
    if isinstance(value, list | tuple):
        return [determinants(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


@dataclass(frozen=True, eq=False)
class Stage:
    """`settings` is all that the stage reads, as plain data."""

    name: str
    kind: str
    settings: dict[str, Any]
    parents: dict[str, "Stage"] = field(default_factory=dict)

    @cached_property
    def identity(self) -> dict[str, Any]:
        parents = {role: parent.key for role, parent in self.parents.items()}
        return {"kind": self.kind, "version": VERSIONS[self.kind], "parents": parents, **determinants(self.settings)}

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()
        return f"{self.name}-{digest[:16]}"

    @property
    def steps(self) -> int:
        return self.settings.get("optimisation", {}).get("steps", 0)

    def lineage(self) -> Iterator["Stage"]:
        """Its ancestors, parents before children, and then itself. A shared ancestor may come twice."""
        for parent in self.parents.values():
            yield from parent.lineage()
        yield self


@dataclass(frozen=True)
class StageFolder:
    """A stage's place in the store. It is finished once `result/` exists, which appears whole or not at all."""

    path: Path

    @property
    def result(self) -> Path:
        return self.path / "result"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def events(self) -> Path:
        return self.path / "tensorboard"

    @property
    def progress(self) -> Path:
        return self.path / "progress.json"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    @property
    def error(self) -> Path:
        return self.path / "error.txt"

    @property
    def record(self) -> Path:
        return self.path / "stage.json"

    @property
    def lock(self) -> Path:
        return self.path / "lock"

    @property
    def submissions(self) -> Path:
        return self.path / "slurm"

    @property
    def finished(self) -> bool:
        return self.result.is_dir()

    def fail(self, cause: str) -> None:
        """Leave one line for the user. The first to fail has the cause, so a later line is dropped."""
        with suppress(FileExistsError), self.error.open("x", encoding="utf-8") as file:
            file.write(" ".join(cause.split())[:500])


@dataclass(frozen=True)
class Store:
    path: Path

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Store":
        return cls(Path(str(config["store"])).expanduser().absolute())

    @property
    def index(self) -> Path:
        return self.path / "index"

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    def __getitem__(self, stage: Stage) -> StageFolder:
        """A stage that fills the cache is kept in it, so that it does not outlive its entries."""
        return StageFolder((self.cache if stage.kind == "cache" else self.path) / stage.key)
