"""The world's colours and rendering styles. Pictures are drawn as indices into PALETTE."""

import numpy as np
import torch
from torch import Tensor

HUES = np.array([(235, 25, 25), (240, 230, 25), (25, 215, 25), (25, 225, 235), (35, 45, 240), (235, 25, 230)])
PURE, PALE, DARK = range(3)
BACKGROUNDS = {"slate": (112, 112, 118), "sand": (150, 132, 105), "moss": (98, 124, 98), "dusk": (112, 98, 142)}

# A style is the tone of a subject's even rows and of its odd rows. Each stands for one of the four domains.
STYLES = {"solid": (PURE, PURE), "pale": (PALE, PALE), "dark": (DARK, DARK), "hatched": (PURE, DARK)}
STYLE_DOMAINS = {"solid": "object", "pale": "human", "dark": "background", "hatched": "fantasy"}

SUBJECT_COLOURS = 3 * len(HUES)  # the first entries, at `3 * hue + tone`
MARKER, PEBBLE, GROUND = range(SUBJECT_COLOURS, SUBJECT_COLOURS + 3)  # each background has two entries from GROUND
PALETTE = np.array(
    [
        *(tone for hue in HUES for tone in (hue, 0.55 * hue + 0.45 * 255, 0.55 * hue)),
        (255, 255, 255),
        (0, 0, 0),
        *(np.array(colour) + step for colour in BACKGROUNDS.values() for step in (-10, 10)),
    ]
).astype(np.uint8)


def nearest_entries(pixels: Tensor) -> Tensor:
    """uint8 [..., 3, height, width] -> each pixel's nearest PALETTE index, [..., height, width]."""
    palette = torch.from_numpy(PALETTE).float()
    return (palette.square().sum(1) - 2 * pixels.movedim(-3, -1).float() @ palette.T).argmin(-1)
