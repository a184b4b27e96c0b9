"""Scenes: the one record for a training clip, a generation request and a benchmark case.

Describing and loading scenes needs neither PyTorch nor PyAV, so the two functions that do are imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from datamodules.scenes.loading import load_scenes
from datamodules.scenes.schema import Camera, Scene, Subject, parse_scene

if TYPE_CHECKING:
    from datamodules.scenes.checks import check_files
    from datamodules.scenes.preparation import prepare
else:

    def __getattr__(name: str) -> object:
        module = {"check_files": "checks", "prepare": "preparation"}.get(name)
        if module is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{module}"), name)


__all__ = ["Camera", "Scene", "Subject", "check_files", "load_scenes", "parse_scene", "prepare"]
