"""The supervised loss: flow matching, reweighted inside boxes (DreamVideo-Omni, Eq. 2), and CCL."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from components.boxes import latent_masks
from components.ccl import NoCCL
from components.conditioner import Conditioner
from components.conditions import Conditions
from components.flow import NoiseLevels, add_noise, seeded_noise, squared_error
from components.inputs import Inputs
from components.sampling import Denoiser
from components.seeding import generator_at
from datamodules.examples import Batch


def draw_sigmas(levels: NoiseLevels, seeds: list[int], device: torch.device) -> Tensor:
    return levels(torch.tensor([generator_at(seed, "sigma").random() for seed in seeds], device=device))


@dataclass(frozen=True)
class SupervisedObjective:
    conditioner: Conditioner
    levels: NoiseLevels
    box_weight: float
    ccl: NoCCL

    def __call__(self, model: Denoiser, batch: Batch, conditions: Conditions) -> dict[str, Tensor]:
        """Each sample's terms [B], and their weighted sum as "total"."""
        clean, frames = self.conditioner.latents(batch.video), conditions.frames
        noise = seeded_noise(batch.seeds, frames.tolist(), clean)
        sigma = draw_sigmas(self.levels, batch.seeds, clean.device)
        noisy, timestep = add_noise(clean, noise, sigma), 1000 * sigma
        height, width = batch.inputs.references.shape[-2:]
        masks = latent_masks(batch.boxes, height, width, self.conditioner.geometry)

        def predict_from(other: Inputs) -> Tensor:
            return model(noisy, timestep, conditions._replace(**self.conditioner.references(other)))

        agreed = None if batch.other is None else self.ccl.target(partial(predict_from, batch.other))
        velocity = model(noisy, timestep, conditions)
        flow = squared_error(velocity, noise - clean, frames, 1 + self.box_weight * masks.sum(1).clamp_max(1))
        if agreed is None:
            return {"flow": flow, "total": flow}
        ccl = squared_error(velocity, agreed, frames) * batch.has_other
        return {"flow": flow, "ccl": ccl, "total": flow + self.ccl.weight * ccl}
