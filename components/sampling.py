"""Solving the flow from noise to a video, with classifier-free guidance on the text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from components.conditions import Conditions
from components.errors import InputError
from components.flow import shifted
from components.wan.step_cache import StepCache

Denoiser = Callable[[Tensor, Tensor, Conditions], Tensor]


class Solver(Protocol):
    sigmas: Tensor  # [steps + 1], ending at 0
    timesteps: Tensor  # [steps]

    def step(self, velocity: Tensor, index: int, latents: Tensor) -> Tensor: ...


class Euler:
    def __init__(self, steps: int, shift: float) -> None:
        self.sigmas = shifted(torch.linspace(1, 0, steps + 1), shift)
        self.timesteps = 1000 * self.sigmas[:-1]

    def step(self, velocity: Tensor, index: int, latents: Tensor) -> Tensor:
        return latents + velocity * float(self.sigmas[index + 1] - self.sigmas[index])


class UniPC:
    """Diffusers' solver on Wan's own grid, from which diffusers' default grid differs."""

    def __init__(self, steps: int, shift: float) -> None:
        from diffusers import UniPCMultistepScheduler  # slow to import, and Euler does without it

        self.scheduler = UniPCMultistepScheduler(
            prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=shift
        )
        self.scheduler.set_timesteps(sigmas=0.999 * (1 - np.arange(steps) / steps))
        self.scheduler.set_begin_index(0)
        self.sigmas, self.timesteps = self.scheduler.sigmas, self.scheduler.timesteps

    def step(self, velocity: Tensor, index: int, latents: Tensor) -> Tensor:
        return self.scheduler.step(velocity, self.timesteps[index], latents).prev_sample


SOLVERS: dict[str, Callable[[int, float], Solver]] = {"euler": Euler, "unipc": UniPC}


@dataclass(frozen=True)
class Experts:
    """One transformer, or Wan2.2's two: the high-noise one first, used while sigma is at least `boundary`."""

    models: Sequence[Denoiser]
    boundary: float = 0.0

    def is_high_noise(self, timestep: float) -> bool:
        return timestep >= 1000 * self.boundary


@dataclass(frozen=True)
class Sampler:
    solver: str
    steps: int
    shift: float
    guidance: float
    low_noise_guidance: float | None = None  # for a second expert; None means the same as `guidance`
    negative_prompt: str = ""
    step_cache: float = 0.0  # the tolerance of first-block caching; 0 computes every step in full

    def __post_init__(self) -> None:
        if self.solver not in SOLVERS:
            raise InputError(f"sampler.solver={self.solver}: choose one of {', '.join(SOLVERS)}")
        if type(self.steps) is not int or self.steps < 1:
            raise InputError(f"sampler.steps={self.steps}: must be a positive whole number")
        if not self.shift > 0:
            raise InputError(f"sampler.shift={self.shift}: must be above 0")

    def exact(self) -> "Sampler":
        """For use in training, where every rank must run the same blocks."""
        return replace(self, step_cache=0.0)

    def schedule(self) -> Solver:
        return SOLVERS[self.solver](self.steps, self.shift)

    def trajectory(
        self, experts: Experts, noise: Tensor, conditions: Conditions, negative_text: Tensor
    ) -> Iterator[tuple[Tensor, float]]:
        """The latents and their sigma after each step. A step runs in the gradient mode of whoever asks for it."""
        solver, latents = self.schedule(), noise

        @cache
        def branch(model: Any, _: str) -> Denoiser:
            if not self.step_cache:
                return model
            per_frame = noise.shape[-2] * noise.shape[-1] // model.architecture.shape.patch**2
            return partial(model, through=StepCache(self.step_cache, conditions.frames * per_frame))

        for index, timestep in enumerate(solver.timesteps.tolist()):
            high = experts.is_high_noise(timestep)
            model = experts.models[0 if high else -1]
            guidance = self.guidance if high or self.low_noise_guidance is None else self.low_noise_guidance
            timesteps = noise.new_full((len(noise),), timestep)
            velocity = branch(model, "prompt")(latents, timesteps, conditions)
            if guidance != 1:
                unguided = branch(model, "negative")(latents, timesteps, conditions._replace(text=negative_text))
                velocity = unguided + guidance * (velocity - unguided)
            latents = solver.step(velocity, index, latents)
            yield latents, float(solver.sigmas[index + 1])

    @torch.no_grad()
    def __call__(
        self,
        experts: Experts,
        noise: Tensor,
        conditions: Conditions,
        negative_text: Tensor,
        on_step: Callable[[], object] = lambda: None,
    ) -> Tensor:
        latents = noise
        for latents, _ in self.trajectory(experts, noise, conditions, negative_text):  # noqa: B007
            on_step()
        return latents
