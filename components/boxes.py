"""Boxes as pictures and as latent masks. Boxes are [B, M, T, 4] in pixels, NaN where absent."""

import torch
from torch import Tensor

from components.geometry import Geometry

RELEASED_COLOURS = ((1, -1, -1), (-1, 1, -1), (-1, -1, 1), (1, 1, -1), (1, -1, 1), (-1, 1, 1))


def spans(boxes: Tensor, height: int, width: int, stride: int = 1) -> tuple[Tensor, Tensor]:
    """Which of every `stride`-th row and column a box holds. Corners are truncated, and ends are exclusive."""
    x0, y0, x1, y1 = boxes.trunc()[..., None].unbind(-2)
    rows, columns = (torch.arange(0, side, stride, device=boxes.device) for side in (height, width))
    return (rows >= y0) & (rows < y1), (columns >= x0) & (columns < x1)


def latent_masks(boxes: Tensor, height: int, width: int, geometry: Geometry) -> Tensor:
    """[B, M, F, H, W]: the share of a latent frame's pixel frames in which a cell's first pixel is in the box."""
    rows, columns = spans(boxes, height, width, geometry.pixel_stride)
    masks = (rows[..., None] & columns[..., None, :]).float()
    later = masks[:, :, 1:].unflatten(2, ((masks.shape[2] - 1) // geometry.frame_stride, geometry.frame_stride))
    return torch.cat([masks[:, :, :1], later.mean(3)], dim=2)


def render_averaged(boxes: Tensor, colours: Tensor, height: int, width: int) -> Tensor:
    """The paper's box video [B, 3, T, height, width], from -1 to 1: `colours` [B, M, 3] on white, overlaps averaged."""
    rows, columns = (span.float() for span in spans(boxes, height, width))
    total = torch.einsum("bmcth,bmtw->bcthw", colours[..., None, None] * rows[:, :, None], columns)
    count = torch.einsum("bmth,bmtw->bthw", rows, columns)[:, None]
    return torch.where(count > 0, total / count.clamp_min(1), 1.0)


def render_painted(boxes: Tensor, height: int, width: int) -> Tensor:
    """The release's box video: fixed colours, and a later subject paints over an earlier one."""
    rows, columns = spans(boxes, height, width)
    video = boxes.new_ones(len(boxes), 3, boxes.shape[2], height, width)
    for subject in range(boxes.shape[1]):
        inside = rows[:, subject, None, :, :, None] & columns[:, subject, None, :, None, :]
        colour = boxes.new_tensor(RELEASED_COLOURS[subject % len(RELEASED_COLOURS)])
        video = torch.where(inside, colour[:, None, None, None], video)
    return video
