"""`key.json`: which method made which video. It is the only link between them, and stays out of the page."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from components.errors import InputError
from components.files import write_text
from datamodules.reading import located
from datamodules.scenes.documents import read_document
from datamodules.scenes.messages import validated
from omnishuttle.studies.settings import Criterion, Task

KEY, PAGE, MEDIA = "key.json", "page", "media"


class Question(BaseModel):
    """One scene's comparison."""

    scene: str
    prompt: str
    subjects: list[dict[str, Any]]  # as a scene's, with their references only
    criteria: list[str]
    videos: dict[str, str]  # from each random name to its method


class Key(BaseModel):
    version: Literal[1] = 1
    study: str  # random
    made_from: str  # a hash of the settings, the scenes and the videos
    task: Task
    per_person: int | None
    criteria: dict[str, Criterion]
    methods: list[str]
    questions: dict[str, Question]  # by random names

    def save(self, out: Path) -> None:
        write_text(out / KEY, self.model_dump_json(indent=1) + "\n")


def read_key(out: Path) -> Key:
    if not (out / KEY).exists():
        raise InputError(f"out={out}: has no {KEY}; give the folder that the page was made in")
    document = read_document(out / KEY)
    with located(out / KEY):
        return validated(Key, document, out)
