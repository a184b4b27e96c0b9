"""Where subjects may be in each frame, and matching them to those places one to one."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple, cast

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchvision.ops import box_iou

from components.clip import Clip
from components.metrics.base import Score
from components.metrics.perception import Detector
from components.metrics.viewing import Viewing
from components.perception.roles import Detections, ObjectDetector

AnyDetector = Detector | ObjectDetector


class Place(NamedTuple):
    frame: int
    box: tuple[float, ...]

    def crop(self, pixels: Tensor) -> Tensor:
        x0, y0, x1, y1 = map(int, self.box)
        return pixels[..., y0:y1, x0:x1]


def search_name(name: str, domain: str | None) -> str:
    """What a detector is asked for. A subject with no name of its own is called `subject N`."""
    if name.removeprefix("subject ").isdecimal() or not name.strip():
        return "person" if domain == "human" else "object"
    return name


def detections(viewing: Viewing, detector: AnyDetector, frames: Sequence[int]) -> list[Detections]:
    """For each frame, boxes and how sure the detector is that each is each of the clip's subjects."""
    find = _by_name if hasattr(detector, "knows") else _by_subject
    return viewing.of_video.each(("boxes", id(detector)), frames, lambda new: find(viewing, detector, new))


def subject_boxes(viewing: Viewing, detector: Detector) -> Tensor:
    return viewing.of_video.once(("subject boxes", id(detector)), lambda: detector(viewing.video, viewing.clip))


def _by_subject(viewing: Viewing, detector: AnyDetector, frames: list[int]) -> list[Detections]:
    boxes = subject_boxes(viewing, cast(Detector, detector))
    found, own = boxes.isfinite().all(-1), torch.eye(len(boxes))
    return [Detections(boxes[found[:, frame], frame], own[found[:, frame]]) for frame in frames]


def _by_name(viewing: Viewing, detector: AnyDetector, frames: list[int]) -> list[Detections]:
    """A background is not looked for: it is the whole frame."""
    subjects, (height, width) = viewing.clip.subjects, viewing.video.shape[2:]
    backgrounds = torch.tensor([subject.domain == "background" for subject in subjects])
    sought = {n: search_name(s.name, s.domain) for n, s in enumerate(subjects) if not backgrounds[n]}
    names = list(dict.fromkeys(sought.values()))
    whole = Detections(
        torch.tensor([0.0, 0, width, height]).expand(int(backgrounds.sum()), 4), torch.eye(len(subjects))[backgrounds]
    )
    if not names:
        return [whole] * len(frames)
    spread = torch.tensor([[float(sought.get(n) == name) for n in range(len(subjects))] for name in names])
    return [
        Detections(torch.cat([found.boxes, whole.boxes]), torch.cat([found.scores @ spread, whole.scores]))
        for found in cast(ObjectDetector, detector)([viewing.video[frame] for frame in frames], names)
    ]


def expected(clip: Clip, wanted: Callable[[int], object]) -> Tensor:
    """bool [T, M]: where each `wanted` subject should be seen. That is every frame, unless its boxes say otherwise."""
    shown = torch.zeros(clip.format.frames, len(clip.subjects), dtype=torch.bool)
    for index, subject in enumerate(clip.subjects):
        if wanted(index):
            shown[:, index] = True if subject.boxes is None else subject.boxes.isfinite().all(1)
    return shown


def frames_with(viewing: Viewing, shown: Tensor, frames: int | None) -> list[int]:
    """The sampled frames that should show a subject, or all that should, if sampling passed over every one."""
    due = shown.any(1)
    return [frame for frame in viewing.sampled(frames) if due[frame]] or due.nonzero()[:, 0].tolist()


def match(gains: Tensor, allowed: Tensor) -> dict[int, int]:
    """Subject -> candidate, one to one, for the greatest sum of `gains` [candidates, subjects], none below 0."""
    worth = torch.where(allowed, gains.double() + 1e-9, 0.0)
    pairs = zip(*linear_sum_assignment(worth.numpy(), maximize=True), strict=True)
    return {int(subject): int(candidate) for candidate, subject in pairs if allowed[candidate, subject]}


def overlaps(found: Tensor, clip: Clip, frame: int) -> Tensor:
    """[K, M]: the IoU of boxes [K, 4] with each subject's asked box, or 0 where it has none."""
    asked = torch.stack([torch.full((4,), torch.nan) if s.boxes is None else s.boxes[frame] for s in clip.subjects])
    return box_iou(found, asked).nan_to_num()


def over_subjects(due: Tensor, values: Sequence[dict[int, float]], worst: float) -> Score:
    """The mean over subjects of their means over frames. `values` lacks the subjects that a frame misses."""
    rows = [[values[frame].get(subject) for frame in own.nonzero()[:, 0]] for subject, own in enumerate(due.T)]
    means = [fmean(worst if value is None else value for value in row) for row in rows if row]
    return Score(fmean(means), int(due.sum()), sum(row.count(None) for row in rows))
