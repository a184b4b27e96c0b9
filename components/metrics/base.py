"""A metric that is a mean over test cases."""

from abc import abstractmethod

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from components.clip import Clip


class CaseMetric(Metric):
    """A case that several ranks scored counts once."""

    full_state_update = False
    scored: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("scored", default=[], dist_reduce_fx="cat")

    @abstractmethod
    def score(self, video: Tensor, clip: Clip) -> float | None:
        """One uint8 video [T, 3, height, width]. None means that the clip asks for nothing that this measures."""

    def update(self, video: Tensor, clip: Clip, case: int) -> None:
        if (value := self.score(video, clip)) is not None:
            self.scored.append(torch.tensor([case, value], dtype=torch.float64, device=self.device))

    def compute(self) -> Tensor:
        pairs = dim_zero_cat(self.scored).view(-1, 2).tolist() if len(self.scored) else []
        return torch.tensor(list(dict(pairs).values())).mean()
