"""Naming a user's own classes by their source, so that nothing made before an edit is taken for a result of it."""

import ast
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from components.errors import InputError
from datamodules.fingerprints import digest_of
from datamodules.reading import reading

OURS = {"callbacks", "components", "datamodules", "lightning_modules", "omnishuttle"}  # they go by version numbers
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class Module(NamedTuple):
    name: str
    file: Path


def own_code(config: Any) -> dict[str, str]:
    """A hash for each `_target_` in `config` that is not OmniShuttle's."""
    return {target: code_of(target) for target in sorted(set(_targets(config))) if _package(target) not in OURS}


def check_unedited(code: Mapping[str, str]) -> None:
    for target, digest in code.items():
        if code_of(target) != digest:
            raise InputError(f"{target}: its code has changed since this run was planned; run the command again")


def code_of(target: str) -> str:
    """Of the file that defines it and all that this imports, apart from other libraries. Nothing is run."""
    sources: dict[str, str] = {}
    waiting = [target]
    while waiting:
        for module in _modules(waiting.pop()):
            if module.name not in sources and (_package(module.name) == _package(target) or _is_users(module)):
                tree = _parsed(module.file)
                sources[module.name] = ast.unparse(tree)
                waiting += _imports(tree, module)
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


def _modules(name: str) -> Iterator[Module]:
    """The source files along a dotted name. `find_spec` alone would import all but the last."""
    parts = name.split(".")
    spec = find_spec(parts[0]) if parts[0] not in ("", "__main__", *OURS, *sys.stdlib_module_names) else None
    for depth in range(1, len(parts) + 1):
        if spec and spec.origin and spec.origin.endswith(".py"):
            yield Module(".".join(parts[:depth]), Path(spec.origin))
        if not (spec and spec.submodule_search_locations) or depth == len(parts):
            return
        spec = PathFinder.find_spec(parts[depth], list(spec.submodule_search_locations))


def _is_users(module: Module) -> bool:
    return LIBRARY_FOLDERS.isdisjoint(module.file.parts)


def _parsed(file: Path) -> ast.AST:
    """Less its comments and docstrings."""
    with reading(file, "Python", SyntaxError):
        tree = ast.parse(file.read_bytes(), file.name)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree


def _imports(tree: ast.AST, module: Module) -> Iterator[str]:
    parts = module.name.split(".") + [""] * (module.file.name == "__init__.py")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = [*(parts[: -node.level] if node.level else ()), *filter(None, [node.module])]
            yield from (".".join([*start, alias.name]) for alias in node.names)
