"""Dense optical flow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from components.perception.base import Model
from components.pictures import to_grey


def padded(frames: Tensor, least: int) -> Tensor:
    """Extended to the right and downwards, to multiples of 8 that are at least `least`."""
    down, right = (max(least - side, -side % 8) for side in frames.shape[2:])
    return F.pad(frames.float(), (0, right, 0, down), mode="replicate")


@dataclass(kw_only=True, eq=False)
class Raft(Model):
    updates: int = 12
    batch: int = 8

    def load(self) -> Any:
        from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

        named = Raft_Large_Weights.__members__.get(self.weights)
        model = raft_large(weights=named)
        if named is None:
            model.load_state_dict(self.tensors("raft_large.pth"))
        return model.to(self.place).eval()

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        def flow(pairs: Tensor) -> Tensor:
            frames = (padded(part.to(self.place), 128) / 127.5 - 1 for part in pairs.unbind(1))
            return self.network(*frames, num_flow_updates=self.updates)[-1]

        return self.in_batches(flow, torch.stack([first, second], dim=1))[..., : first.shape[2], : first.shape[3]]


@dataclass(kw_only=True, eq=False)
class DenseInverseSearch(Model):
    """OpenCV's DIS flow."""

    weights: str = "none"
    licence: str = "Apache-2.0"
    needs = "cv2"

    def load(self) -> Any:
        import cv2

        return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        pairs = zip(padded(first, 64).byte(), padded(second, 64).byte(), strict=True)
        flows = np.stack([self.network.calc(to_grey(before), to_grey(after), None) for before, after in pairs])
        return torch.from_numpy(flows).permute(0, 3, 1, 2)[..., : first.shape[2], : first.shape[3]]
