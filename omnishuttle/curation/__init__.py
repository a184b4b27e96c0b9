"""`omnishuttle curate`: from footage to training scenes. PyTorch is imported once the settings are found good."""

from typing import Any

from rich.console import Console

from omnishuttle.catalogue import Catalogue
from omnishuttle.curation.settings import read_settings


def curate(config: dict[str, Any], catalogue: Catalogue, console: Console, slurm: dict[str, Any] | None = None) -> bool:
    """`config` has the keys of `conf/curate.yaml`. Gives whether there is anything to train on."""
    settings = read_settings(config)
    from omnishuttle.curation.command import run

    return run(settings, console, slurm)
