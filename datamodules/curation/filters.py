"""Steps that only drop: clips that are still or ugly, subjects that stay put, and boxes that jump."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from components.perception.roles import Flow, Rater
from datamodules.curation.draft import Draft, Figure, filled
from datamodules.curation.steps import Dropped, Step

FLOW_SIDE = 256  # the shorter side at which flow is measured
FLOW_SECONDS = 0.25  # between the frames compared: neighbours differ by little more than a codec's noise


def velocities(draft: Draft, flow: Flow) -> Tensor:
    """[pairs, 2, h, w], in shorter sides a second, so that neither size nor frame rate changes it."""

    def measure() -> Tensor:
        parts = max(1, round((draft.times[-1] - draft.times[0]) / FLOW_SECONDS))
        chosen = torch.linspace(0, len(draft.video) - 1, parts + 1).round().long().unique()
        scale = min(1, FLOW_SIDE / min(draft.video.shape[2:]))
        frames = F.interpolate(draft.video[chosen], scale_factor=scale, mode="bilinear", antialias=True)
        seconds = torch.from_numpy(draft.times)[chosen].diff().float()
        return flow(frames[:-1], frames[1:]) / seconds.view(-1, 1, 1, 1) / min(frames.shape[2:])

    return draft.memory.once(("flow", id(flow)), measure)


@dataclass(kw_only=True)
class Motion(Step):
    flow: Flow
    least: float

    def __call__(self, draft: Draft) -> None:
        if draft.still:
            return
        speed = draft.measured["motion"] = float(velocities(draft, self.flow).norm(dim=1).mean())
        if speed < self.least:
            raise Dropped("too little motion", f"{speed:.2g}, under {self.least:g}")


@dataclass(kw_only=True)
class Aesthetics(Step):
    rater: Rater
    least: float
    frames: int

    def __call__(self, draft: Draft) -> None:
        score = draft.measured["aesthetics"] = float(self.rater(draft.video[draft.spread(self.frames)]).mean())
        if score < self.least:
            raise Dropped("low aesthetic score", f"{score:.3g}, under {self.least:g}")


@dataclass(kw_only=True)
class Movers(Step):
    """Of the subjects found here, keeps those that move against the background. Imported ones all stay."""

    flow: Flow
    least: float

    def __call__(self, draft: Draft) -> None:
        if draft.still or draft.scene.subjects or not draft.figures:
            return
        flows = velocities(draft, self.flow)
        regions = torch.stack([self.region(figure, draft, flows) for figure in draft.figures])
        background = ~regions.any(0)
        camera = flows[..., background].median(-1).values if background.any() else torch.zeros(len(flows), 2)
        speeds = (flows - camera[..., None, None]).norm(dim=1).mean(0)
        own = [float(speeds[region].mean().nan_to_num()) for region in regions]
        draft.figures = [figure for figure, speed in zip(draft.figures, own, strict=True) if speed >= self.least]
        if not draft.figures:
            raise Dropped("no subject moves", f"{max(own):.2g}, under {self.least:g}")

    def region(self, figure: Figure, draft: Draft, flows: Tensor) -> Tensor:
        assert figure.clearest is not None
        height, width = flows.shape[2:]
        return filled(figure.clearest[1] * height / draft.video.shape[2], height, width)


@dataclass(kw_only=True)
class Jumps(Step):
    """A jump is how far a side of a box is from where its last step was leading, so steady speed is none."""

    most: float

    def __call__(self, draft: Draft) -> None:
        for figure in draft.figures:
            if figure.boxes is None or len(figure.boxes) < 3 or figure.boxes.isnan().all():
                continue
            size = (figure.boxes[:, 2:] - figure.boxes[:, :2]).nan_to_num().max()
            jumps = figure.boxes.diff(n=2, dim=0).abs().nan_to_num().amax(1) / size
            if jumps.max() > self.most:
                where = f"{figure.name} near frame {int(jumps.argmax()) + 1}"
                raise Dropped("a box jumps", f"{where}: {jumps.max():.2g} of its size, over {self.most:g}")
