"""Cut-outs from frames outside the clip, so that copying a reference is never the right answer."""

from dataclasses import dataclass

import torch
from torch import Tensor

from components.canvas import with_alpha
from components.perception.roles import Segmenter
from datamodules.curation.draft import Draft, Figure
from datamodules.curation.judges import Judge
from datamodules.curation.locating import without_specks
from datamodules.curation.steps import Dropped, Step


def cut_out(frame: Tensor, mask: Tensor) -> Tensor:
    """RGBA, on white."""
    return with_alpha(frame.masked_fill(~mask, 255), mask.numpy())


def area(image: Tensor) -> int:
    return int(image[3].count_nonzero())


@dataclass(kw_only=True)
class References(Step):
    """Subjects are followed outwards from the clip's two ends. A clip stays if one of them has enough references."""

    segmenter: Segmenter
    judge: Judge
    least_sets: int
    most_subjects: int
    least_side: int
    least_share: float
    prompt: str

    def screen(self, draft: Draft) -> None:
        self.check_count(draft, 0)
        spare = len(draft.before) + len(draft.after) - 2
        if spare < self.least_sets and not (draft.still or any(figure.portraits for figure in draft.figures)):
            raise Dropped("too few frames outside the clip for references", f"{spare}, under {self.least_sets}")

    def __call__(self, draft: Draft) -> None:
        if draft.still:
            return
        figures = [figure for figure in draft.figures if not figure.portraits and figure.boxes is not None]
        self.check_count(draft, len(figures))
        sides = zip(self.views(figures, draft.before, 0), self.views(figures, draft.after, -1), strict=True)
        notes = []
        for figure, (before, after) in zip(figures, sides, strict=True):
            if not (before or after):
                notes.append(f"{figure.name}: is at neither end of the clip")
                continue
            known = max(before[:1] + after[:1], key=area)
            views = sorted(before[1:] + after[1:], key=area, reverse=True)
            whole = [view for view in views if self.whole(view, known)]
            question = self.prompt.replace("{name}", figure.name or "subject")
            figure.references = [v for v in whole if self.judge.choose([known, v], question, ["yes", "no"]) == "yes"]
            small, rejected = len(views) - len(whole), len(whole) - len(figure.references)
            notes.append(f"{figure.name}: {len(views)} views, {small} partial or small, {rejected} rejected")
            if figure.references:
                draft.credit("references", self.segmenter)
        if not any(figure.portraits or len(figure.references) >= self.least_sets for figure in draft.figures):
            raise Dropped("too few good references", "; ".join(notes) or "no subject has boxes")

    def check_count(self, draft: Draft, gaining: int) -> None:
        """Of the subjects that came with references, and those that are about to gain some."""
        if (count := gaining + sum(bool(figure.portraits) for figure in draft.figures)) > self.most_subjects:
            raise Dropped("too many subjects", f"{count}, over {self.most_subjects}")

    def views(self, figures: list[Figure], frames: Tensor, end: int) -> list[list[Tensor]]:
        """For each subject, its cut-out at the clip's `end` and then those beyond; none if it is not at that end."""
        if not figures or len(frames) == 1:
            return [[] for _ in figures]
        outwards = frames if end else frames.flip(0)
        boxes = torch.stack([figure.boxes[end] for figure in figures if figure.boxes is not None])
        return [
            [cut_out(frame, mask) for frame, mask in zip(outwards, masks, strict=True) if masks[0].any() and mask.any()]
            for masks in map(without_specks, self.segmenter.follow(outwards, boxes))
        ]

    def whole(self, view: Tensor, known: Tensor) -> bool:
        return max(view.shape[1:]) >= self.least_side and area(view) >= self.least_share * area(known)
