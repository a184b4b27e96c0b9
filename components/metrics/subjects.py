"""How well a video's subjects match their references and domains."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from components.canvas import bounds_of, subject_mask
from components.clip import Clip, ClipSubject
from components.metrics.base import BoundedMetric, Score
from components.metrics.finding import (
    AnyDetector,
    Place,
    detections,
    expected,
    frames_with,
    match,
    over_subjects,
    overlaps,
    subject_boxes,
)
from components.metrics.perception import Detector, Judge, cosines
from components.metrics.viewing import Viewing
from components.perception.roles import Embedder, Segmenter


class Candidates(NamedTuple):
    """The places of one frame that may be a subject which is due there."""

    frame: int
    places: list[Place]
    scores: Tensor  # [K, M]: the detector's, and 0 where the place cannot be that subject


class SubjectMetric(BoundedMetric):
    """A mean over subjects with references, and over the frames that should show them."""

    def __init__(self, detector: AnyDetector, frames: int | None = None, skip_tag: str | None = None) -> None:
        super().__init__(frames, skip_tag)
        self.detector = detector

    @abstractmethod
    def values(self, viewing: Viewing, frames: list[Candidates]) -> Iterator[dict[int, float]]:
        """For each frame, the value of each subject that is found there."""

    def counts(self, subject: ClipSubject) -> bool:
        return bool(subject.reference_sets)

    def due(self, clip: Clip) -> Tensor:
        return expected(clip, lambda subject: self.counts(clip.subjects[subject]))

    def asks(self, viewing: Viewing) -> int:
        return int(self.due(viewing.clip).sum())

    def measure(self, viewing: Viewing) -> Score:
        due, candidates = self.due(viewing.clip), []
        frames = frames_with(viewing, due, self.frames)
        for frame, found in zip(frames, detections(viewing, self.detector, frames), strict=True):
            scores, corners = found.scores * due[frame], found.boxes.long()
            kept = (scores > 0).any(1) & (corners[:, 2:] > corners[:, :2]).all(1)
            places = [Place(frame, tuple(box)) for box in found.boxes[kept].tolist()]
            candidates.append(Candidates(frame, places, scores[kept]))
        return over_subjects(due[frames], list(self.values(viewing, candidates)), self.worst(viewing))


class RegionSimilarity(SubjectMetric):
    """Cosine between a subject's detected crop and the mean of its references, as in R-DINO. A miss scores 0."""

    def __init__(
        self, detector: AnyDetector, embedder: Embedder, frames: int | None = None, skip_tag: str | None = None
    ) -> None:
        super().__init__(detector, frames, skip_tag)
        self.embedder = embedder

    @property
    def kind(self) -> Hashable:
        """Metrics of one kind have the same embeddings."""
        return "crops", id(self.embedder)

    def regions(self, viewing: Viewing, places: list[Place]) -> list[Tensor]:
        return [place.crop(viewing.video[place.frame]) for place in places]

    def references(self, subject: ClipSubject) -> list[Tensor]:
        return subject.reference_sets[0]

    def similarities(self, viewing: Viewing, frames: list[Candidates]) -> list[Tensor]:
        """For each frame, [K, M]. It is 0 for a subject that does not count."""
        subjects, places = viewing.clip.subjects, [place for frame in frames for place in frame.places]
        result = torch.zeros(len(places), len(subjects))
        if places:
            counted = [index for index, subject in enumerate(subjects) if self.counts(subject)]
            wanted = viewing.of_scene.each(
                self.kind, counted, lambda new: [self.embedder(self.references(subjects[n])).mean(0) for n in new]
            )
            seen = viewing.of_video.each(self.kind, places, lambda new: self.embedder(self.regions(viewing, new)))
            result[:, counted] = cosines(torch.stack(seen), torch.stack(wanted))
        return list(result.split([len(frame.places) for frame in frames]))

    def values(self, viewing: Viewing, frames: list[Candidates]) -> Iterator[dict[int, float]]:
        for frame, likeness in zip(frames, self.similarities(viewing, frames), strict=True):
            yield {owner: float(likeness[place, owner]) for owner, place in match(likeness, frame.scores > 0).items()}


