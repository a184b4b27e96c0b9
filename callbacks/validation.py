"""Sampling a few test clips while training, and showing them and their scores in TensorBoard."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lightning import Trainer
from torch.utils.tensorboard import SummaryWriter

from callbacks.board import add_gif, as_gif
from callbacks.checkpoints import Checkpoints
from callbacks.monitor import AfterStep
from components.clip import Clip
from components.generator import Generator
from components.metrics.base import CaseMetric
from components.metrics.scoring import by_metric, means, score_clip
from datamodules.drawing import beside_references

LOG = logging.getLogger(__name__)


class Validation(AfterStep):
    """The ranks share the clips out. All take as many turns, as ZeRO-3 needs, and a clip counts once."""

    def __init__(
        self,
        writer: SummaryWriter | None,
        prefix: str,
        every: int,
        clips: Sequence[Clip],
        generator_of: Callable[[Any], Generator],
        metrics: Mapping[str, CaseMetric],
        checkpoints: Checkpoints,
    ) -> None:
        self.writer, self.prefix, self.every, self.checkpoints = writer, prefix, every, checkpoints
        self.clips, self.generator_of, self.metrics = clips, generator_of, metrics

    def after_step(self, trainer: Trainer, module: Any) -> None:
        if module.step % self.every and module.step != module.optimisation.steps:
            return
        self.checkpoints.save(trainer, module)  # so that a failure here loses no training
        generator, own = self.generator_of(module.model), {}
        for turn in range(0, len(self.clips), trainer.world_size):
            case = (turn + trainer.global_rank) % len(self.clips)
            clip = self.clips[case]
            with self.checkpoints.ema.applied(trainer), module.computing():
                (video,) = generator([clip], [case])
            if turn + trainer.global_rank < len(self.clips):
                shown = as_gif(beside_references(video, clip), clip.format.fps)
                own[case] = score_clip(self.metrics, video, clip, LOG.warning), shown
        results = {case: result for share in module.gather_objects(own) for case, result in share.items()}
        if self.writer is None:
            return
        for case, (_, gif) in results.items():
            add_gif(self.writer, f"{self.prefix}/{self.clips[case].id}", gif, module.step)
        for name, value in means(by_metric({str(case): scores for case, (scores, _) in results.items()})).items():
            if "/" not in name:
                self.writer.add_scalar(f"{self.prefix}/{name}", value, module.step)
        self.writer.flush()
