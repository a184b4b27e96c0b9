"""First-block caching: a faster, approximate way through the blocks while sampling."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Layer = Callable[[Tensor], Tensor]
Through = Callable[[Sequence[Layer], Tensor], Tensor]


def in_turn(layers: Sequence[Layer], tokens: Tensor) -> Tensor:
    for layer in layers:
        tokens = layer(tokens)
    return tokens


class StepCache:
    """Serves one guidance branch of one expert.

    While what the first block adds to a sample's tokens stays within `tolerance` (a mean relative change) of what it
    added when the other blocks last ran, what they added then is used again. Only video tokens are compared and kept.
    """

    def __init__(self, tolerance: float, video_tokens: Tensor) -> None:
        """`video_tokens` is each sample's own count, [B], so that filler has no say."""
        self.tolerance, self.video_tokens = tolerance, video_tokens
        self.known: tuple[Tensor, Tensor] | None = None

    def __call__(self, layers: Sequence[Layer], tokens: Tensor) -> Tensor:
        places = torch.arange(int(self.video_tokens.max()), device=tokens.device)
        after = layers[0](tokens)
        video = after[:, : len(places)].float()
        first = (video - tokens[:, : len(places)]) * (places < self.video_tokens[:, None])[..., None]
        known_first, rest = self.known or (torch.zeros_like(first), torch.zeros_like(first))
        change, size = (values.abs().mean((1, 2), keepdim=True) for values in (first - known_first, known_first))
        if (stale := change >= self.tolerance * size).any():
            rest = torch.where(stale, in_turn(layers[1:], after) - video, rest)
            self.known = torch.where(stale, first, known_first), rest
        return (video + rest).type_as(tokens)
