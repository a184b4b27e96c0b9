"""Building a stage's objects from its settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate

from components.ccl import NoCCL
from components.conditioner import Conditioner
from components.errors import InputError
from components.flow import NoiseLevels
from components.geometry import ClipFormat, Geometry
from components.inputs import Collator
from components.sampling import Sampler
from components.seeding import derive_seed
from components.wan.transformer import WanTransformer
from datamodules.augmentation import ReferenceAugmentation
from datamodules.buckets import mixed
from datamodules.cache import Cache, CachedText
from datamodules.examples import Dropping, Examples
from datamodules.mixture import Draws, WithStills
from datamodules.scene_files import SceneFiles
from datamodules.shapes import Shapes
from datamodules.source import Source
from datamodules.track_sampling import TrackSampling
from lightning_modules.lora import Lora
from lightning_modules.objective import SupervisedObjective
from lightning_modules.optimisation import Optimisation
from omnishuttle.catalogue import Catalogue
from omnishuttle.models.spec import ModelSpec


def build(config: dict[str, Any], **arguments: Any) -> Any:
    """Hydra's `instantiate`, with a user's mistake told in one line."""
    try:
        return instantiate(config, _partial_=True, _convert_="all")(**arguments)
    except (InstantiationException, TypeError) as error:
        raise InputError(f"{config.get('_target_')}: {' '.join(str(error.__cause__ or error).split())}") from error


def open_source(entry: dict[str, Any], format: ClipFormat, geometry: Geometry) -> Any:
    config = {key: value for key, value in entry.items() if key not in ("weight", "fingerprint")}
    return build(config, format=format, geometry=geometry)


@dataclass(frozen=True)
class Assembly:
    settings: dict[str, Any]
    catalogue: Catalogue
    cache: Cache | None = None  # gives targets and text in the encoders' place

    def spec(self, sampler: dict[str, Any]) -> ModelSpec:
        return ModelSpec.model_validate({**self.settings["model"], "sampler": sampler})

    @cached_property
    def model(self) -> ModelSpec:
        """For all but sampling, which training does not depend on."""
        return self.spec(vars(Sampler("euler", 1, 1.0, 1.0)))

    @cached_property
    def conditioner(self) -> Conditioner:
        conditioner = self.model.conditioner(self.catalogue)
        if self.cache is None:
            return conditioner
        return replace(conditioner, text_encoder=CachedText(self.cache, conditioner.text_encoder.width))

    @property
    def collator(self) -> Collator:
        return Collator(self.model.reference_fit)

    @property
    def seed(self) -> int:
        """Of this stage's draws. Rows of a table share it, so they see the same samples and noise."""
        return derive_seed(self.settings["seed"], self.settings["draws"])

    @property
    def levels(self) -> NoiseLevels:
        return NoiseLevels(**self.settings["noise"])

    def optimisation(self) -> Optimisation:
        return Optimisation(**self.settings["optimisation"])

    def lora(self) -> Lora | None:
        return Lora(**self.settings["lora"]) if "lora" in self.settings else None

    def transformer(self) -> WanTransformer:
        return WanTransformer(self.model.architecture(self.catalogue))

    def reward_network(self) -> torch.nn.Module:
        option = {key: value for key, value in self.settings["lirm"].items() if key != "loss"}
        return self.catalogue.factory("lirm", option)(self.model.shape)

    def source(self, entry: dict[str, Any], stills: bool = False) -> Any:
        format = replace(self.model.format, frames=1) if stills else self.model.format
        source = open_source(entry, format, self.conditioner.geometry)
        if isinstance(source, SceneFiles):
            source.cache = self.cache
        return source

    def sources(self, stills: bool = False) -> tuple[list[Source], list[float]]:
        entries = self.settings["data"].values()
        return [self.source(entry, stills) for entry in entries], [entry["weight"] for entry in entries]

    def ccl(self) -> NoCCL:
        return self.catalogue.factory("ccl", self.settings["ccl"])()

    def objective(self) -> SupervisedObjective:
        return SupervisedObjective(self.conditioner, self.levels, self.settings["box_weight"], self.ccl())

    def with_stills(self, mixture: Callable[[bool], Draws]) -> Draws:
        """`mixture` is told whether to give single frames."""
        share = self.settings["stills"]
        if share in (0, 1):
            return mixture(share == 1)
        return WithStills(mixture(False), mixture(True), share, self.settings["batch"])

    @property
    def shapes(self) -> Shapes:
        return Shapes(**self.settings.get("buckets", {}))

    def draws(self) -> Draws[Source]:
        batch = self.settings["batch"]
        return self.with_stills(lambda stills: mixed(*self.sources(stills), self.seed, batch, self.shapes))

    def examples(self) -> Examples:
        settings = self.settings
        return Examples(
            self.draws(),
            self.seed,
            self.collator,
            Dropping(**settings["dropping"]),
            ReferenceAugmentation(**settings["augmentation"]),
            TrackSampling(**settings["track_sampling"]),
            cross_pair=self.ccl().weight != 0,
            cross_pair_stills=settings.get("cross_pair") != "videos",
        )
