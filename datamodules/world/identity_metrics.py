"""Identity against the world's exact ground truth."""

import torch
import torch.nn.functional as F
from torch import Tensor

from components.clip import Clip
from components.metrics.base import CaseMetric
from datamodules.world.palette import MARKER, PALETTE, nearest_entries


class Identity(CaseMetric):
    """The share of a subject's true pixels whose generated colour is nearer to the right colour than to any other in
    the palette, averaged over subjects."""

    def score(self, video: Tensor, clip: Clip) -> float:
        assert clip.video is not None
        right = nearest_entries(video) == nearest_entries(clip.video)
        return float(torch.stack([right[subject.masks].float().mean() for subject in clip.subjects]).nanmean())


class IdentityAnywhere(CaseMetric):
    """`Identity` for a model that is not told where to put subjects: each frame's true pixels, less the marker, are
    slid to the place where they fit best."""

    def score(self, video: Tensor, clip: Clip) -> float:
        assert clip.video is not None
        generated = F.one_hot(nearest_entries(video), len(PALETTE)).movedim(-1, 1).float()
        truth, shares = nearest_entries(clip.video), []
        for subject in clip.subjects:
            assert subject.boxes is not None and subject.masks is not None
            for frame, (x0, y0, x1, y1) in enumerate(subject.boxes.long().tolist()):
                own = (subject.masks[frame] & (truth[frame] != MARKER))[y0:y1, x0:x1]
                sprite = F.one_hot(truth[frame, y0:y1, x0:x1], len(PALETTE)).movedim(-1, 0) * own
                shares.append(F.conv2d(generated[frame], sprite[None].float(), padding=2).max() / own.sum())
        return float(torch.stack(shares).nanmean())
