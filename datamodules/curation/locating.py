"""Steps that find where subjects are: in one frame, and then in all."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torchvision.ops import box_iou

from components.metrics.finding import match
from components.perception.roles import Detections, Embedder, ObjectDetector, Segmenter
from datamodules.curation.draft import Draft, Figure, boxes_of
from datamodules.curation.steps import Dropped, Step

SPECK = 0.05  # the share of a mask's largest part below which another part is noise


def without_specks(masks: Tensor) -> Tensor:
    """[T, h, w]. A few stray pixels would stretch a box across the frame."""
    cleaned = []
    for mask in masks.numpy():
        parts = ndimage.label(mask)[0]
        sizes = np.bincount(parts[mask], minlength=1)
        cleaned.append(mask & (sizes >= SPECK * sizes.max())[parts])
    return torch.from_numpy(np.stack(cleaned))


@dataclass(kw_only=True)
class Boxes(Step):
    """Looks in a few frames, and takes the one in which the detector finds most."""

    detector: ObjectDetector
    embedder: Embedder  # tells which of several boxes an imported reference shows
    frames: int
    least_area: float
    most_subjects: int

    def __call__(self, draft: Draft) -> None:
        lost = [f for f in draft.figures if f.name and f.boxes is None and f.domain != "background"]
        if not (names := draft.names or [figure.name for figure in lost]):
            return
        frames = draft.spread(self.frames)
        looks = [self.large(found, draft) for found in self.detector(draft.video[frames], names)]
        frame, found = max(zip(frames, looks, strict=True), key=lambda look: float(look[1].scores.amax(1).sum()))
        if lost:
            self.place(lost, frame, found, draft)
        elif not len(found.boxes):
            raise Dropped("no subject was found", ", ".join(names))
        elif len(found.boxes) > self.most_subjects:
            raise Dropped("too many subjects", f"{len(found.boxes)}, over {self.most_subjects}")
        else:
            pairs = zip(*found, strict=True)
            draft.figures = [Figure(name=names[int(own.argmax())], sighting=(frame, box)) for box, own in pairs]

    def large(self, found: Detections, draft: Draft) -> Detections:
        kept = (found.boxes[:, 2:] - found.boxes[:, :2]).prod(1) >= self.least_area * draft.video[0, 0].numel()
        return Detections(found.boxes[kept], found.scores[kept])

    def place(self, figures: list[Figure], frame: int, found: Detections, draft: Draft) -> None:
        worth = found.scores.clone()
        for other in draft.figures:  # a box that is another subject's already
            if other.boxes is not None:
                worth[box_iou(found.boxes, other.boxes[frame, None])[:, 0] > 0.5] = 0
        if len(worth) and worth.numel() > 1 and any(figure.portraits for figure in figures):
            crops = self.embedder([draft.crop(frame, box) for box in found.boxes])
            for column, figure in enumerate(figures):
                if figure.portraits:
                    likeness = torch.cosine_similarity(crops, self.embedder(figure.portraits).mean(0, keepdim=True))
                    worth[:, column] = (worth[:, column] > 0) * (2 + likeness)
        for column, row in match(worth, worth > 0).items():
            figures[column].sighting = (frame, found.boxes[row])


@dataclass(kw_only=True)
class Masks(Step):
    """Follows each subject from the frame where it was seen best. One that had no boxes takes its masks' bounds."""

    segmenter: Segmenter

    def __call__(self, draft: Draft) -> None:
        by_frame = defaultdict(list)
        for figure in draft.figures:
            if figure.masks is None and (clearest := figure.clearest):
                by_frame[clearest[0]].append((figure, clearest[1]))
        for frame, group in by_frame.items():
            followed = self.segmenter.follow(draft.video, torch.stack([box for _, box in group]), frame)
            for (figure, _), masks in zip(group, followed, strict=True):
                if masks.any():
                    figure.masks = without_specks(masks)
                    draft.credit("masks", self.segmenter)
                    if figure.boxes is None:
                        figure.boxes = boxes_of(figure.masks)
                        draft.credit("boxes", self.segmenter)


@dataclass(kw_only=True)
class Links(Step):
    """Boxes for the subjects that got no masks: detections in every frame, joined by overlap."""

    detector: ObjectDetector

    def __call__(self, draft: Draft) -> None:
        sighted = [(figure, figure.sighting) for figure in draft.figures if figure.boxes is None and figure.sighting]
        if not sighted:
            return
        found = self.detector(draft.video, [figure.name for figure, _ in sighted])
        start, boxes = sighted[0][1][0], torch.full((len(sighted), len(found), 4), torch.nan)
        for frames in (range(start, len(found)), range(start, -1, -1)):
            latest = torch.stack([box for _, (_, box) in sighted])
            for frame in frames:
                worth = box_iou(found[frame].boxes, latest) * (found[frame].scores > 0)
                for column, row in match(worth, worth > 0).items():
                    boxes[column, frame] = latest[column] = found[frame].boxes[row]
        for (figure, _), own in zip(sighted, boxes, strict=True):
            figure.boxes = own
        draft.credit("boxes", self.detector)
