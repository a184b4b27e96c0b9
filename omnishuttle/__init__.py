"""OmniShuttle: videos that keep their subjects' identities and follow boxes and tracks.

Each name is imported when it is first used, so that `--help` does not wait for PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Camera",
    "InputError",
    "Pipeline",
    "Scene",
    "Subject",
    "import_scenes",
    "load_metrics",
    "load_scenes",
    "view_video",
]
_MODULES = {
    "InputError": "components.errors",
    "Pipeline": "omnishuttle.pipeline",
    "import_scenes": "datamodules.importers",
    "load_metrics": "omnishuttle.evaluation.choosing",
    "view_video": "omnishuttle.evaluation.cases",
}

if TYPE_CHECKING:
    from components.errors import InputError
    from datamodules.importers import import_scenes
    from datamodules.scenes import Camera, Scene, Subject, load_scenes
    from omnishuttle.evaluation.cases import view_video
    from omnishuttle.evaluation.choosing import load_metrics
    from omnishuttle.pipeline import Pipeline
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES.get(name, "datamodules.scenes")), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
