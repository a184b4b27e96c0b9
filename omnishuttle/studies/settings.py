"""The command's settings, checked."""

from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from components.errors import InputError
from datamodules.scenes.fields import File
from datamodules.scenes.messages import validated
from datamodules.scenes.schema import Record
from omnishuttle.evaluation.settings import named_folders

MAX_METHODS = len(ascii_uppercase)  # the page calls videos by letters

Task = Literal["rank", "best"]


class Criterion(Record):
    title: str
    question: str
    needs: Literal["references", "controls"] | None = None  # it is asked only of scenes that have them


class Design(BaseModel):
    out: File
    scenes: File
    methods: dict[str, File]
    task: Task
    per_person: Annotated[int, Field(gt=0, strict=True)] | None
    criteria: dict[str, Criterion] = Field(min_length=1)
    max_side: Annotated[int, Field(ge=16, strict=True)]
    fps: Annotated[float, Field(gt=0, le=1000, strict=True)] | None


class Returns(BaseModel, coerce_numbers_to_str=True):
    out: File
    answers: list[File] = Field(min_length=1)
    pairs_from: str | None


def read_design(config: dict[str, Any]) -> Design:
    methods = named_folders(config["videos"])
    if not 2 <= len(methods) <= MAX_METHODS:
        raise InputError(f"videos: a study compares 2 to {MAX_METHODS} folders, as in videos=[baseline,ours]")
    criteria = config["protocol"]["criteria"] if config["criteria"] is None else config["criteria"]
    if isinstance(criteria, dict):
        criteria = {str(name): _criterion(str(name), given) for name, given in criteria.items()}
    paths = {key: str(config[key]) for key in ("out", "scenes")}
    return validated(Design, {**config, **paths, "methods": methods, "criteria": criteria}, Path())


def read_returns(config: dict[str, Any]) -> Returns:
    answers = config["answers"] if isinstance(config["answers"], list) else [config["answers"]]
    return validated(Returns, {**config, "out": str(config["out"]), "answers": [*map(str, answers)]}, Path())


def _criterion(name: str, given: Any) -> dict[str, Any]:
    return {"title": name.replace("_", " ").capitalize(), **(given if isinstance(given, dict) else {"question": given})}
