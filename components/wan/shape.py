"""The sizes of a Wan transformer."""

from dataclasses import dataclass

from components.errors import InputError


@dataclass(frozen=True)
class WanShape:
    width: int
    ffn_width: int
    heads: int
    depth: int
    channels: int = 16
    patch: int = 2  # latent cells a side; a patch is one latent frame long
    text_width: int = 4096
    text_length: int = 512
    time_width: int = 256
    eps: float = 1e-6
    rope_theta: float = 10000.0
    # What the head outputs. Wan predicts the velocity, which means carrying every patch's noise through the
    # network. A model narrower than its patches cannot do that, and predicts the clean latent instead.
    prediction: str = "velocity"

    def __post_init__(self) -> None:
        if self.width % (2 * self.heads):
            raise InputError(f"backbone: width {self.width} does not split into {self.heads} heads of even width")
        if not (self.rope_theta > 1 and self.eps > 0):
            raise InputError(
                f"backbone: rope_theta must be above 1 and eps above 0, not {self.rope_theta} and {self.eps}"
            )
        if self.prediction not in ("velocity", "clean"):
            raise InputError(f"backbone: prediction is 'velocity' or 'clean', not {self.prediction!r}")

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def patch_width(self) -> int:
        return self.channels * self.patch**2
