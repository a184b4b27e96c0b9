"""The `lirm` group: DreamVideo-Omni's Latent Identity Reward Model (Eq. 3 to 5)."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from components.conditions import Conditions
from components.wan.architecture import Architecture
from components.wan.attention import attend
from components.wan.copies import Copies
from components.wan.shape import WanShape
from components.wan.transformer import WanEncoder


class Tokens(NamedTuple):
    features: Tensor  # [B, L, D]
    real: Tensor  # bool [B, L]


class Copying(nn.Linear):
    """Starts as the identity, times `sign`."""

    def __init__(self, width: int, sign: float) -> None:
        self.sign = sign
        super().__init__(width, width)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        nn.init.eye_(self.weight).mul_(self.sign)
        nn.init.zeros_(self.bias)


class LIRM(nn.Module):
    """The first `blocks` of plain Wan read the noisy video and the clean references apart; references then query it."""

    def __init__(self, shape: WanShape, blocks: int) -> None:
        super().__init__()
        self.heads = shape.heads
        self.backbone = WanEncoder(Architecture(replace(shape, depth=min(blocks, shape.depth))))
        # So `h + Q` starts as how a token differs from those most like it, which is what the head has to judge.
        self.q, self.k, self.v = (Copying(shape.width, sign) for sign in (1, 1, -1))
        self.head = nn.Sequential(nn.Linear(shape.width, shape.width), nn.GELU(), nn.Linear(shape.width, 1))

    def forward(self, candidates: Tensor, timestep: Tensor, conditions: Conditions) -> Tensor:
        """Rewards [K, B], as logits, for K noisy videos [K, B, C, F, H, W] of each scene."""
        references = self.read_references(candidates[0], conditions)
        return torch.stack(
            [self.compare(references, self.read_video(noisy, timestep, conditions)) for noisy in candidates]
        )

    def read_video(self, noisy: Tensor, timestep: Tensor, conditions: Conditions) -> Tokens:
        read = self.backbone(
            noisy, timestep, Conditions.of_text(conditions.text, noisy)._replace(frames=conditions.frames)
        )
        return Tokens(read.video, read.streams.video.real)

    def read_references(self, like: Tensor, conditions: Conditions) -> Tokens:
        """At timestep 0, as a sequence with no video."""
        no_video = like.new_zeros(*like.shape[:2], 0, *like.shape[3:])
        own = {name: value for name, value in conditions._asdict().items() if name.startswith("reference")}
        read = self.backbone(
            no_video, like.new_zeros(len(like)), Conditions.of_text(conditions.text, no_video)._replace(**own)
        )
        return Tokens(read.references, read.streams.references.real)

    def compare(self, references: Tokens, video: Tokens) -> Tensor:
        return self.score(references, video)

    def score(self, asking: Tokens, answering: Tokens) -> Tensor:
        questions, answers = (F.layer_norm(side.features, side.features.shape[-1:]) for side in (asking, answering))
        query = self.q(questions)
        fused = attend(query, self.k(answers), self.v(answers), self.heads, Copies.of(answering.real)) + query
        pooled = (fused * asking.real[..., None]).sum(1) / asking.real.sum(1, keepdim=True).clamp_min(1)
        return self.head(pooled.type_as(query))[:, 0].float()


class ReferenceAsKeyValue(LIRM):
    """Table VIII's rival: the video's tokens query the references."""

    def compare(self, references: Tokens, video: Tokens) -> Tensor:
        return self.score(video, references)


def binary_cross_entropy(winner: Tensor, loser: Tensor) -> Tensor:
    """Eq. 5, with the winner labelled 1 and the loser 0."""
    return (F.softplus(-winner) + F.softplus(loser)) / 2


def bradley_terry(winner: Tensor, loser: Tensor) -> Tensor:
    return F.softplus(loser - winner)


PAIR_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "bce": binary_cross_entropy,
    "bradley_terry": bradley_terry,
}
