"""Strict loading, a tensor at a time, into a plain model or one whose parameters ZeRO-3 has sharded."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from components.errors import InputError
from components.weights.checkpoint import FLOATS, Checkpoint
from components.weights.names import PLAIN_WAN, block_number, without_ref

Writing = Callable[[Tensor], AbstractContextManager[bool]]


def always(parameter: Tensor) -> AbstractContextManager[bool]:
    return nullcontext(True)


def some(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"


def check_weights(model: nn.Module, checkpoint: Checkpoint, *, as_base: bool = False) -> dict[str, str]:
    """Which of the checkpoint's tensors each parameter takes, or an InputError. Only headers are read.

    With `as_base`, the checkpoint need hold only plain Wan: a `_ref` parameter takes its base parameter's tensor, the
    other new ones take none, and a model with no head takes just the blocks that it has.
    """
    parameters, entries = model.state_dict(keep_vars=True), checkpoint.entries
    sources, missing = {}, []
    for name in parameters:
        if name in entries:
            sources[name] = name
        elif not as_base or PLAIN_WAN.fullmatch(name):
            missing.append(name)
        elif without_ref(name) in entries:
            sources[name] = without_ref(name)

    unused = [name for name in entries if name not in parameters]
    if as_base and not any(name.startswith("head.") for name in parameters):
        kept = {None, *map(block_number, parameters)}
        unused = [name for name in unused if not name.startswith("head.") and block_number(name) in kept]
    problems = [f"lacks {some(missing)}"] if missing else []
    if unused:
        problems.append(f"has {some([entries[name].key for name in unused])}, for which the model has no place")
    if problems:
        raise InputError(f"{checkpoint.where}: does not fit the model: it {', and '.join(problems)}")

    for name, source in sources.items():
        entry, parameter = entries[source], parameters[name]
        shape = tuple(getattr(parameter, "ds_shape", parameter.shape))
        if entry.shape != shape:
            raise InputError(f"{checkpoint.where}: {entry.key} is {list(entry.shape)}; the model takes {list(shape)}")
        if parameter.is_floating_point() and entry.dtype not in FLOATS:
            raise InputError(f"{checkpoint.where}: {entry.key} is {entry.dtype}; quantised weights are not supported")
    return sources


@torch.no_grad()
def load_weights(model: nn.Module, checkpoint: Checkpoint, *, as_base: bool = False, writing: Writing = always) -> None:
    """Copy in what `check_weights` matches. `writing(parameter)` surrounds each copy and says whether to make it here.

    Every process checks every key first, so a wrong checkpoint fails on all ranks alike, outside any collective.
    """
    sources = check_weights(model, checkpoint, as_base=as_base)
    parameters = model.state_dict(keep_vars=True)
    if any(parameter.is_meta for parameter in parameters.values()):
        raise ValueError("a model on the meta device has nowhere to put weights; call to_empty first")
    for name, source in sources.items():
        with writing(parameters[name]) as here:
            if here:
                parameters[name].data.copy_(checkpoint.read(source))
