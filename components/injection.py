"""The `injection` group: how boxes reach the video tokens (DreamVideo-Omni, Eq. 1).

There is a site before each block and one before the head. Every added layer starts at zero, so a new model computes
what its base did.
"""

from collections.abc import Callable, Iterable

import torch.nn.functional as F
from torch import Tensor, nn

from components.boxes import render_averaged, render_painted
from components.wan.shape import WanShape


class ZeroLinear(nn.Linear):
    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)


class Add(ZeroLinear):
    """Adds projected box features [B, video tokens, any] to the video tokens, which come first."""

    def forward(self, tokens: Tensor, features: Tensor) -> Tensor:  # type: ignore[override]
        update = super().forward(features.to(self.weight.dtype))
        return tokens + F.pad(update, (0, 0, 0, tokens.shape[1] - update.shape[1]))


class AddToLatents(ZeroLinear):
    """Z_in: mixes the box latent's channels into the noisy latent's, cell by cell."""

    def forward(self, latents: Tensor, boxes: Tensor) -> Tensor:  # type: ignore[override]
        return latents + super().forward(boxes.movedim(1, -1).to(self.weight.dtype)).movedim(-1, 1)


class Skip(nn.Module):
    def forward(self, target: Tensor, boxes: Tensor) -> Tensor:
        return target


class NoInjection(nn.Module):
    """The model takes no boxes."""

    takes_boxes = False

    def __init__(self, shape: WanShape) -> None:
        super().__init__()
        self.input = AddToLatents(shape.channels, shape.channels) if self.takes_boxes else Skip()
        self.sites = nn.ModuleList(self.build_sites(shape))

    def build_sites(self, shape: WanShape) -> Iterable[nn.Module]:
        return (Skip() for _ in range(shape.depth + 1))

    def features(self, patches: Tensor, embed_video: Callable[[Tensor], Tensor]) -> Tensor:
        """What the sites are given, from the box latent's patches."""
        return patches

    def render(self, boxes: Tensor, colours: Tensor, height: int, width: int) -> Tensor:
        return render_averaged(boxes, colours, height, width)


class InputOnly(NoInjection):
    """Boxes are added to the noisy latent and nowhere else: Table VII's row without hierarchical injection."""

    takes_boxes = True


class Hierarchical(InputOnly):
    """Eq. 1: boxes are also added after every block."""

    def build_sites(self, shape: WanShape) -> Iterable[nn.Module]:
        return [Skip(), *(Add(shape.patch_width, shape.width) for _ in range(shape.depth))]


class ReleasedHierarchical(InputOnly):
    """As released: boxes go through the video's patch embedding, are added before every block, and have set colours."""

    def build_sites(self, shape: WanShape) -> Iterable[nn.Module]:
        return [*(Add(shape.width, shape.width) for _ in range(shape.depth)), Skip()]

    def features(self, patches: Tensor, embed_video: Callable[[Tensor], Tensor]) -> Tensor:
        return embed_video(patches)

    def render(self, boxes: Tensor, colours: Tensor, height: int, width: int) -> Tensor:
        return render_painted(boxes, height, width)
