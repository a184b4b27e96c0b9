"""Point tracks, split by the masks into the subjects' and the camera's."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from components.perception.roles import PointTracker
from datamodules.curation.draft import Draft, Figure, filled
from datamodules.curation.steps import Step

MARGIN = 0.015  # of the shorter side: a point this near to a mask's edge could belong to either side


def grid_on(region: np.ndarray, count: int) -> Tensor:
    """About `count` evenly spaced pixel centres of bool [h, w], as [N, 2]."""
    step = max(1, round((region.sum() / count) ** 0.5))
    rows, columns = region[step // 2 :: step, step // 2 :: step].nonzero()
    return torch.from_numpy(np.stack([columns, rows], axis=1) * step + step // 2 + 0.5).float()


def lying_on(masks: Tensor, points: Tensor) -> Tensor:
    """Whether points [N, T, 2] are on masks [T, h, w]."""
    x, y = points.nan_to_num().long().unbind(-1)
    return masks[torch.arange(len(masks)), y.clamp(0, masks.shape[1] - 1), x.clamp(0, masks.shape[2] - 1)]


@dataclass(kw_only=True)
class Tracks(Step):
    """Points start in the first frame. One that leaves its subject, or is covered by one, is hidden from then on."""

    tracker: PointTracker
    subject_points: int
    camera_points: int

    def __call__(self, draft: Draft) -> None:
        if draft.still or draft.camera is not None or any(figure.tracks is not None for figure in draft.figures):
            return
        width = 2 * max(1, round(MARGIN * min(draft.video.shape[2:]))) + 1
        holders: list[tuple[Figure | None, Tensor, Tensor]] = []  # with their points, and where those may go
        for figure in draft.figures:
            if figure.masks is not None:
                inner = ndimage.minimum_filter(figure.masks[0].numpy(), width)
                near = torch.from_numpy(ndimage.maximum_filter(figure.masks.numpy(), (1, width, width)))
                holders.append((figure, grid_on(inner, self.subject_points), near))
        if (free := self.background(draft)) is not None:
            holders.append((None, grid_on(ndimage.minimum_filter(free[0].numpy(), width), self.camera_points), free))
        if not (counts := [len(queries) for _, queries, _ in holders]):
            return
        points, visible = self.tracker.follow(draft.video, torch.cat([queries for _, queries, _ in holders]))
        for (owner, _, region), own, seen in zip(holders, points.split(counts), visible.split(counts), strict=True):
            seen = seen & ((seen & ~lying_on(region, own)).cumsum(1) == 0)
            tracks = own.masked_fill(~seen[..., None], torch.nan)[seen.sum(1) > 1]
            if owner is None:
                draft.camera = tracks
            else:
                owner.tracks = tracks
        draft.credit("tracks", self.tracker)

    def background(self, draft: Draft) -> Tensor | None:
        """bool [T, h, w]. None if a subject could be anywhere, since its points would pass for the camera's."""
        count, _, height, width = draft.video.shape
        free = torch.ones(count, height, width, dtype=torch.bool)
        if draft.names and not draft.figures:
            return None
        for figure in draft.figures:
            if figure.domain == "background":
                continue
            if figure.boxes is None:
                return None
            masks = figure.masks
            free &= ~(torch.stack([filled(box, height, width) for box in figure.boxes]) if masks is None else masks)
        return free
