"""Text files, a line at a time."""

from collections.abc import Iterator
from pathlib import Path

from datamodules.reading import reading


def text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    with reading(path, "UTF-8 text", UnicodeError), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if text := line.strip():
                yield number, text
