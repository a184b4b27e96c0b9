"""OmniShuttle: videos that keep their subjects' identities and follow boxes and tracks.

Each name is imported when it is first used, so that `--help` does not wait for PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Camera", "InputError", "Pipeline", "Scene", "Subject", "load_scenes"]

if TYPE_CHECKING:
    from components.errors import InputError
    from datamodules.scenes import Camera, Scene, Subject, load_scenes
    from omnishuttle.pipeline import Pipeline
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"InputError": "components.errors", "Pipeline": "omnishuttle.pipeline"}.get(name, "datamodules.scenes")
        return getattr(import_module(module), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
