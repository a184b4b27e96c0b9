"""Naming a user's own classes by their source, so that nothing made before an edit is taken for a result of it."""

import ast
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path
from typing import Any

from components.errors import InputError
from datamodules.fingerprints import digest_of
from datamodules.reading import reading

OURS = {"callbacks", "components", "datamodules", "lightning_modules", "omnishuttle"}  # they go by version numbers
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def own_code(config: Any) -> dict[str, str]:
    """A hash for each `_target_` in `config` that is not OmniShuttle's."""
    return {target: code_of(target) for target in sorted(set(_targets(config))) if _package(target) not in OURS}


def check_unedited(code: Mapping[str, str]) -> None:
    for target, digest in code.items():
        if code_of(target) != digest:
            raise InputError(f"{target}: its code has changed since this run was planned; run the command again")


def code_of(target: str) -> str:
    """Of the file that defines it and all that this imports, apart from libraries. Comments and layout do not count."""
    sources: dict[str, str] = {}
    waiting = [*_parents(target)]
    while waiting:
        name = waiting.pop()
        if name in sources or not (_package(name) == _package(target) or _is_users(_package(name))):
            continue
        spec = _find(name)
        if spec and spec.origin and spec.origin.endswith(".py"):
            with reading(file := Path(spec.origin), "Python", SyntaxError):
                tree = ast.parse(file.read_bytes(), file.name)
            sources[name] = ast.unparse(tree)
            waiting += (parent for imported in _imports(tree, spec.parent) for parent in _parents(imported))
    return digest_of(sources)


def _targets(config: Any) -> Iterator[str]:
    if isinstance(config, Mapping):
        for key, value in config.items():
            yield from [str(value)] if key == "_target_" else _targets(value)
    elif isinstance(config, list):
        for item in config:
            yield from _targets(item)


def _package(name: str) -> str:
    return name.partition(".")[0]


def _parents(name: str) -> Iterator[str]:
    """`a.b.c` gives `a`, `a.b` and itself. Any of them may be a module."""
    return accumulate(name.split("."), "{}.{}".format)


def _find(name: str) -> ModuleSpec | None:
    try:
        return find_spec(name)
    except Exception:  # it imports the parents, whose faults are reported when the class is built
        return None


def _is_users(package: str) -> bool:
    spec = None if package in OURS or package in sys.stdlib_module_names else _find(package)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(LIBRARY_FOLDERS.isdisjoint(Path(place).parts) for place in places if place)


def _imports(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
