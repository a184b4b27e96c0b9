"""Pairs whose winner is a real clip, and whose loser is that clip with one subject spoilt."""

from dataclasses import dataclass

from components.clip import Clip
from components.errors import InputError
from components.seeding import generator_at
from datamodules.editing import cross_fade, paste
from datamodules.preferences.pairs import Pair
from datamodules.source import Source

EDITS = ("replaced", "drifting", "pasted")
SEARCH = 1000  # how many clips are tried before giving up


def editable(clip: Clip) -> list[int]:
    return [
        index
        for index, subject in enumerate(clip.subjects)
        if clip.video is not None and subject.reference_sets and subject.boxes is not None
        if subject.boxes.isfinite().any()
    ]


@dataclass(frozen=True)
class EditedPairs:
    """The subject is replaced by an outsider, drifts into one, or is a still paste of its own reference."""

    source: Source
    kind: str

    def __len__(self) -> int:
        return len(self.source)

    def pair(self, index: int, seed: int) -> Pair:
        """From that clip, or the next one that has a subject to edit."""
        random = generator_at(seed, "edit")
        for number in ((index + step) % len(self) for step in range(min(SEARCH, len(self)))):
            clip = self.source.clip(number)
            if not (subjects := editable(clip)):
                continue
            which = subjects[random.integers(len(subjects))]
            subject = clip.subjects[which]
            assert clip.video is not None and subject.boxes is not None
            if self.kind == "pasted":
                still = subject.boxes[subject.boxes.isfinite().all(1)][:1].expand_as(subject.boxes)
                loser = paste(self.source.without(number, clip, which), subject.reference_sets[0][0], still)
                return Pair(clip, clip.video, loser, self.kind)
            if (replaced := self.source.replaced(number, clip, which, random)) is not None:
                loser = cross_fade(clip.video, replaced) if self.kind == "drifting" else replaced
                return Pair(clip, clip.video, loser, self.kind)
        raise InputError(
            f"cannot build '{self.kind}' preference pairs: that takes two or more scenes with a video and a subject "
            "that has references and boxes; add such scenes, or train without the reward stages (lirm=none)"
        )
