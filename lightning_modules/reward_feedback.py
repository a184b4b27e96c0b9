"""Latent Identity Reward Feedback Learning (DreamVideo-Omni, Eq. 6 to 8)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from components.conditions import NOBODY, Conditions
from components.flow import seeded_noise
from components.sampling import Denoiser, Experts, Sampler
from components.seeding import derive_seed, generator_at
from datamodules.examples import Batch
from lightning_modules.base import Plan
from lightning_modules.objective import SupervisedObjective
from lightning_modules.supervised import Supervised


@dataclass(frozen=True)
class Rollout:
    sampler: Sampler
    seed: int
    last_steps: int | None = None  # reward only one of this many last solver steps (Table IX); None for any

    def free_steps(self, step: int) -> int:
        """Solver steps before the one with gradient. Every rank must take as many, so only the step decides."""
        first = max(0, self.sampler.steps - (self.last_steps or self.sampler.steps))
        return int(generator_at(self.seed, "rollout", step).integers(first, self.sampler.steps))

    def __call__(
        self, model: Denoiser, noise: Tensor, conditions: Conditions, negative_text: Tensor, step: int
    ) -> tuple[Tensor, float]:
        """Eq. 6: latents and their sigma, with gradient through the last solver step alone."""
        trajectory = self.sampler.trajectory(Experts([model]), noise, conditions, negative_text)
        with torch.no_grad():
            for _ in range(self.free_steps(step)):
                next(trajectory)
        # Weights that autocast copied without gradient would be reused for the step that needs it.
        torch.clear_autocast_cache()
        return next(trajectory)


class RewardFeedback(Supervised):
    reward_model: nn.Module

    def __init__(
        self,
        build: Callable[[], nn.Module],
        plan: Plan,
        objective: SupervisedObjective,
        build_reward_model: Callable[[], nn.Module],
        rollout: Rollout,
        reward_weight: float,
    ) -> None:
        super().__init__(build, plan, objective)
        self.build_reward_model, self.rollout, self.reward_weight = build_reward_model, rollout, reward_weight

    def configure_model(self) -> None:
        super().configure_model()
        if not hasattr(self, "reward_model"):
            self.reward_model = self.plan.execution.apply(self.build_reward_model()).requires_grad_(False)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 8. A sample with no references has no identity to reward, and adds only its supervised loss."""
        conditioner = self.objective.conditioner
        conditions = conditioner(batch.inputs, self.model.injection)
        seeds = [derive_seed(seed, "rollout") for seed in batch.seeds]
        noise = seeded_noise(seeds, conditions.frames.tolist(), conditions.boxes)
        negative_text = conditioner.text([self.rollout.sampler.negative_prompt] * len(seeds), noise.device)
        latents, sigma = self.rollout(self.model, noise, conditions, negative_text, self.step)
        reward = self.reward_model(latents[None], noise.new_full((len(seeds),), 1000 * sigma), conditions)[0]
        reward = reward * (conditions.reference_subjects != NOBODY).any(1)
        terms = self.objective(self.model, batch, conditions)
        return {**terms, "reward": reward, "total": terms["total"] - self.reward_weight * reward}
