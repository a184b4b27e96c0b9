"""The Python API for generating: a model, a scene and a seed give a video."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import torch
from torch import Tensor

from components.clip import Clip
from components.errors import InputError
from components.generator import Generator
from components.geometry import ClipFormat
from components.inputs import Collator
from components.sampling import Sampler
from components.wan.execution import Execution
from components.wan.transformer import WanTransformer
from components.weights import check_weights
from components.weights.repository import first_line
from datamodules.drawing import draw_controls
from datamodules.media import write_video
from datamodules.reading import located
from datamodules.scenes import Scene, parse_scene, prepare
from datamodules.scenes.preparation import check_format
from omnishuttle.catalogue import Catalogue
from omnishuttle.models.limits import check_scene, limits_of
from omnishuttle.models.opening import StoredModel, open_model
from omnishuttle.models.placement import load_transformer, resolve_device, take_turns

SEEDS = 2**32  # PyTorch's generator ignores the higher bits, so larger seeds would repeat videos


class Settings(TypedDict, total=False):
    """What a call may change. Absent or None means the model's own."""

    height: int | None
    width: int | None
    frames: int | None
    fps: float | None
    solver: str | None
    steps: int | None
    shift: float | None
    guidance: float | None  # for both experts, unless `low_noise_guidance` is given too
    low_noise_guidance: float | None
    negative_prompt: str | None
    step_cache: float | None  # a tolerance above 0 skips blocks on steps that change little
    ignore_unsupported: bool | None  # drop the kinds of control that the model has no input for


@dataclass(frozen=True)
class Request:
    """All that decides a video, apart from the model."""

    clip: Clip
    seed: int
    sampler: Sampler


@dataclass(frozen=True, eq=False)
class Video:
    frames: Tensor = field(repr=False)  # uint8 [T, 3, height, width]
    fps: float
    clip: Clip = field(repr=False)  # what was asked for

    def save(self, path: str | Path, comment: str = "") -> None:
        """Write H.264 in an MP4 file."""
        write_video(Path(path), self.frames, self.fps, comment)

    def with_controls(self) -> "Video":
        """A copy with the boxes and tracks drawn on it, enlarged if it is small."""
        return replace(self, frames=draw_controls(self.frames, self.clip))


