"""An on-disk index of a scenes file, from which training reads one scene at a time."""

from datamodules.index.building import build_index
from datamodules.index.manifest import SceneIndex

__all__ = ["SceneIndex", "build_index"]