class SegmentSimilarity(RegionSimilarity):
    """As in DINO-I: the subject and its references are each cut out, and centred on a white square."""

    def __init__(
        self,
        detector: AnyDetector,
        segmenter: Segmenter,
        embedder: Embedder,
        frames: int | None = 16,
        skip_tag: str | None = None,
    ) -> None:
        super().__init__(detector, embedder, frames, skip_tag)
        self.segmenter = segmenter

    @property
    def kind(self) -> Hashable:
        return "cut-outs", id(self.segmenter), id(self.embedder)

    def references(self, subject: ClipSubject) -> list[Tensor]:
        images = subject.reference_sets[0]
        if subject.domain != "background":
            images = [Place(0, bounds_of(subject_mask(image))).crop(image) for image in images]
        return [on_white_square(image) for image in images]

    def regions(self, viewing: Viewing, places: list[Place]) -> list[Tensor]:
        return viewing.of_video.each(("cut-outs", id(self.segmenter)), places, lambda new: self.cut(viewing, new))

    def cut(self, viewing: Viewing, places: list[Place]) -> list[Tensor]:
        """An empty mask gives an empty cut-out. A background is kept whole."""
        whole = (0, 0, viewing.video.shape[3], viewing.video.shape[2])
        has_background = any(subject.domain == "background" for subject in viewing.clip.subjects)
        cuts = {place: viewing.video[place.frame] for place in places if has_background and place.box == whole}
        by_frame = groupby(sorted(set(places) - set(cuts)), lambda place: place.frame)
        if groups := {frame: list(group) for frame, group in by_frame}:
            boxes = [torch.tensor([place.box for place in group]) for group in groups.values()]
            masks = self.segmenter([viewing.video[frame] for frame in groups], boxes)
            for group, own in zip(groups.values(), masks, strict=True):
                for place, mask in zip(group, own, strict=True):
                    bounds = bounds_of(mask.numpy()) if mask.any() else (0, 0, 0, 0)
                    cuts[place] = Place(0, bounds).crop(torch.where(mask, viewing.video[place.frame], 255))
        return [on_white_square(cuts[place]) for place in places]

    def values(self, viewing: Viewing, frames: list[Candidates]) -> Iterator[dict[int, float]]:
        """A place in which the segmenter finds nothing is no candidate."""
        places = [place for frame in frames for place in frame.places]
        empty = {place for place, cut in zip(places, self.regions(viewing, places), strict=True) if not cut.numel()}
        kept = [[n for n, place in enumerate(frame.places) if place not in empty] for frame in frames]
        frames = [
            Candidates(f.frame, [f.places[n] for n in own], f.scores[own]) for f, own in zip(frames, kept, strict=True)
        ]
        return super().values(viewing, frames)


class IdentitySwap(RegionSimilarity):
    """How often a subject looks more like another's references than its own. A miss counts as a swap.

    Who is who is settled by the asked boxes, then by the detector's confidence, and only then by looks.
    """

    higher_is_better = False

    def counts(self, subject: ClipSubject) -> bool:
        return super().counts(subject) and subject.domain != "background"

    def asks(self, viewing: Viewing) -> int:
        return super().asks(viewing) if sum(map(self.counts, viewing.clip.subjects)) > 1 else 0

    def values(self, viewing: Viewing, frames: list[Candidates]) -> Iterator[dict[int, float]]:
        for frame, likeness in zip(frames, self.similarities(viewing, frames), strict=True):
            boxes = torch.tensor([place.box for place in frame.places]).view(-1, 4)
            gains = overlaps(boxes, viewing.clip, frame.frame).double() + 1e-2 * frame.scores + 1e-4 * likeness
            yield {
                owner: float(likeness[place, owner] < likeness[place].max() or likeness[place, owner] == 0)
                for owner, place in match(gains, frame.scores > 0).items()
            }


class DomainAccuracy(BoundedMetric):
    """The share of subjects that the judge finds in the domain asked for. A miss is wrong."""

    def __init__(self, detector: Detector, judge: Judge) -> None:
        super().__init__()
        self.detector, self.judge = detector, judge

    def asks(self, viewing: Viewing) -> int:
        return viewing.clip.format.frames * sum(subject.domain != "other" for subject in viewing.clip.subjects)

    def measure(self, viewing: Viewing) -> Score:
        pairs = zip(viewing.clip.subjects, subject_boxes(viewing, self.detector), strict=True)
        return Score(fmean(self.judge(viewing.video, boxes) == s.domain for s, boxes in pairs if s.domain != "other"))


def on_white_square(image: Tensor) -> Tensor:
    """So that an embedder's centre crop loses none of a tall or a wide subject."""
    rows, columns = (max(image.shape[1:]) - side for side in image.shape[1:])
    return F.pad(image[:3], (columns // 2, columns - columns // 2, rows // 2, rows - rows // 2), value=255)
