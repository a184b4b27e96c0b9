"""Crude video edits, from which preference pairs get their losers. Videos are uint8 [T, 3, height, width]."""

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import resize

from components.boxes import spans
from components.canvas import subject_mask, with_alpha
from components.clip import Clip


def erase(clip: Clip, subject: int) -> Tensor:
    """Fill the subject's mask, or else its box, with each frame's median colour."""
    video, region, boxes = clip.video, clip.subjects[subject].masks, clip.subjects[subject].boxes
    assert video is not None and boxes is not None
    if region is None:
        rows, columns = spans(boxes, *video.shape[-2:])
        region = rows[..., None] & columns[:, None]
    return torch.where(region[:, None], video.flatten(2).median(2).values[..., None, None], video)


def paste(video: Tensor, cutout: Tensor, boxes: Tensor) -> Tensor:
    """Stretch an RGBA cut-out over each frame's box [T, 4]."""
    sprite, video = with_alpha(cutout, subject_mask(cutout)), video.clone()
    for frame, (x0, y0, x1, y1) in zip(video, boxes.nan_to_num().long().tolist(), strict=True):
        if x1 > x0 and y1 > y0:
            fitted = resize(sprite, [y1 - y0, x1 - x0])
            frame[:, y0:y1, x0:x1] = torch.where(fitted[3] > 127, fitted[:3], frame[:, y0:y1, x0:x1])
    return video


def cross_fade(start: Tensor, end: Tensor) -> Tensor:
    """Begin as one video and end as the other. A single frame is the other's."""
    shares = torch.linspace(1, 0, len(start)).flip(0).view(-1, 1, 1, 1)
    return torch.lerp(start.float(), end.float(), shares).round().byte()
