"""Text files, a line at a time."""

from collections.abc import Iterator
from pathlib import Path

from components.errors import InputError
from datamodules.limits import MAX_LINE_CHARACTERS
from datamodules.reading import reading


def text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    with reading(path, "UTF-8 text", UnicodeError), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(f"line {number}: is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
            if text := line.strip():
                yield number, text
