"""Between uint8 tensors [3 or 4, h, w] and the pictures that Pillow, OpenCV and FFmpeg take."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def to_array(pixels: Tensor) -> np.ndarray:
    """RGB, [h, w, 3]."""
    return pixels[:3].permute(1, 2, 0).contiguous().cpu().numpy()


def to_grey(pixels: Tensor) -> np.ndarray:
    return np.array(to_image(pixels).convert("L"))


def to_image(pixels: Tensor, side: int | None = None) -> Image.Image:
    """RGB, shrunk if it is longer than `side`."""
    image = Image.fromarray(to_array(pixels))
    if side:
        image.thumbnail((side, side))
    return image


def from_image(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()
