"""Following points through a video. Both libraries put (0, 0) at the first pixel's centre, half a pixel from ours."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from components.perception.base import Model
from components.perception.roles import Tracks
from components.pictures import to_grey
from components.weights.repository import anchored


@dataclass(kw_only=True, eq=False)
class CentredTracker(Model):
    @abstractmethod
    def track(self, video: Tensor, queries: Tensor) -> Tracks: ...

    def __call__(self, video: Tensor, queries: Tensor) -> Tensor:
        return self.follow(video, queries).points

    @torch.no_grad()
    def follow(self, video: Tensor, queries: Tensor) -> Tracks:
        queries = queries.float().cpu()
        if not len(queries) or len(video) == 1:
            return Tracks(queries[:, None].repeat(1, len(video), 1), torch.ones(len(queries), len(video)).bool())
        points, visible = self.track(video, queries - 0.5)
        points = points + 0.5
        inside = ((points >= 0) & (points < torch.tensor([video.shape[3], video.shape[2]]))).all(-1)
        return Tracks(points, visible & inside)


@dataclass(kw_only=True, eq=False)
class CoTracker3(CentredTracker):
    """The offline model. Its code is in no package, so PyTorch Hub fetches it, unless `code` is a folder."""

    code: str

    def load(self) -> Any:
        code = anchored(self.code)
        source = {"source": "local"} if Path(code).is_dir() else {"trust_repo": True, "skip_validation": True}
        tensors = self.tensors("scaled_offline.pth")
        predictor = torch.hub.load(code, "cotracker3_offline", pretrained=False, **source)
        predictor.model.load_state_dict(tensors)
        return predictor.to(self.place).eval()

    def track(self, video: Tensor, queries: Tensor) -> Tracks:
        at_start = torch.cat([torch.zeros(len(queries), 1), queries], dim=1)
        points, visible = self.network(video[None].to(self.place).float(), queries=at_start[None].to(self.place))
        return Tracks(points[0].transpose(0, 1).cpu(), visible[0].T.cpu())


@dataclass(kw_only=True, eq=False)
class LucasKanade(CentredTracker):
    """OpenCV's pyramidal tracker. A point that fails to track back to where it was counts as hidden from then on."""

    weights: str = "none"
    licence: str = "Apache-2.0"
    window: int = 21
    levels: int = 4
    tolerance: float = 2.0  # pixels
    texture: float = 1e-4  # the least eigenvalue of a visible point; one with less is still followed, as a guess
    needs = "cv2"

    def load(self) -> Any:
        import cv2

        options = {"flags": cv2.OPTFLOW_LK_GET_MIN_EIGENVALS, "minEigThreshold": 0}
        return cv2.SparsePyrLKOpticalFlow.create((self.window, self.window), self.levels, **options)

    def track(self, video: Tensor, queries: Tensor) -> Tracks:
        points, visible = [queries.contiguous().numpy()], [np.ones(len(queries), bool)]
        for before, after in pairwise(map(to_grey, video)):
            moved, found, texture = self.network.calc(before, after, points[-1], None)
            returned = self.network.calc(after, before, moved, None)[0]
            found = found.ravel().astype(bool)
            sure = (texture.ravel() >= self.texture) & (np.linalg.norm(returned - points[-1], axis=1) <= self.tolerance)
            visible.append(visible[-1] & found & sure)
            points.append(np.where(found[:, None], moved, points[-1]))
        return Tracks(torch.from_numpy(np.stack(points, axis=1)), torch.from_numpy(np.stack(visible, axis=1)))
