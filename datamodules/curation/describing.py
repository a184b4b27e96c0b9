"""Steps that ask the vision-language model for words: subjects' names, their domains, and a caption."""

import re
from dataclasses import dataclass

from torch import Tensor

from components.perception.roles import ObjectDetector, VisionLanguageModel
from datamodules.curation.draft import Draft, Figure
from datamodules.curation.judges import Judge
from datamodules.curation.steps import Dropped, Step

NAME_WORDS = 5
FILLER = re.compile(r"^(?:\W|\d+[.)]|(?:and|an?|the|one|two|three) )+|\W+$")
NOTHING = {"", "none", "nothing", "no"}
DOMAIN_OF = {"person": "human", "animal": "object", "object": "object", "place": "background"}


def listed_names(reply: str) -> list[str]:
    """The short items of a list, less bullets, numbers and articles."""
    items = (FILLER.sub("", item) for item in re.split(r"[,;\n]| and ", reply.lower().rpartition(":")[2]))
    return [*dict.fromkeys(item for item in items if item not in NOTHING and len(item.split()) <= NAME_WORDS)]


def portrait(figure: Figure, draft: Draft) -> Tensor | None:
    return draft.crop(*figure.clearest) if figure.clearest else next(iter(figure.portraits), None)


@dataclass(kw_only=True)
class Subjects(Step):
    """Lists what to look for in a clip that came without subjects, and names the imported ones that have no name."""

    vlm: VisionLanguageModel
    detector: ObjectDetector
    frames: int
    prompt: str
    naming: str

    def __call__(self, draft: Draft) -> None:
        for figure in draft.figures:
            if not figure.name and (image := portrait(figure, draft)) is not None:
                figure.name = next(iter(self.ask([image], self.naming, draft)[0]), "")
        if not (draft.figures or draft.still):
            draft.names, reply = self.ask(list(draft.video[draft.spread(self.frames)]), self.prompt, draft)
            if not draft.names:
                raise Dropped("no subject that the detector knows was named", reply)

    def ask(self, images: list[Tensor], prompt: str, draft: Draft) -> tuple[list[str], str]:
        """Small models reply in sentences, from which only a detector with fixed classes can pick the names."""
        reply = self.vlm(images, prompt, 48)
        draft.credit("names", self.vlm)
        names = self.detector.mentioned(reply) or listed_names(reply)
        return [name for name in names if draft.figures or self.detector.knows(name)], reply


@dataclass(kw_only=True)
class Domains(Step):
    """A domain is what a subject is in the video, so one that was not found there is judged by the whole frame."""

    judge: Judge
    medium: str
    kind: str

    def __call__(self, draft: Draft) -> None:
        for figure in draft.figures:
            if figure.domain is None and (image := portrait(figure, draft)) is not None:
                shown = image if figure.clearest else draft.video[len(draft.video) // 2]
                if self.judge.choose([shown], self.medium, ["photo", "artwork"]) == "artwork":
                    figure.domain = "fantasy"
                else:
                    figure.domain = DOMAIN_OF[self.judge.choose([image], self.kind, list(DOMAIN_OF))]
                draft.credit("domains", self.judge)


@dataclass(kw_only=True)
class Captions(Step):
    vlm: VisionLanguageModel
    frames: int
    prompt: str
    still_prompt: str
    tokens: int

    def __call__(self, draft: Draft) -> None:
        if draft.prompt.strip():
            return
        question = self.still_prompt if draft.still else self.prompt
        reply = " ".join(self.vlm(draft.video[draft.spread(self.frames)], question, self.tokens).split())
        draft.prompt = re.sub(r"(?<=[.!?]) [^.!?]*$", "", reply)  # less a sentence that the limit cut short
        draft.credit("prompt", self.vlm)
