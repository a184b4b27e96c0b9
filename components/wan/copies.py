"""Attention over keys that each stand for several equal ones, or for none.

Equal tokens at one position stay equal through every block, so one of them is computed. Counting it n times in the
softmax gives exactly what n of them would. Filler that evens out a batch counts no times.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Copies(NamedTuple):
    """At most one field is set, and neither if every key counts once."""

    bias: Tensor | None = None  # float32 [B or 1, 1, 1, L]: the logarithm of each key's count
    order: Tensor | None = None  # int64 [any]: each key's index, as often as it counts

    @classmethod
    def of(cls, counts: Tensor, repeat: bool | None = None) -> "Copies":
        """`counts` is [B or 1, L]. A bias rules out a GPU's fastest kernels, so there keys are repeated if possible."""
        if (counts == 1).all():
            return cls()
        if (counts.is_cuda if repeat is None else repeat) and counts.any() and (counts == counts[0]).all():
            return cls(order=torch.repeat_interleave(counts[0].long()))
        return cls(bias=counts.float().log()[:, None, None])

    def spread(self, vectors: Tensor) -> Tensor:
        """Keys or values, [B, L, D]."""
        return vectors if self.order is None else vectors.index_select(1, self.order)


def collapse_text(text: Tensor) -> tuple[Tensor, Copies]:
    """Of the zero tokens that follow the batch's longest prompt in `text` [B, S, any], keep the first."""
    length = text.shape[1]
    places = torch.arange(1, length + 1, device=text.device)
    kept = min(length, int((places * text.any(2).any(0)).max()) + 1)
    return text[:, :kept], Copies.of(torch.where(places[None, :kept] == kept, length - kept + 1, 1))


def slot_counts(origins: Tensor, padding: Tensor) -> Tensor:
    """How many slots each stands for, [B, R]. Of the `padding` slots at one origin [B, R, 3], the first takes all."""
    alike = (origins[:, :, None] == origins[:, None]).all(-1) & padding[:, :, None] & padding[:, None]
    return torch.where(padding, alike.sum(2) * ~alike.tril(-1).any(2), 1)
