"""Whose mask colour and whose track: what a DreamVideo-Omni case leaves to be worked out from its first frame."""

from pathlib import Path

import numpy as np

BoxKeys = dict[int, tuple[float, ...] | None]
Colour = tuple[int, int, int]
Size = tuple[int, int]

MAX_COLOURS = 256  # any more are the blends along soft edges


def mask_colours(
    folder: Path, boxes: list[BoxKeys], size: Size | None
) -> tuple[dict[int, Colour | None], dict[int, np.ndarray]]:
    """Each subject's colour and first-frame mask. A lone subject takes all that is not black.

    A colour goes to the subject whose box it fits best. Those that no box claims go out in ascending order, which is
    the release's only rule. Later frames are read only for subjects that have yet to enter.
    """
    # Only cases with masks pay for importing the media libraries.
    from datamodules.media.images import read_labels
    from datamodules.scenes.masks import mask_files, select

    files = mask_files(folder)
    first = read_labels(files[0])
    if len(boxes) == 1:
        return {0: None}, {0: select(first, None)}
    colours: dict[int, Colour | None] = {}
    for frame, file in enumerate(files):
        waiting = [subject for subject in range(len(boxes)) if subject not in colours]
        if not waiting:
            break
        labels = read_labels(file)
        free = [colour for colour in _colours(labels) if colour not in colours.values()]
        regions = {colour: select(labels, colour) for colour in free}
        placed = {s: _box_region(box, labels.shape, size) for s in waiting if (box := boxes[s].get(frame))}
        fits = [(_overlap(regions[colour], placed[s]), s, colour) for s in placed for colour in free]
        for fit, subject, colour in sorted(fits, key=lambda entry: -entry[0]):
            if fit and subject not in colours and colour not in colours.values():
                colours[subject] = colour
        unmatched = [s for s in waiting if s not in colours and (s in placed or not boxes[s])]
        largest = [colour for colour in free if colour not in colours.values()][: len(unmatched)]
        colours.update(zip(unmatched, sorted(largest), strict=False))
    return colours, {subject: select(first, colour) for subject, colour in colours.items()}


def covering_subjects(
    points: np.ndarray, boxes: list[BoxKeys], masks: dict[int, np.ndarray] | None, size: Size | None
) -> list[int | None]:
    """For each first point [N, 2], the last subject whose first mask covers it, or without masks whose first box does.

    As in the release, a point is rounded and moved inside the frame, and counts even if it is hidden.
    """
    known = ~np.isnan(points).any(axis=1)
    pixels = np.nan_to_num(points).round().clip(0, np.subtract(size, 1) if size else None)
    owners = np.full(len(points), -1)
    for subject, keys in enumerate(boxes):
        if masks is None and (box := keys.get(0)):
            owners[known & ((pixels >= np.trunc(box[:2])) & (pixels < np.trunc(box[2:]))).all(axis=1)] = subject
        elif masks and subject in masks:
            extent = np.array(masks[subject].shape[::-1])
            x, y = ((pixels + 0.5) * extent / (size or extent)).astype(int).clip(0, extent - 1).T
            owners[known & masks[subject][y, x]] = subject
    return [None if owner < 0 else owner for owner in owners.tolist()]


def _colours(labels: np.ndarray) -> list[Colour]:
    """The colours other than black, the most common first."""
    codes, counts = np.unique(labels[labels.any(axis=-1)] @ np.array([1 << 16, 1 << 8, 1]), return_counts=True)
    common = codes[np.argsort(-counts, kind="stable")[:MAX_COLOURS]].tolist()
    return [(code >> 16, code >> 8 & 255, code & 255) for code in common]


def _box_region(box: tuple[float, ...], shape: tuple[int, ...], size: Size | None) -> np.ndarray:
    extent = np.array([shape[1], shape[0]])
    x0, y0, x1, y1 = (np.reshape(box, (2, 2)) * extent / (size or extent)).clip(0).astype(int).flat
    region = np.zeros(shape[:2], bool)
    region[y0:y1, x0:x1] = True
    return region


def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.count_nonzero(a & b) / np.count_nonzero(a | b))
