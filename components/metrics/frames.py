"""Scores of whole frames: against the prompt, against edited references, and for their looks."""

from collections.abc import Callable

import torch
from torch import Tensor

from components.clip import Clip
from components.metrics.base import BoundedMetric, Score
from components.metrics.perception import cosines
from components.metrics.viewing import Viewing
from components.perception.roles import Embedder, JointEmbedder, QualityRater, Rater


def frame_embeddings(viewing: Viewing, embedder: Embedder, frames: int | None) -> Tensor:
    def embed(new: list[int]) -> Tensor:
        return embedder([viewing.video[frame] for frame in new])

    return torch.stack(viewing.of_video.each(("frames", id(embedder)), viewing.sampled(frames), embed))


class PromptSimilarity(BoundedMetric):
    """Mean cosine between frames and the prompt: CLIP-T or GmeScore, by the embedder."""

    def __init__(self, embedder: JointEmbedder, frames: int | None = None) -> None:
        super().__init__(frames)
        self.embedder = embedder

    def asks(self, viewing: Viewing) -> int:
        return super().asks(viewing) if viewing.clip.prompt.strip() else 0

    def measure(self, viewing: Viewing) -> Score:
        text = viewing.of_scene.once(("prompt", id(self.embedder)), lambda: self.embedder.text([viewing.clip.prompt]))
        return Score(float(cosines(frame_embeddings(viewing, self.embedder, self.frames), text).mean()))


class EditSimilarity(BoundedMetric):
    """Mean cosine between frames and the references as edited into the prompt's domain (DomainShuttle, Figure 7)."""

    def __init__(
        self,
        embedder: Embedder,
        edited: Callable[[Clip], list[Tensor]],
        frames: int | None = 16,
        skip_tag: str | None = None,
    ) -> None:
        super().__init__(frames, skip_tag)
        self.embedder, self.edited = embedder, edited

    def asks(self, viewing: Viewing) -> int:
        return super().asks(viewing) if any(subject.reference_sets for subject in viewing.clip.subjects) else 0

    def measure(self, viewing: Viewing) -> Score:
        edits = viewing.of_scene.once(("edits", id(self)), lambda: self.embedder(self.edited(viewing.clip)))
        return Score(float(cosines(frame_embeddings(viewing, self.embedder, self.frames), edits).mean()))


class Aesthetics(BoundedMetric):
    """OpenS2V-Eval's AestheticScore: the frames' mean rating, with 4 and below as 0, and 7 and above as 1."""

    def __init__(self, rater: Rater, frames: int | None = 32) -> None:
        super().__init__(frames)
        self.rater = rater

    def measure(self, viewing: Viewing) -> Score:
        ratings = viewing.of_video.each(
            ("ratings", id(self.rater)),
            viewing.sampled(self.frames),
            lambda new: self.rater([viewing.video[frame] for frame in new]),
        )
        return Score(float((torch.stack(ratings).mean().clamp(4, 7) - 4) / 3))


class MotionSmoothness(BoundedMetric):
    """OpenS2V-Eval's: the share of frames on neither side of a jump in the quality of three-frame windows."""

    def __init__(self, rater: QualityRater, jump: float = 0.025) -> None:
        super().__init__()
        self.rater, self.jump = rater, float(jump)

    def measure(self, viewing: Viewing) -> Score:
        video, last = viewing.video, len(viewing.video) - 1
        if not last:  # a still has no motion to be smooth
            return Score(0.0)
        inner = [video[frame - 1 : frame + 2] for frame in range(1, last)]
        quality = self.rater([video[[0, 0, 0]], *inner, video[[last - 1, last - 1, last]]])
        jumps = (~(quality.diff().abs() <= self.jump)).nonzero()[:, 0]
        return Score(1 - len(torch.cat([jumps, jumps + 1]).unique()) / len(video))
