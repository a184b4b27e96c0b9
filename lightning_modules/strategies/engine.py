"""DeepSpeed ZeRO under Lightning, on CUDA or on CPU.

The engine always runs in fp32, and the module applies autocast as it does under any strategy. DeepSpeed's own bf16 mode
would round the starting weights and the frozen ones, so that a stage's result would depend on its strategy.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import deepspeed
import torch
from deepspeed.runtime.zero.parameter_offload import DeepSpeedZeRoOffload
from lightning.pytorch.accelerators import CPUAccelerator
from lightning.pytorch.plugins import DeepSpeedPrecision
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from lightning_modules.strategies.sharded_state import Zero2State, Zero3State


def unobserved(method: Callable[..., Any]) -> Callable[..., Any]:
    def wrapped(*arguments: Any, **options: Any) -> Any:
        with _disable_current_modes():
            return method(*arguments, **options)

    return wrapped


# Gathering runs inside a block, and differs between its forward pass and the repeat. Selective checkpointing, which
# expects the same operations in both, must not see it.
for hook in ("pre_sub_module_forward_function", "post_sub_module_forward_function"):
    setattr(DeepSpeedZeRoOffload, hook, unobserved(getattr(DeepSpeedZeRoOffload, hook)))


class Stepping(DeepSpeedPrecision):
    def convert_input(self, data: Any) -> Any:
        return data

    def backward(self, tensor: Tensor, model: Any, *_: Any, **__: Any) -> None:  # type: ignore[override]
        """Lightning has divided the loss by the number of passes, and DeepSpeed would do so again."""
        model.trainer.model.backward(tensor, scale_wrt_gas=False)

    def optimizer_step(self, optimizer: Any, model: Any, closure: Callable[[], Any], **_: Any) -> None:  # type: ignore[override]
        """The engine clips, and skips a step whose gradient is not finite. The module hears of both."""
        closure()
        engine = model.trainer.model
        last_pass = engine.is_gradient_accumulation_boundary()
        engine.step()
        if last_pass:
            norm = engine.get_global_grad_norm() if engine.was_step_applied() else torch.nan
            model.check_gradient(torch.as_tensor(norm, dtype=torch.float32, device=engine.device))


class Zero(DeepSpeedStrategy):
    """`bucket` and `kept_whole` count a tensor's numbers; see conf/strategy/zero3.yaml."""

    def __init__(self, stage: int, offload: bool, bucket: int, kept_whole: int) -> None:
        sharding: dict[str, Any] = {
            "stage": stage,
            "reduce_bucket_size": bucket,
            "allgather_bucket_size": bucket,
            "stage3_prefetch_bucket_size": bucket,
            "stage3_param_persistence_threshold": kept_whole,
            "stage3_max_reuse_distance": 2 * bucket,
            "memory_efficient_linear": False,  # it replaces F.linear for the whole process
        }
        if offload:
            place = {"device": "cpu", "pin_memory": deepspeed.get_accelerator().device_name() != "cpu"}
            sharding |= {"offload_optimizer": place, "offload_param": place}
        config = {
            "zero_optimization": sharding,
            "train_micro_batch_size_per_gpu": 1,  # only its own throughput log reads this
            "zero_force_ds_cpu_optimizer": False,  # PyTorch's fused AdamW needs no compiler on the node
        }
        super().__init__(config=config, precision_plugin=Stepping("32-true"))
        self.state_type = Zero3State if stage == 3 else Zero2State

    @property
    def on_cpu(self) -> bool:
        return isinstance(self.accelerator, CPUAccelerator)

    @property
    def root_device(self) -> torch.device:
        return torch.device("cpu", 0) if self.on_cpu else super().root_device  # DeepSpeed wants an index

    def connect(self, model: Any) -> None:
        super().connect(model)
        assert self.config is not None
        self.config["gradient_clipping"] = model.optimisation.clip

    def setup_environment(self) -> None:
        # DeepSpeed would put these in the log at every collective.
        warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)
        DDPStrategy.setup_environment(self)  # without the parent's demand for CUDA

    def setup_distributed(self) -> None:
        if not self.on_cpu:
            super().setup_distributed()
            return
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it would compile for minutes
        self.set_world_ranks()
        self._init_deepspeed_distributed()

    @contextmanager
    def model_sharded_context(self) -> Iterator[None]:  # type: ignore[override]
        """Each layer is drawn on the CPU, as under any strategy, and sharded as soon as it is made."""
        self._init_config_if_needed()
        with deepspeed.zero.Init(enabled=self.zero_stage_3, config_dict_or_path=self.config, tensor_overrides=[]):
            yield
