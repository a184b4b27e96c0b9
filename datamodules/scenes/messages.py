"""pydantic's report of a bad record, cut down to the one line that a user needs."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from reprlib import repr as brief
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from components.errors import InputError
from datamodules.reading import escaped
from datamodules.scenes.fields import FILE, INLINE

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], record: Any, folder: Path) -> Model:
    """Validate a record whose paths are relative to `folder`, or raise an InputError that names the first bad field."""
    try:
        return model.model_validate(record, context={"folder": folder})
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
    steps = [step for step in problem["loc"] if step not in (FILE, INLINE)]
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
    match problem["type"]:
        case "value_error":
            cause = problem["msg"].removeprefix("Value error, ")
        case "missing":
            cause = "is required"
        case "model_type":
            cause = f"must be a mapping of field names to values, not {brief(problem['input'])}"
        case "too_long" | "too_short":
            cause = problem["msg"].replace("List should", "must").replace(" after validation", "")
        case _:
            cause = f"{problem['msg'].replace('Input should', 'must')} (got {brief(problem['input'])})"
    raise InputError(escaped(f"{field}: {cause}" if field else cause))


def unknown_field(name: object, known: Collection[str]) -> str:
    close = get_close_matches(str(name).strip().lower(), known, n=1, cutoff=0.7)
    hint = f"did you mean {close[0]!r}?" if close else f"the fields are {', '.join(known)}"
    return f"unknown field {name!r}; {hint}"
