"""Telling a user why a stage starts anew, when the one that their `out` was working on is unfinished."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from callbacks.checkpoints import last_step
from components.files import write_text
from omnishuttle.stages.stage import Stage, StageFolder, Store

UNSET = "unset"


def read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}


def ledger(store: Store, run: Path) -> Path:
    """The keys that a run last had, by stage name. It is in the store, since it is of no use without it."""
    return store.path / ".runs" / f"{hashlib.sha256(bytes(run.resolve())).hexdigest()[:16]}.json"


def remember(store: Store, run: Path, stages: Sequence[Stage]) -> None:
    write_text(ledger(store, run), json.dumps({stage.name: stage.key for stage in stages}))


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key, UNSET), new.get(key, UNSET), f"{path}.{key}".lstrip("."))
    elif old != new:
        content = path.endswith(".fingerprint")
        yield f"{path.removesuffix('.fingerprint')}: other content" if content else f"{path}: {old} -> {new}"


def changed_settings(store: Store, old_key: str, stage: Stage) -> Iterator[str]:
    """Its own, and those of the ancestors that have new keys too."""
    if not (old := read(StageFolder(store.path / old_key).record).get("identity")):
        yield f"{stage.name} has other settings"
        return
    new = json.loads(json.dumps(stage.identity))
    for role in sorted(old["parents"].keys() & stage.parents.keys()):
        if (parent := old["parents"].pop(role)) != new["parents"].pop(role):
            yield from changed_settings(store, parent, stage.parents[role])
    yield from (f"{stage.name} {line}" for line in differences(old, new))


def abandoned(store: Store, run: Path, stages: Sequence[Stage]) -> Iterator[str]:
    """A paragraph for each stage that this run began, did not finish, and now has another key for."""
    before = read(ledger(store, run))
    for stage in stages:
        old = StageFolder(store.path / before.get(stage.name, stage.key))
        if old != store[stage] and old.record.exists() and not old.finished:
            lines = dict.fromkeys(changed_settings(store, old.path.name, stage))
            step = last_step(old.checkpoints)
            kept = f"Its checkpoint at step {step} is kept in {old.checkpoints}; the old settings continue from it."
            yield "\n  ".join(
                [
                    f"{stage.key} does not continue the unfinished {old.path.name}, as these settings changed:",
                    *lines,
                    kept if step else "It had saved no checkpoint.",
                ]
            )
