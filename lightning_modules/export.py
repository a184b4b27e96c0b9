"""A trained model as one file of plain weights."""

from collections import deque
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from components.weights.streaming import stream_weights
from lightning_modules.base import StageModule
from lightning_modules.lora import merged, plain_parameters
from lightning_modules.strategies.state import local, state_of, whole_shape


def export(module: StageModule, path: Path, averages: Mapping[Tensor, Tensor]) -> None:
    """Every rank calls this, and the first writes. One tensor is whole at a time. `averages` take precedence."""
    state = state_of(module.trainer.strategy)

    def read(parameter: Tensor) -> Tensor:
        return state.whole(parameter, averages.get(parameter, local(parameter)))

    shapes = {name: whole_shape(parameter) for name, parameter in plain_parameters(module.model).items()}
    tensors = (merged(module.model, name, read) for name in shapes)
    if module.trainer.is_global_zero:
        stream_weights(path, shapes, tensors)
    else:
        deque(tensors, maxlen=0)
