"""Scaling to cover and cropping the centre: one rule for pixels and for coordinates, so that they cannot drift."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Cover:
    """The map from a picture of size `source` to one of size `target`. The crop is not rounded to whole pixels."""

    source: Size
    target: Size

    @property
    def scale(self) -> float:
        return max(self.target[0] / self.source[0], self.target[1] / self.source[1])

    def points(self, points: np.ndarray, size: Size) -> np.ndarray:
        """Map [..., 2] points, measured on the whole picture at `size`. Equal sizes leave them exactly as they are."""
        covering = np.array(self.source) * self.scale
        mapped = points * (covering / size) - (covering - self.target) / 2
        # Otherwise rounding error could push a point on the frame's edge just outside it.
        return np.where(np.abs(mapped - mapped.round()) < 1e-9, mapped.round(), mapped)

    def image(self, image: Image.Image, resample: Image.Resampling = Image.Resampling.BICUBIC) -> Image.Image:
        """Map an image that shows the whole picture, at any resolution."""
        kept = np.minimum(np.array(self.target) / self.scale / self.source, 1)
        (left, top), (right, bottom) = (1 - kept) / 2 * image.size, (1 + kept) / 2 * image.size
        return image.resize(self.target, resample, box=(left, top, right, bottom))
