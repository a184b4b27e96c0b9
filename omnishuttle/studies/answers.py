"""The files that people return."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from components.errors import InputError
from datamodules.importers.paths import having, walk
from datamodules.reading import located
from datamodules.scenes.documents import read_document
from datamodules.scenes.messages import validated
from omnishuttle.studies.key import Key


class Sheet(BaseModel):
    version: Literal[1]
    study: str
    person: str
    revision: Annotated[int, Field(ge=0)]  # rises with every change
    answers: dict[str, dict[str, list[str]]]  # by question and criterion: videos, the best first


class Judgement(NamedTuple):
    person: str
    question: str
    criterion: str
    order: list[str]  # methods, the best first; the best alone if the task is to pick it


def read_answers(paths: Sequence[Path], key: Key, own: Sequence[Path]) -> list[Judgement]:
    """Each person's latest answers, however many files they sent. `own` are the study's files, which are no answers."""
    latest: dict[str, tuple[Sheet, Path]] = {}
    for file in _files(paths, own):
        document = read_document(file)
        with located(file):
            sheet = validated(Sheet, document, file.parent)
            _check(sheet, key)
            earlier, other = latest.setdefault(sheet.person, (sheet, file))
            if sheet.revision == earlier.revision and sheet != earlier:
                raise InputError(f"is the same person's as {other}, with other answers; remove one")
        if sheet.revision > earlier.revision:
            latest[sheet.person] = (sheet, file)
    judgements = [
        Judgement(person, question, criterion, [key.questions[question].videos[video] for video in videos])
        for person, (sheet, _) in latest.items()
        for question, criteria in sheet.answers.items()
        for criterion, videos in criteria.items()
    ]
    if not judgements:
        raise InputError(f"answers={paths[0]}: holds no answers; the page saves them as .json files")
    return sorted(judgements)


def _files(paths: Sequence[Path], own: Sequence[Path]) -> list[Path]:
    found = []
    for path in paths:
        inside = [file for files in walk(path, None) for file in files] if os.path.isdir(path) else None  # noqa: PTH112
        if archives := having([".zip"], inside or []):
            raise InputError(f"{archives[0]}: may hold answers; unpack it, and remove it")
        sheets = having([".json"], inside or [])
        if renamed := [file for file in inside or [] if file.name.startswith("answers-") and file not in sheets]:
            raise InputError(f"{renamed[0]}: is named like a person's answers; end its name in .json, or remove it")
        found += [path] if inside is None else sheets
    return [file for file in found if file.resolve() not in {path.resolve() for path in own}]


def _check(sheet: Sheet, key: Key) -> None:
    if sheet.study != key.study:
        raise InputError("answers another study")
    for name, criteria in sheet.answers.items():
        if name not in key.questions:
            raise InputError(f"answers: the study has no question {name!r}")
        question = key.questions[name]
        count = len(question.videos) if key.task == "rank" else 1
        for criterion, videos in criteria.items():
            if criterion not in question.criteria:
                raise InputError(f"answers.{name}: {criterion!r} was not asked")
            if len(videos) != count or len({*videos} & {*question.videos}) != count:
                raise InputError(f"answers.{name}.{criterion}: must name {count} of that question's videos, each once")
