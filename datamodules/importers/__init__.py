"""Public data sets, other trainers' files and plain folders, as scenes. What a source lacks is left empty."""

from datamodules.importers.entries import Entry
from datamodules.importers.importing import KINDS, import_scenes, list_entries

__all__ = ["KINDS", "Entry", "import_scenes", "list_entries"]
