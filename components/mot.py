"""The `mot` group: which weights references have to themselves (DomainShuttle, Eq. 2 and 4).

A parameter whose name differs from a base parameter's only by `_ref` starts as a copy of it.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from components.domains import DOMAINS
from components.wan.block import AdaLN
from components.wan.layers import PatchEmbedding
from components.wan.shape import WanShape

Embed = Callable[[Tensor], Tensor]


class SharedQKV(nn.Module):
    def __init__(self, shape: WanShape) -> None:
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(shape.width, shape.width) for _ in range(3))

    def forward(self, tokens: Tensor, lengths: list[int]) -> tuple[Tensor, ...]:
        return self.q(tokens), self.k(tokens), self.v(tokens)


class DualQKV(SharedQKV):
    def __init__(self, shape: WanShape) -> None:
        super().__init__(shape)
        self.q_ref, self.k_ref, self.v_ref = (nn.Linear(shape.width, shape.width) for _ in range(3))

    def forward(self, tokens: Tensor, lengths: list[int]) -> tuple[Tensor, ...]:
        video, references = (part.contiguous() for part in tokens.split(lengths, dim=1))
        pairs = ((self.q, self.q_ref), (self.k, self.k_ref), (self.v, self.v_ref))
        return tuple(torch.cat([own(video), theirs(references)], dim=1) for own, theirs in pairs)


class SharedModulation(nn.Module):
    """Gives [video, reference] coefficients for attention, then the same for the FFN."""

    def __init__(self, shape: WanShape) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(1, 6, shape.width) / shape.width**0.5)

    def forward(self, time: Tensor, domains: Tensor) -> tuple[list[AdaLN], list[AdaLN]]:
        video = list((self.table.float() + time).unbind(2))
        both = (video, self.for_references(video, time, domains))
        return [AdaLN(*six[:3]) for six in both], [AdaLN(*six[3:]) for six in both]

    def for_references(self, video: list[Tensor], time: Tensor, domains: Tensor) -> list[Tensor]:
        return video


class DomainAdaLN(SharedModulation):
    """Eq. 4: a reference's shifts, scales and gates depend on time and on its domain, whose term starts at zero."""

    def __init__(self, shape: WanShape) -> None:
        super().__init__(shape)
        self.table_ref = nn.Parameter(self.table.detach().clone())
        self.by_domain = nn.Parameter(torch.zeros(len(DOMAINS), 6, shape.width))

    def for_references(self, video: list[Tensor], time: Tensor, domains: Tensor) -> list[Tensor]:
        starts = (self.table_ref.float() + time).unbind(2)
        with torch.autocast(time.device.type, enabled=False):
            terms = [domains @ rows for rows in self.by_domain.float().unbind(1)]
        return [start + term for start, term in zip(starts, terms, strict=True)]


class ReleasedDomainAdaLN(SharedModulation):
    """As released: the domain reaches shifts and scales only, and references take the video's attention gate."""

    def __init__(self, shape: WanShape) -> None:
        super().__init__(shape)
        self.table_ref = nn.Parameter(self.table.detach().clone())

    def for_references(self, video: list[Tensor], time: Tensor, domains: Tensor) -> list[Tensor]:
        shift, scale, _, ffn_shift, ffn_scale, ffn_gate = (self.table_ref.float() + time).unbind(2)
        return [shift + domains, scale + domains, video[2], ffn_shift + domains, ffn_scale + domains, ffn_gate]


class SharedEmbedding(nn.Module):
    """Takes reference patches and their one-hot domains. Gives tokens, and the domains as the modulation reads them."""

    def forward(self, patches: Tensor, domains: Tensor, embed_video: Embed) -> tuple[Tensor, Tensor]:
        return embed_video(patches), domains


class OwnEmbedding(PatchEmbedding):
    def forward(self, patches: Tensor, domains: Tensor, embed_video: Embed) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        return super().forward(patches), domains


class FilmEmbedding(PatchEmbedding):
    """As released: one domain vector, shared by all blocks, also scales and shifts the embedded patches."""

    def __init__(self, shape: WanShape) -> None:
        super().__init__(shape)
        self.gamma, self.beta = (nn.Linear(shape.width, shape.width, bias=False) for _ in range(2))
        self.by_domain = nn.Parameter(torch.zeros(len(DOMAINS), shape.width))

    def forward(self, patches: Tensor, domains: Tensor, embed_video: Embed) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        vectors = F.linear(domains.type_as(self.by_domain), self.by_domain.T)
        return super().forward(patches) * (1 + self.gamma(vectors)) + self.beta(vectors), vectors.float()


class Shared:
    """References are tokens like any other: Table 2's naive method, and DreamVideo-Omni."""

    def embedding(self, shape: WanShape) -> nn.Module:
        return SharedEmbedding()

    def qkv(self, shape: WanShape) -> nn.Module:
        return SharedQKV(shape)

    def modulation(self, shape: WanShape) -> nn.Module:
        return SharedModulation(shape)


class DualAttention(Shared):
    """References have their own query, key and value projections."""

    def qkv(self, shape: WanShape) -> nn.Module:
        return DualQKV(shape)


class DomainMoT(DualAttention):
    """References also have their own patch embedding and a domain-aware AdaLN."""

    def embedding(self, shape: WanShape) -> nn.Module:
        return OwnEmbedding(shape)

    def modulation(self, shape: WanShape) -> nn.Module:
        return DomainAdaLN(shape)


class ReleasedDomainMoT(DualAttention):
    """Domain-MoT as the released checkpoint has it."""

    def embedding(self, shape: WanShape) -> nn.Module:
        return FilmEmbedding(shape)

    def modulation(self, shape: WanShape) -> nn.Module:
        return ReleasedDomainAdaLN(shape)
