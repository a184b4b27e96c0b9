"""A metric that is a mean over test cases."""

import math
from abc import abstractmethod
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from components.clip import Clip
from components.errors import InputError
from components.metrics.viewing import Viewing
from components.perception import ModelError

SERIALS = count()


class Score(NamedTuple):
    value: float
    sought: int = 0  # how many times a subject was looked for in a frame
    missed: int = 0  # and not found
    shown: float = 1.0  # the share of what the scene asks for that the video is long and wide enough to show


class CaseMetric(Metric):
    """A case that several ranks scored counts once."""

    full_state_update = False
    higher_is_better = True
    scored: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("scored", default=[], dist_reduce_fx="cat")
        # A MetricCollection merges for good any metrics whose states are equal after the first case.
        self.add_state("serial", default=torch.tensor(next(SERIALS)), dist_reduce_fx="max")

    @abstractmethod
    def score(self, video: Tensor, clip: Clip) -> float | None:
        """One uint8 video [T, 3, height, width]. None means that the clip asks for nothing that this measures."""

    def assess(self, viewing: Viewing) -> Score | None:
        value = self.score(viewing.video, viewing.clip)
        return None if value is None else Score(value)

    def forfeit(self, viewing: Viewing) -> Score | None:
        """The score of a case that could not be scored. With no worst value to give, it spoils the mean."""
        return Score(math.nan)

    def update(self, video: Tensor | Viewing, clip: Clip | None = None, case: int | None = None) -> None:
        """Add a video with its clip, or a viewing. `case` numbers it, the same on every rank."""
        if case is None or isinstance(video, Viewing) != (clip is None):
            raise TypeError("call update(video, clip, case) or update(viewing, case=case)")
        viewing = video if isinstance(video, Viewing) else Viewing(video.cpu(), clip)  # type: ignore[arg-type]
        if (score := self.assess(viewing)) is not None:
            # A rank with no case sends an empty float32 tensor, and all must send the same type.
            self.scored.append(torch.tensor([case, score.value], dtype=torch.float32, device=self.device))

    def compute(self) -> Tensor:
        pairs = dim_zero_cat(self.scored).view(-1, 2).tolist() if len(self.scored) else []
        return torch.tensor(list(dict(pairs).values())).mean()


class BoundedMetric(CaseMetric):
    """A metric with a worst value, which stands for whatever a video fails to show."""

    def __init__(self, frames: int | None = None, skip_tag: str | None = None) -> None:
        """It looks at `frames` evenly spread frames, or at all, and passes over clips that are tagged `skip_tag`."""
        super().__init__()
        if frames is not None and (type(frames) is not int or not 0 < frames <= 10_000):
            raise InputError(f"frames={frames}: must be a whole number from 1 to 10,000, or null for every frame")
        self.frames, self.skip_tag = frames, skip_tag

    @abstractmethod
    def measure(self, viewing: Viewing) -> Score:
        """Of a viewing that asks for something."""

    def asks(self, viewing: Viewing) -> int:
        """How many things, such as frames or boxes, the clip asks for. It must not look at the video."""
        return viewing.clip.format.frames

    def worst(self, viewing: Viewing) -> float:
        return 0.0 if self.higher_is_better else 1.0

    def owed(self, viewing: Viewing) -> int:
        clip = viewing.asked or viewing.clip
        return 0 if self.skip_tag in clip.tags else self.asks(replace(viewing, clip=clip))

    def score(self, video: Tensor, clip: Clip) -> float | None:
        score = self.assess(Viewing(video.cpu(), clip))
        return None if score is None else score.value

    def assess(self, viewing: Viewing) -> Score | None:
        if not (owed := self.owed(viewing)):
            return None
        shown = min(1.0, self.asks(viewing) / owed)
        score = self.measure(viewing) if shown else Score(0.0)
        if not math.isfinite(score.value):
            raise ModelError("a model gave a value that is not a finite number")
        return score._replace(value=shown * score.value + (1 - shown) * self.worst(viewing), shown=shown)

    def forfeit(self, viewing: Viewing) -> Score | None:
        return Score(self.worst(viewing)) if self.owed(viewing) else None
