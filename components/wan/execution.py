"""How blocks are run: what they keep for the backward pass, and whether they are compiled. No result depends on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts

from components.wan.block import Block, Context

Network = TypeVar("Network", bound=nn.Module)
Forward = Callable[[Block, Tensor, Context], Tensor]
PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default)
DEAREST = 3  # outputs as wide as the model that cost most to make: both attentions', and the FFN's last
AMPLE = 24  # more model widths than all of a block's products come to


class Keeping:
    """Chooses a block's results to keep: up to `room` model widths a token, the dearest first, and no cheap step's."""

    def __init__(self, width: int, room: int) -> None:
        self.width, self.keeps_dearest, self.room = width, room >= DEAREST, (room - DEAREST) * width
        self.left: dict[bool, int] = {}  # numbers, for the forward pass and for its repeat

    def __call__(self, context: Any, operation: Any, *arguments: Any, **_: Any) -> CheckpointPolicy:
        keep = self.keeps_dearest and self.wants(operation, arguments, context.is_recompute)
        return CheckpointPolicy.MUST_SAVE if keep else CheckpointPolicy.PREFER_RECOMPUTE

    def wants(self, operation: Any, arguments: tuple[Any, ...], repeat: bool) -> bool:
        if operation not in PRODUCTS:
            return "_scaled_dot_product" in str(operation)
        rows, (inputs, outputs) = arguments[-2].shape[0], arguments[-1].shape
        if inputs != self.width:
            return bool(inputs > self.width)
        self.left.setdefault(repeat, rows * self.room)  # the first such product is of the video branch's tokens
        if fits := bool(rows * outputs <= self.left[repeat]):
            self.left[repeat] -= rows * outputs
        return fits


@cache
def block_forward(width: int, room: int | None, compiled: bool) -> Forward:
    """One function for all blocks, so that they share what is compiled."""

    def contexts() -> tuple[Any, Any]:
        return create_selective_checkpoint_contexts(Keeping(width, room or 0))

    def recomputing(block: Block, tokens: Tensor, context: Context) -> Tensor:
        return checkpoint(Block.forward, block, tokens, context, use_reentrant=False, context_fn=contexts)

    forward = Block.forward if room is None else recomputing
    return torch.compile(forward, dynamic=True) if compiled else forward


@dataclass(frozen=True)
class Execution:
    """Each block keeps its input and at most `kept_bytes` more, and works the rest out again. None keeps everything."""

    kept_bytes: float | None = None
    compiled: bool = False

    def apply(self, network: Network) -> Network:
        """Wraps each block's method, not the block, so that parameter names stay as they are."""
        for block in network.modules():
            if isinstance(block, Block):
                block.forward = partial(self.run, block)  # type: ignore[method-assign]
        return network

    def run(self, block: Block, tokens: Tensor, context: Context) -> Tensor:
        room, width = None, tokens.shape[-1]
        if self.kept_bytes is not None and torch.is_grad_enabled():
            size = 2 if torch.is_autocast_enabled(tokens.device.type) else tokens.element_size()
            room = min(int(self.kept_bytes / max(1, tokens.numel() * size)), AMPLE)
        return block_forward(width, room, self.compiled)(block, tokens, context)
