"""A model's description: option names and values. It is what a model folder's `config.json` holds."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from components.conditioner import Conditioner
from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from components.sampling import Sampler
from components.wan.architecture import Architecture
from components.wan.shape import WanShape
from omnishuttle.catalogue import Catalogue, Option

GROUPS = ("mot", "rope", "binding", "injection", "layout")
ENCODERS = ("codec", "text_encoder")
PLAIN_WAN: dict[str, Any] = {
    "mot": {"name": "shared"},
    "rope": {"name": "temporal_concat"},
    "binding": {"name": "none"},
    "injection": {"name": "none"},
    "layout": {"name": "packed", "slots": 0, "always_pad": False},
    "tracks": False,
    "reference_fit": "letterbox",
}


class ModelSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    shape: WanShape
    boundary: float | None = None  # set for a model with two experts
    codec: Option
    text_encoder: Option
    mot: Option
    rope: Option
    binding: Option
    injection: Option
    layout: Option
    tracks: bool
    reference_fit: str = "letterbox"
    format: ClipFormat  # what it generates unless told otherwise
    sampler: Sampler

    def architecture(self, catalogue: Catalogue) -> Architecture:
        mot, rope, binding, injection, layout = (catalogue.factory(group, getattr(self, group)) for group in GROUPS)
        return Architecture(self.shape, mot(), rope(), binding, injection, layout(), self.tracks)

    def conditioner(self, catalogue: Catalogue) -> Conditioner:
        """The frozen encoders. Making them is quick: those with weights load them when first used."""
        codec = catalogue.factory("codec", self.codec)()
        text_encoder = catalogue.factory("text_encoder", self.text_encoder)()
        shape = self.shape
        if codec.channels != shape.channels:
            raise InputError(f"the codec has {codec.channels} channels, but the transformer takes {shape.channels}")
        if text_encoder.width != shape.text_width:
            raise InputError(
                f"the text encoder is {text_encoder.width} wide, but the transformer takes {shape.text_width}"
            )
        return Conditioner(codec, text_encoder, Geometry(codec.frame_stride, codec.pixel_stride, shape.patch))