class Pipeline:
    """Constructing one checks the model and reads no weights; `from_pretrained` also loads the transformers."""

    def __init__(
        self,
        model: StoredModel,
        catalogue: Catalogue,
        device: str | torch.device | None = None,
        offload: bool = False,
        compile: bool = False,
    ) -> None:
        self.model, self.spec, self.catalogue = model, model.spec, catalogue
        self.device, self.offload, self.compile = resolve_device(device), offload, compile
        with located(model.checkpoints[0].repository.source):
            try:
                self.architecture = self.spec.architecture(catalogue)
                limits_of(self.spec.model_dump_json(), catalogue)
                self.collator = Collator(self.spec.reference_fit)
                self.conditioner = self.spec.conditioner(catalogue)
                with torch.device("meta"):
                    outline = WanTransformer(self.architecture)
            except (TypeError, RuntimeError) as error:
                raise InputError(f"its options cannot be built ({first_line(error)})") from error
        for checkpoint in model.checkpoints:
            check_weights(outline, checkpoint)

    @classmethod
    def from_pretrained(
        cls,
        path: str | Path,
        *,
        wan: str | Path | None = None,
        device: str | torch.device | None = None,
        config_dir: str | Path | Sequence[str | Path] = (),
        reference_time: int | None = None,
        padding_time: int | None = None,
        offload: bool = False,
        compile: bool = False,
    ) -> Self:
        """Open a model folder, plain Wan or either release, from a path or a hub id.

        `wan` says where the VAE and the text encoder are, and `config_dir` where your own options are. The two times
        are for DreamVideo-Omni's release. `offload` keeps the text encoder and the idle expert on the CPU.
        """
        folders = [config_dir] if isinstance(config_dir, str | os.PathLike) else config_dir
        catalogue = Catalogue(tuple(str(f) if "://" in str(f) else str(Path(f).absolute()) for f in folders))
        model = open_model(path, wan=wan, reference_time=reference_time, padding_time=padding_time)
        pipeline = cls(model, catalogue, device, offload, compile)
        _ = pipeline.generator
        return pipeline

    @cached_property
    def generator(self) -> Generator:
        dtype = torch.bfloat16 if self.device.type == "cuda" else torch.float32
        takes_turns = self.offload and len(self.model.checkpoints) > 1
        home = torch.device("cpu") if takes_turns else self.device
        experts = [load_transformer(self.architecture, stored, home, dtype) for stored in self.model.checkpoints]
        experts = [Execution(compiled=self.compile).apply(expert) for expert in experts]
        if takes_turns:
            take_turns(experts, self.device)
        self.conditioner.codec.to(self.device)
        self.conditioner.text_encoder.to("cpu" if self.offload else self.device)
        sampler, boundary = self.spec.sampler, self.spec.boundary or 0.0
        return Generator(experts, self.conditioner, self.collator, sampler, self.device, boundary)

    def __call__(self, scene: Scene | dict[str, Any], seed: int = 0, **settings: Unpack[Settings]) -> Video:
        """Generate one video. The same scene, seed and settings give the same one."""
        return self.run(self.request(scene, seed, **settings))

    def request(self, scene: Scene | dict[str, Any], seed: int = 0, **settings: Unpack[Settings]) -> Request:
        """Check and prepare everything, with no weights. A scene's `video` only times its annotations."""
        if unknown := sorted(settings.keys() - Settings.__annotations__.keys()):
            raise TypeError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(Settings.__annotations__)}")
        if type(seed) is not int or not 0 <= seed < SEEDS:
            raise InputError(f"seed={seed}: must be a whole number from 0 to {SEEDS - 1}")
        given = {name: value for name, value in settings.items() if value is not None}
        format, sampler = self.format(given), self.sampler(given)
        scene = scene if isinstance(scene, Scene) else parse_scene(scene)
        scene = check_scene(scene, self.spec, self.catalogue, ignore_unsupported=bool(given.get("ignore_unsupported")))
        return Request(replace(prepare(scene, format, self.conditioner.geometry), video=None), seed, sampler)

    def run(self, request: Request, on_step: Callable[[], object] = lambda: None) -> Video:
        generator = replace(self.generator, sampler=request.sampler)
        (frames,) = generator([request.clip], [request.seed], on_step)
        return Video(frames, request.clip.format.fps, request.clip)

    def format(self, given: dict[str, Any]) -> ClipFormat:
        format = replace(self.spec.format, **{name: given[name] for name in vars(self.spec.format) if name in given})
        check_format(format, self.conditioner.geometry)
        return replace(format, fps=float(format.fps))

    def sampler(self, given: dict[str, Any]) -> Sampler:
        if "low_noise_guidance" in given and self.spec.boundary is None:
            raise InputError("low_noise_guidance: this model has one expert; use guidance")
        own = vars(self.spec.sampler) | ({"low_noise_guidance": None} if "guidance" in given else {})
        values: dict[str, Any] = {name: given.get(name, value) for name, value in own.items()}
        for name in ("shift", "guidance", "low_noise_guidance", "step_cache"):
            if (value := values[name]) is not None:
                if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
                    raise InputError(f"{name}={value}: must be a finite number, and not negative")
                values[name] = float(value)
        for name in ("solver", "negative_prompt"):
            if not isinstance(values[name], str):
                raise InputError(f"{name}={values[name]}: must be text; put it in quotes")
        try:
            return Sampler(**values)
        except InputError as error:
            raise InputError(str(error).removeprefix("sampler.")) from None
