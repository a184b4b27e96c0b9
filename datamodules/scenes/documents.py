"""JSON Lines, JSON and YAML as plain data. A repeated key is an error, where the parsers would keep only the last."""

import json
from collections.abc import Hashable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from components.errors import InputError
from datamodules.limits import MAX_FILE_BYTES
from datamodules.reading import located, reading

LINES, JSON, YAML = (".jsonl", ".ndjson"), (".json",), (".yaml", ".yml")
NULL, MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
YAML_HINTS = {
    "mapping values": "; put a plain space after each key's colon, and quotes around text that holds ': '",
    r"'\t'": "; indent with spaces, not tabs",
}


class TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert. YAML itself reads `010` as 8 and `no` as false."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        start: [(tag, pattern) for tag, pattern in resolvers if tag in (NULL, MERGE)]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: set[Hashable] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise InputError(f"line {key.start_mark.line + 1}: key {key.value!r} is given twice")
                seen.add(key.value)
        return node


def read_document(path: Path) -> Any:
    """The file's content. JSON Lines, and YAML with several documents, give a list."""
    with reading(path, "UTF-8 text", UnicodeError):
        suffix = path.suffix.lower()
        if suffix not in LINES + JSON + YAML:
            raise InputError(f"a scene file's name must end in one of {', '.join(LINES + JSON + YAML)}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"is larger than {MAX_FILE_BYTES >> 20} MiB; split it, or move tracks to array files")
        text = path.read_text(encoding="utf-8-sig")
        try:
            if not text.strip():
                return []
            return _yaml(text) if suffix in YAML else parse_json(text) if suffix in JSON else _json_lines(text)
        except RecursionError:
            raise InputError("is nested too deeply") from None


def _json_lines(text: str) -> list[Any]:
    lines = enumerate(text.split("\n"), 1)  # splitlines would also break at U+2028 inside a prompt
    return [json_line(number, line) for number, line in lines if line.strip()]


def json_line(number: int, line: str) -> Any:
    with located(f"line {number}"):
        return parse_json(line, "; JSON Lines holds one whole scene on each line")


def parse_json(text: str, hint: str = "") -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        if error.msg == "Extra data" and not hint:
            hint = "; a file with one scene on each line must be named .jsonl"
        near = text[max(0, error.pos - 12) : error.pos + 12].strip()
        raise InputError(f"{place}: not valid JSON near {near!r} ({error.msg}){hint}") from None
    except InputError:
        raise
    except RecursionError:
        raise InputError("is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"not valid JSON ({error})") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"key {key!r} is given twice")
        mapping[key] = value
    return mapping


def _yaml(text: str) -> Any:
    try:
        documents = [document for document in yaml.load_all(text, TextLoader) if document is not None]
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = "".join(advice for symptom, advice in YAML_HINTS.items() if symptom in str(error.problem))
        raise InputError(f"{place}not valid YAML ({error.problem}){hint}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"not valid YAML ({str(error).splitlines()[0]})") from None
    return documents[0] if len(documents) == 1 else documents
