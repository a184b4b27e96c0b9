"""Whether a subject is its reference, pasted: moved, scaled, turned or mirrored, and otherwise unchanged."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from components.canvas import subject_mask, with_alpha
from components.clip import ClipSubject
from components.errors import InputError
from components.metrics.finding import AnyDetector, match
from components.metrics.subjects import Candidates, SubjectMetric
from components.metrics.viewing import Viewing
from components.perception.base import require

CROP_SIDE, REFERENCE_SIDE = 160, 512  # the most pixels on the longer side
LEAST_COVER = 0.2  # of the detected box, by the aligned reference


class CopyPaste(SubjectMetric):
    """How often a subject's fine detail correlates by `threshold` or more with an affine warp of a reference.

    A miss counts as a paste, or an empty video would do best.
    """

    higher_is_better = False

    def __init__(self, detector: AnyDetector, frames: int | None = 16, threshold: float = 0.9) -> None:
        super().__init__(detector, frames)
        require("cv2", "perception")
        if type(threshold) not in (int, float) or not 0 < threshold <= 1:
            raise InputError(f"threshold={threshold}: must be above 0, and at most 1")
        self.threshold = threshold

    def counts(self, subject: ClipSubject) -> bool:
        return super().counts(subject) and subject.domain != "background"

    def correlations(self, viewing: Viewing, frame: Candidates) -> Tensor:
        """[K, M]."""
        result = torch.zeros(frame.scores.shape)
        crops = [Patch(place.crop(viewing.video[place.frame]), CROP_SIDE) for place in frame.places]
        for place, owner in frame.scores.nonzero().tolist():
            images = viewing.clip.subjects[owner].reference_sets[0]
            patches = viewing.of_scene.once(("patches", owner), partial(stencils, images))
            result[place, owner] = max(correlation(crops[place], patch) for patch in patches)
        return result

    def values(self, viewing: Viewing, frames: list[Candidates]) -> Iterator[dict[int, float]]:
        for frame in frames:
            fits = self.correlations(viewing, frame)
            pairs = match(fits, frame.scores > 0)
            yield {owner: float(fits[place, owner] >= self.threshold) for owner, place in pairs.items()}


class Patch:
    """A grey picture, the share of each pixel that is the subject, and SIFT features."""

    def __init__(self, image: Tensor, side: int) -> None:
        import cv2

        scale = min(1, side / max(image.shape[1:]))
        size = [max(1, round(scale * length)) for length in image.shape[:0:-1]]
        planes = (image[:3].float().mean(0), (image[3:] > 127).all(0).float())
        self.grey, self.mask = (cv2.resize(plane.numpy(), size, interpolation=cv2.INTER_AREA) for plane in planes)
        self.points, self.features = cv2.SIFT.create().detectAndCompute(self.grey.astype(np.uint8), None)


def stencils(references: list[Tensor]) -> list[Patch]:
    patches = []
    for image in references:
        cutout = with_alpha(image, subject_mask(image))
        patches += [Patch(cutout, REFERENCE_SIDE), Patch(cutout.flip(2), REFERENCE_SIDE)]
    return patches


def guesses(crop: Patch, reference: Patch) -> Iterator[np.ndarray]:
    """Maps [2, 3] from the reference to the crop: box to box, and then by matching features."""
    import cv2

    rows, columns = np.divide(crop.grey.shape, reference.grey.shape)
    yield np.array([[columns, 0, (columns - 1) / 2], [0, rows, (rows - 1) / 2]])
    if min(len(crop.points), len(reference.points)) >= 3:
        pairs = cv2.BFMatcher(crossCheck=True).match(reference.features, crop.features)
        starts = np.array([reference.points[pair.queryIdx].pt for pair in pairs])
        ends = np.array([crop.points[pair.trainIdx].pt for pair in pairs])
        if len(pairs) >= 3 and (found := cv2.estimateAffinePartial2D(starts, ends)[0]) is not None:
            yield found


def correlation(crop: Patch, reference: Patch) -> float:
    """The best over the guesses, each refined by maximising the correlation of the grey levels."""
    import cv2

    best, size = 0.0, crop.grey.shape[::-1]
    for guess in guesses(crop, reference):
        scale = np.sqrt(abs(np.linalg.det(guess[:, :2])))
        if not 0.02 < scale < 50:
            continue
        smooth = cv2.GaussianBlur(reference.grey, (0, 0), 0.4 / scale) if scale < 0.8 else reference.grey
        planes: Any = cv2.warpAffine(np.dstack([smooth, reference.mask]), guess, size)
        grey, inside = planes[..., 0].copy(), interior(planes[..., 1])
        with suppress(cv2.error):  # it gives up on pictures that have nothing in common
            stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)
            start = np.eye(2, 3, dtype=np.float32)
            warp = cv2.findTransformECC(crop.grey, grey, start, cv2.MOTION_AFFINE, stop, inside, 5)[1]
            planes = cv2.warpAffine(planes, warp, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            grey, inside = planes[..., 0].copy(), interior(planes[..., 1])
        if inside.mean() >= LEAST_COVER:
            ours, theirs = detail(crop.grey, inside), detail(grey, inside)
            best = max(best, float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-3)))
    return best


def interior(mask: np.ndarray) -> np.ndarray:
    """Without the outline, where the subject is mixed with its background."""
    import cv2

    return cv2.erode((mask > 0.99).astype(np.uint8), np.ones((3, 3), np.uint8))


def detail(grey: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A difference of Gaussians at the pixels `inside`, and of those alone."""
    import cv2

    planes = np.dstack([grey * inside, inside]).astype(np.float64)
    fine, coarse = (cv2.GaussianBlur(planes, (0, 0), sigma)[inside > 0] for sigma in (1, 3))
    return fine[:, 0] / fine[:, 1] - coarse[:, 0] / coarse[:, 1]
