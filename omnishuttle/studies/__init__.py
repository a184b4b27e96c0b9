"""`omnishuttle study`: a blind comparison of methods by people, and its tally."""

from typing import Any

from rich.console import Console

from components.errors import InputError
from omnishuttle.catalogue import Catalogue
from omnishuttle.studies.settings import read_design, read_returns

USAGE = (
    "give scenes= and videos= to make a page, or answers= to tally one, as in: omnishuttle study out=DIR answers=DIR"
)


def study(config: dict[str, Any], catalogue: Catalogue, console: Console) -> bool:
    """`config` has the keys of `conf/study.yaml`."""
    try:
        if config["answers"] is not None:
            returns = read_returns(config)
            from omnishuttle.studies.results import write_results

            write_results(returns, console)
        elif config["scenes"] is not None and config["videos"] is not None:
            design = read_design(config)
            from omnishuttle.studies.page import make_page

            make_page(design, console)
        else:
            raise InputError(USAGE)
    except OSError as error:
        raise InputError(f"out={config['out']}: cannot be written ({error.strerror or error})") from None
    return True
