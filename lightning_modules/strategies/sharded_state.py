"""The same view of DeepSpeed's optimisers, which keep their own flat copy of each rank's share of the weights."""

import math

import torch
import torch.nn.functional as F
from deepspeed import utils
from torch import Tensor

from lightning_modules.strategies.state import Replicated, local, whole_shape

MOMENTS = ["exp_avg", "exp_avg_sq"]


class Flattened(Replicated):
    def moment_names(self, parameter: Tensor) -> list[str]:
        return MOMENTS

    def allocate(self, flats: list[Tensor], step: int) -> None:
        """AdamW makes its moments at its first step, and until then DeepSpeed has nowhere to put saved ones."""
        state = self.optimiser.optimizer.state
        for flat in flats:
            if not state[flat]:
                state[flat] = {name: torch.zeros_like(flat) for name in MOMENTS}
                state[flat]["step"] = torch.tensor(float(step), device=flat.device)


class Zero2State(Flattened):
    def set_weight(self, parameter: Tensor, whole: Tensor) -> None:
        super().set_weight(parameter, whole)
        utils.safe_set_full_fp32_param(parameter, whole)

    def moment(self, parameter: Tensor, name: str) -> Tensor:
        return utils.safe_get_full_optimizer_state(parameter, name)

    def set_moment(self, parameter: Tensor, name: str, whole: Tensor, step: int) -> None:
        self.allocate(self.optimiser.single_partition_of_fp32_groups, step)
        self.optimiser._lazy_init_hp_params_optimizer_state()
        utils.safe_set_full_optimizer_state(parameter, whole, name)


class Zero3State(Flattened):
    """Uses DeepSpeed's local setters: its full ones fail on a tensor that does not divide by the number of ranks."""

    def whole(self, parameter: Tensor, part: Tensor) -> Tensor:
        part, shape = part.to(self.strategy.root_device), whole_shape(parameter)
        joined = part.new_empty(self.strategy.world_size, len(part))
        torch.distributed.all_gather(list(joined), part)
        return joined.flatten()[: math.prod(shape)].view(shape)

    def part(self, parameter: Tensor, whole: Tensor) -> Tensor:
        size = len(local(parameter))
        own = whole.flatten()[size * self.strategy.global_rank :][:size]
        return F.pad(own, (0, size - len(own)))

    def forget_gathered(self) -> None:
        self.optimiser.empty_partition_cache()

    def set_weight(self, parameter: Tensor, whole: Tensor) -> None:
        super().set_weight(parameter, whole)
        utils.safe_set_local_fp32_param(parameter, local(parameter))

    def moment(self, parameter: Tensor, name: str) -> Tensor:
        return self.whole(parameter, utils.safe_get_local_optimizer_state(parameter, name))

    def set_moment(self, parameter: Tensor, name: str, whole: Tensor, step: int) -> None:
        self.allocate(self.optimiser.fp32_partitioned_groups_flat, step)
        utils.safe_set_local_optimizer_state(parameter, self.part(parameter, whole), name)
