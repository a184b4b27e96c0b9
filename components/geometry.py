"""Frame and size rules, all derived from a codec's strides and the transformer's patch size."""

from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from components.errors import InputError

Length = TypeVar("Length", int, Tensor)


@dataclass(frozen=True)
class ClipFormat:
    """The size, length and rate of a clip, in pixels and frames."""

    height: int
    width: int
    frames: int
    fps: float


@dataclass(frozen=True)
class Geometry:
    """How pixels map to latents and tokens. The first frame has a latent frame to itself."""

    frame_stride: int = 4
    pixel_stride: int = 8
    patch: int = 2

    @property
    def token_pixels(self) -> int:
        return self.pixel_stride * self.patch

    def latent_frames(self, frames: Length) -> Length:
        return (frames - 1) // self.frame_stride + 1

    def usable_frames(self, frames: int) -> int:
        """The longest length that the codec takes and that is at most `frames`."""
        return frames - (frames - 1) % self.frame_stride

    def check(self, format: ClipFormat) -> None:
        """Refuse a format that the codec or the patches cannot take, naming the nearest that they can."""
        rules = (("frames", 1, self.frame_stride), ("height", 0, self.token_pixels), ("width", 0, self.token_pixels))
        for name, first, step in rules:
            value = getattr(format, name)
            if type(value) is not int or value < 1:
                raise InputError(f"{name}={value}: must be a positive whole number")
            if excess := (value - first) % step:
                rule = f"{step}n+1" if first else f"a multiple of {step}"
                nearest = " or ".join(str(n) for n in (value - excess, value - excess + step) if n > 0)
                raise InputError(f"{name}={value}: must be {rule}; use {nearest}")
        if type(format.fps) not in (int, float) or not 0 < format.fps <= 1000:
            raise InputError(f"fps={format.fps}: must be a number above 0, and at most 1000")
