"""Starting weights for a transformer that has no pre-trained ones."""

from collections.abc import Sequence
from itertools import cycle

import torch

from components.wan.attention import Rotation
from components.wan.transformer import WanEncoder

NEIGHBOURS = ((0, -1, -1), (0, 1, 1), (0, -1, 1), (0, 1, -1))


@torch.no_grad()
def start_local(model: WanEncoder, local_heads: Sequence[int], sharpness: float = 2.0, bias: float = 3.0) -> None:
    """Make the first `local_heads[n]` heads of block n attend by position, and half open the residual gates.

    From a plain random start attention is nearly uniform, and a short run is over before any head has found its
    neighbours. Equal query and key biases in the fastest-turning channels make attention peak where their rotations
    cancel: at the token's own place, or at a neighbour if the query's bias is turned first.
    """
    shape = model.architecture.shape
    spatial = shape.head_width // 6
    temporal = shape.head_width // 2 - 2 * spatial
    pairs = torch.zeros(shape.head_width // 2, 2)
    for first in (0, temporal, temporal + spatial):
        pairs[first : first + 2, 0] = bias
    neighbours, state = cycle(NEIGHBOURS), model.state_dict()
    for block, count in zip(range(shape.depth), cycle(local_heads)):
        prefix = f"blocks.{block}.self_attn"
        state[f"blocks.{block}.modulation.table"][:, [2, 5]] += 0.5
        for side in "qk":
            state[f"{prefix}.norm_{side}.weight"].fill_(sharpness)
        query, key = (state[f"{prefix}.qkv.{side}.bias"].view(shape.heads, -1) for side in "qk")
        for head in range(min(count, shape.heads)):
            offset = (0, 0, 0) if head == 0 and count < len(NEIGHBOURS) else next(neighbours)
            key[head] = pairs.flatten()
            query[head] = Rotation.at(torch.tensor([[offset]]), shape).apply(pairs.view(1, 1, -1)).flatten()
