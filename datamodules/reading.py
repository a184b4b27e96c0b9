"""Turning a failure to read a file into one line that says where it happened."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from components.errors import InputError
from datamodules.limits import MAX_ANY_FILE_BYTES


def escaped(text: object) -> str:
    """Escape line breaks and other control characters, which file names and field names can hold."""
    line = str(text)
    return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def spellings(name: str) -> list[str]:
    """A path as it is written, and then without what Windows does to slashes and macOS to accents."""
    slashed = name.replace("\\", "/")
    forms = dict.fromkeys([name, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))])
    return [os.path.expanduser(form) for form in forms]  # noqa: PTH111 (Path's raises on "~name.png")


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put `where` in front of any InputError, so that inner code need only name the cause."""
    try:
        yield
    except InputError as error:
        raise type(error)(escaped(f"{where}: {error}")) from None


@contextmanager
def reading(path: Path, kind: str, *failures: type[Exception]) -> Iterator[None]:
    """Report a missing file, and a library's `failures` to read it as `kind`, under the file's name."""
    expected: tuple[type[Exception], ...] = (OSError, *failures)
    with located(path):
        try:
            if not path.is_file():
                raise InputError(f"is not a file; expected {kind}" if path.exists() else "no such file")
            if path.stat().st_size > MAX_ANY_FILE_BYTES:
                raise InputError(f"is larger than the limit of {MAX_ANY_FILE_BYTES >> 30} GiB")
            yield
        except InputError:
            raise
        except expected as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot be read as {kind} ({reason})") from None
