"""Who a subject is: a shape, a pattern and two colours."""

from functools import cache
from typing import NamedTuple

import numpy as np

from datamodules.world.palette import STYLES

# Each takes coordinates that run from -1 to 1 across the box, y downwards. All are left-right symmetric.
SHAPES = {
    "square": lambda x, y: np.maximum(abs(x), abs(y)) <= 1,
    "circle": lambda x, y: x**2 + y**2 <= 1.05,
    "triangle": lambda x, y: abs(x) <= 0.6 + 0.45 * y,
    "cross": lambda x, y: np.minimum(abs(x), abs(y)) <= 0.5,
}
PATTERNS = {
    "cap": lambda x, y: y < -0.2,
    "foot": lambda x, y: y > 0.35,
    "stripe": lambda x, y: abs(x) < 0.28,
    "core": lambda x, y: np.maximum(abs(x), abs(y)) < 0.5,
}


class Identity(NamedTuple):
    shape: str
    pattern: str
    body: int  # indices into HUES
    trim: int

    @property
    def held_out(self) -> bool:
        """A quarter of the identities. Each shape, pattern and colour pair occurs on both sides."""
        return (list(SHAPES).index(self.shape) + list(PATTERNS).index(self.pattern) + self.body + self.trim) % 4 == 0

    def sprite(self, style: str, height: int, width: int, top: int) -> tuple[np.ndarray, np.ndarray]:
        """Palette indices and a mask, each [height, width]. Hatching follows the picture's rows, hence `top`."""
        inside, trimmed = stencils(self.shape, self.pattern, height, width)
        tones = np.array(STYLES[style])[(top + np.arange(height)) % 2]
        return 3 * np.where(trimmed, self.trim, self.body) + tones[:, None], inside


@cache
def stencils(shape: str, pattern: str, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.meshgrid(*((2 * np.arange(side) + 1) / side - 1 for side in (width, height)))
    return SHAPES[shape](x, y), PATTERNS[pattern](x, y)


def draw_identity(random: np.random.Generator, shape: str, body: int, trim: int, held_out: bool) -> Identity:
    candidates = [Identity(shape, pattern, body, trim) for pattern in PATTERNS]
    allowed = [identity for identity in candidates if identity.held_out == held_out]
    return allowed[random.integers(len(allowed))]
