"""CSV, JSON, JSON Lines and Parquet, a row at a time."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from components.errors import InputError
from components.perception.base import require
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.reading import reading
from datamodules.scenes.documents import JSON, LINES, parse_json
from datamodules.scenes.messages import Model, validated
from datamodules.text import text_lines

CSV, PARQUET = (".csv", ".tsv"), (".parquet",)
TABLES = CSV + JSON + LINES + PARQUET
MEDIA_COLUMNS = ("video", "file_path", "video_path", "image_path", "image", "file_name")
HEADER_LINES = 20  # within which a CSV file's header must come


@dataclass(frozen=True)
class Row:
    file: Path
    place: str
    data: Any  # an InputError if the row cannot be read
    key: str = ""  # in a JSON file that is one mapping

    @property
    def fields(self) -> Fields:
        return self.data if isinstance(self.data, dict) else {}

    def parsed(self, model: type[Model]) -> Model:
        if isinstance(self.data, InputError):
            raise self.data
        return validated(model, self.data, self.file.parent)

    def entry(self, name: object, model: type[Model], make: Callable[[Model, Workspace], Fields]) -> Entry:
        """The row is validated only when its scene is asked for."""
        where = f"{self.file}: {self.place}"
        return Entry(str(name or f"{self.file.stem} {self.place}"), where, lambda at: make(self.parsed(model), at))


def extra(name: str) -> ModuleType:
    require(name.partition(".")[0], "data")
    return import_module(name)


def rows(file: Path) -> Iterator[Row]:
    suffix = file.suffix.lower()
    if suffix not in TABLES:
        raise InputError(f"{file}: a table's name must end in one of {', '.join(TABLES)}")
    read = _csv if suffix in CSV else _json if suffix in JSON else _json_lines if suffix in LINES else _parquet
    return read(file)


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def _csv(file: Path) -> Iterator[Row]:
    with reading(file, "CSV in UTF-8", UnicodeError), file.open(encoding="utf-8-sig", newline="") as text:
        skipped, delimiter, header = _header(list(islice(text, HEADER_LINES)))
        text.seek(0)
        reader = csv.reader(islice(text, skipped, None), delimiter=delimiter, skipinitialspace=True, strict=True)
        line = skipped + 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)) and [*map(column_name, cells)] != header:
                    yield Row(file, f"line {line}", _named(cells, header, delimiter))
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line}: not valid CSV ({error}); check its quotes") from None


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line, delimiter and names. Spreadsheets may put a title above it, and use ; or tabs."""
    for number, line in enumerate(lines, 1):
        splits = {mark: next(csv.reader([line[:10_000]], delimiter=mark, skipinitialspace=True), []) for mark in ",;\t"}
        delimiter = max(splits, key=lambda mark: len(splits[mark]))
        header = [column_name(cell) for cell in splits[delimiter]]
        if {*header} & {*MEDIA_COLUMNS}:
            if repeated := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"line {number}: column {repeated[0]!r} is given twice")
            return number, delimiter, header
    raise InputError(f"has no header that names the files' column; call it one of {', '.join(MEDIA_COLUMNS)}")


def _named(cells: list[str], header: list[str], delimiter: str) -> Fields | InputError:
    last = max(position for position, name in enumerate(header) if name)
    if any(map(str.strip, cells[last + 1 :])):
        return InputError(f"has more cells than the header has names; put quotes around text that holds {delimiter!r}")
    padded = [*cells, *[""] * len(header)]
    return {name: cell.strip() for name, cell in zip(header, padded, strict=False) if name}


def _json_lines(file: Path) -> Iterator[Row]:
    for number, line in text_lines(file):
        try:
            data = parse_json(line, "; JSON Lines holds one whole record on each line")
        except InputError as error:
            data = error
        yield Row(file, f"line {number}", data)


def _json(file: Path) -> Iterator[Row]:
    """The items of a list, or the values of a mapping."""
    ijson, count = extra("ijson"), 0
    with reading(file, "JSON in UTF-8", UnicodeError), file.open(encoding="utf-8-sig", newline="") as text:

        def whole() -> Any:
            text.seek(0)
            return ijson.from_iter(map(str.encode, iter(lambda: text.read(2**16), "")))

        try:
            if next(ijson.basic_parse(whole()))[0] == "start_array":
                for count, data in enumerate(ijson.items(whole(), "item", use_float=True), 1):
                    yield Row(file, f"record {count}", data)
            else:
                for key, data in ijson.kvitems(whole(), "", use_float=True):
                    count += 1
                    yield Row(file, f"record {json.dumps(key, ensure_ascii=False)}", data, key)
        except ijson.JSONError as error:
            report = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            cause, _, near = (" ".join(part.split()) for part in report.split("(right here)")[0].partition("\n"))
            hint = "; a file with one record on each line must be named .jsonl" if "trailing" in cause else ""
            hint += "; write null in place of NaN or Infinity" if re.search(r"\b(NaN|Infinity)", near) else ""
            raise InputError(f"after {count} records: not valid JSON near {near!r} ({cause}){hint}") from None


def _parquet(file: Path) -> Iterator[Row]:
    """Buffered, because a row group may be the whole file."""
    parquet, failure = extra("pyarrow.parquet"), extra("pyarrow").ArrowException
    with reading(file, "Parquet", failure), parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as table:
        batches = table.iter_batches(batch_size=32, use_threads=False)
        for number, data in enumerate((data for batch in batches for data in batch.to_pylist()), 1):
            yield Row(file, f"row {number}", data)
