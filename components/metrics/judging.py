"""A vision-language model's verdict on a subject that should change domain (DomainShuttle, Table 4)."""

import re
from functools import cache, partial
from pathlib import Path

from torch import Tensor

from components.clip import Clip
from components.errors import InputError
from components.metrics.base import BoundedMetric, Score
from components.metrics.finding import expected, frames_with, over_subjects, search_name
from components.metrics.viewing import Viewing
from components.perception.roles import VisionLanguageModel

LEVELS = ("1", "2", "3", "4", "5")
RUBRIC = """\
The first picture is a reference of this subject: {subject}
The second is a frame of a video that was made from that reference and from this description: {prompt}

The description may move the subject into another world or style, as when a person becomes a cartoon or a drawing \
becomes a real toy. Grade how well the frame makes that change while the subject stays recognisable by its shape, \
colours, texture and looks.

5: The change is made well, and nearly all that marks the subject out is still there.
4: The defining features have made the change, with flaws in lesser ones.
3: Some defining features, such as the body, have made the change, and the others have not.
2: Only lesser things, such as the setting or ornaments, have changed. The defining ones, such as the face, have not.
1: The reference is copied with next to no change, or nothing of the subject is left.

Reply with one digit from 1 to 5, and nothing else."""


class JudgeScore(BoundedMetric):
    """Each subject's first reference is shown beside each frame. Grades of 1 to 5 count as 0 to 1."""

    def __init__(
        self,
        judge: VisionLanguageModel,
        prompt_file: str | None = None,
        frames: int | None = 16,
        skip_tag: str | None = None,
    ) -> None:
        super().__init__(frames, skip_tag)
        self.judge, self.rubric = judge, RUBRIC if prompt_file is None else read_rubric(Path(prompt_file).expanduser())

    def due(self, clip: Clip) -> Tensor:
        return expected(clip, lambda subject: clip.subjects[subject].reference_sets)

    def asks(self, viewing: Viewing) -> int:
        return int(self.due(viewing.clip).sum())

    def grade(self, viewing: Viewing, frame: int, index: int) -> float:
        subject = viewing.clip.subjects[index]
        blanks = {"{subject}": search_name(subject.name, subject.domain), "{prompt}": viewing.clip.prompt}
        question = re.sub(r"\{subject\}|\{prompt\}", lambda blank: blanks[blank[0]], self.rubric)
        reply = self.judge.choose([subject.reference_sets[0][0], viewing.video[frame]], question, LEVELS)
        return LEVELS.index(reply) / (len(LEVELS) - 1)

    def measure(self, viewing: Viewing) -> Score:
        due, grade = self.due(viewing.clip), cache(partial(self.grade, viewing))
        frames = frames_with(viewing, due, self.frames)
        grades = [{index: grade(frame, index) for index in due[frame].nonzero()[:, 0].tolist()} for frame in frames]
        return Score(over_subjects(due[frames], grades, self.worst(viewing)).value)


def read_rubric(path: Path) -> str:
    try:
        rubric = path.read_text("utf-8-sig").strip()
    except OSError as error:
        raise InputError(f"prompt_file={path}: cannot be read ({error.strerror})") from None
    except UnicodeError:
        raise InputError(f"prompt_file={path}: is not UTF-8 text; save it as UTF-8") from None
    if "{prompt}" not in rubric:
        raise InputError(f"prompt_file={path}: must be UTF-8 text with {{prompt}} where the scene's prompt goes")
    return rubric
