"""Training the Latent Identity Reward Model on preference pairs (DreamVideo-Omni, Eq. 3 to 5)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from components.conditioner import Conditioner
from components.flow import NoiseLevels, add_noise, seeded_noise
from components.inputs import stack_padded
from datamodules.preferences.pairs import PairBatch
from lightning_modules.base import Plan, StageModule
from lightning_modules.objective import draw_sigmas


def pair_rewards(model: nn.Module, conditioner: Conditioner, batch: PairBatch, levels: NoiseLevels) -> Tensor:
    """The winners' and the losers' rewards, [2, B]. Both sides of a pair get the same noise, at one level."""
    conditions = conditioner(batch.inputs)
    device = conditions.text.device

    def latents(video: Tensor) -> Tensor:
        return conditioner.latents(video[None].to(device))[0]

    sides = [stack_padded([latents(video) for video in side], 0) for side in (batch.winners, batch.losers)]
    noise = seeded_noise(batch.seeds, conditions.frames.tolist(), sides[0])
    sigma = draw_sigmas(levels, batch.seeds, device)
    return model(torch.stack([add_noise(clean, noise, sigma) for clean in sides]), 1000 * sigma, conditions)


class RewardModel(StageModule):
    def __init__(
        self,
        build: Callable[[], nn.Module],
        plan: Plan,
        conditioner: Conditioner,
        levels: NoiseLevels,
        pair_loss: Callable[[Tensor, Tensor], Tensor],
    ) -> None:
        super().__init__(build, plan)
        self.conditioner, self.levels, self.pair_loss = conditioner, levels, pair_loss

    def on_fit_start(self) -> None:
        self.conditioner.to(self.place)

    def losses(self, batch: PairBatch) -> dict[str, Tensor]:
        winner, loser = pair_rewards(self.model, self.conditioner, batch, self.levels)
        return {"total": self.pair_loss(winner, loser), "accuracy": (winner > loser).float()}
