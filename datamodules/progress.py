"""A progress bar for checks, which leaves nothing behind it."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

Item = TypeVar("Item")


def tracked(items: Iterable[Item], description: str) -> Iterable[Item]:
    console = Console(stderr=True)
    return track(items, escape(description), console=console, transient=True, disable=not console.is_terminal)
