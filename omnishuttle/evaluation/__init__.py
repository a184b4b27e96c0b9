"""`omnishuttle evaluate`: scores of any method's videos. PyTorch is imported once the settings are found good."""

from typing import Any

from rich.console import Console

from omnishuttle.catalogue import Catalogue
from omnishuttle.evaluation.settings import read_settings


def evaluate(config: dict[str, Any], catalogue: Catalogue, console: Console) -> bool:
    """`config` has the keys of `conf/evaluate.yaml`. Gives whether every case could be scored."""
    settings = read_settings(config)
    from omnishuttle.evaluation.command import run

    return run(settings, config, console)
