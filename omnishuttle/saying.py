"""Lines for the terminal that may hold users' text."""

from rich.console import Console


def say(console: Console, *lines: str, style: str | None = None) -> None:
    """As they are, and unwrapped, so that a path can be copied."""
    for line in lines:
        console.print(line, style=style, markup=False, emoji=False, highlight=False, soft_wrap=True)
