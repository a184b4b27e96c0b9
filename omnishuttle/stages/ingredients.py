"""Turning a config's model and data into plain settings, and refusing bad ones before any work starts."""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from components.codecs.pretrained import Pretrained
from components.errors import InputError
from components.geometry import Geometry
from components.wan.architecture import Architecture
from components.wan.shape import WanShape
from components.wan.transformer import WanTransformer
from components.weights import check_weights, open_wan
from components.weights.repository import HUB_ID, anchored
from datamodules.index import build_index
from datamodules.preferences.edited import EditedPairs
from datamodules.reading import located
from datamodules.scene_files import SceneFiles
from datamodules.scenes.messages import validated
from omnishuttle.catalogue import Catalogue, Option, as_option
from omnishuttle.models.folder import StoredModel, with_encoders_from
from omnishuttle.models.limits import check_scene
from omnishuttle.models.spec import ENCODERS, GROUPS, ModelSpec
from omnishuttle.own_code import own_code
from omnishuttle.stages.assembly import open_source
from omnishuttle.stages.local import cores
from omnishuttle.stages.stage import Store
from omnishuttle.stages.starting import open_init

INDEXERS = 16  # the most processes that index a file; a login node is shared


@dataclass
class Ingredients:
    """Remembers what it has checked, since the rows of a table share their data and weights."""

    catalogue: Catalogue
    download: bool = True  # a dry run leaves the hub alone where it can
    known: dict[str, Any] = field(default_factory=dict)
    store: Store | None = None  # which keeps the indexes of scenes files

    def once(self, key: object, compute: Any) -> Any:
        name = json.dumps(key, default=str)
        if name not in self.known:
            self.known[name] = compute()
        return self.known[name]

    def model(self, config: dict[str, Any], choices: dict[str, str]) -> ModelSpec:
        backbone = config["backbone"]
        shape, boundary = backbone["shape"], backbone["boundary"]
        if shape is None:
            wan = open_wan(backbone["source"])
            shape, boundary = wan.shape, wan.boundary
        record = {
            "shape": shape,
            "boundary": boundary,
            "codec": backbone["codec"],
            "text_encoder": backbone["text_encoder"],
            **{group: as_option(choices[group], config[group]) for group in GROUPS},
            "tracks": config["tracks"],
            "reference_fit": config["reference_fit"],
            "format": {name: config[name] for name in ("height", "width", "frames", "fps")},
            "sampler": config["sampler"],
        }
        spec = with_encoders_from(validated(ModelSpec, record, Path()))
        if "length" not in spec.text_encoder:
            spec = spec.model_copy(update={"text_encoder": {**spec.text_encoder, "length": spec.shape.text_length}})
        return spec

    def geometry(self, spec: ModelSpec) -> Geometry:
        if not self.download and spec.codec["name"] == "wan_vae" and not is_local(spec.codec["source"]):
            return Geometry(patch=spec.shape.patch)
        return self.once([spec.codec, spec.text_encoder, spec.shape], lambda: spec.conditioner(self.catalogue).geometry)

    def encoders(self, spec: ModelSpec) -> dict[str, str]:
        """Those that have weights, known as Wan's transformer is: by their content, or by a hub id."""

        def fingerprint(group: str, option: Option) -> str:
            encoder = self.catalogue.factory(group, option)() if is_local(option["source"]) else None
            return encoder.fingerprint() if isinstance(encoder, Pretrained) else option["source"]

        options = {group: getattr(spec, group) for group in ENCODERS}
        return {
            group: self.once([group, option], partial(fingerprint, group, option))
            for group, option in options.items()
            if "source" in option
        }

    def code(self, settings: dict[str, Any]) -> dict[str, str]:
        """The user's own classes among a stage's options, data and metrics."""
        options = settings.get("model", {}) | settings
        chosen = {group: options[group] for group in (*GROUPS, *ENCODERS, "ccl", "lirm") if group in options}
        return own_code([settings, self.once(chosen, lambda: self.catalogue.entries(chosen, [*chosen]))])

    def base(self, source: str, spec: ModelSpec) -> dict[str, Any]:
        """Wan's weights. A hub model is known by its id, so that a plan can be made without downloading it."""
        source = anchored(source)
        local = is_local(source)
        if local or self.download:
            checkpoints = self.once([source, spec.shape, spec.boundary], lambda: check_base(source, spec))
        if not local:
            return {"source": source, "fingerprint": source}
        return {"source": source, "fingerprint": self.once(source, lambda: [c.fingerprint() for c in checkpoints])}

    def starting_model(self, place: dict[str, Any]) -> StoredModel:
        return self.once(place, lambda: open_init(place))

    def init(self, place: dict[str, Any], spec: ModelSpec) -> dict[str, Any]:
        """The weights that `init` names, known by their content."""

        def fingerprint() -> list[str]:
            with torch.device("meta"):
                outline = WanTransformer(spec.architecture(self.catalogue))
            checkpoints = self.starting_model(place).checkpoints
            for checkpoint in checkpoints:
                check_weights(outline, checkpoint)
            return [checkpoint.fingerprint() for checkpoint in checkpoints]

        return {**place, "fingerprint": self.once([place, "fingerprint"], fingerprint)}

    def opened(self, entry: dict[str, Any], spec: ModelSpec) -> Any:
        place = {key: value for key, value in entry.items() if key not in ("weight", "fingerprint", "index")}

        def open_indexed() -> Any:
            source = open_source(place, spec.format, self.geometry(spec))
            if isinstance(source, SceneFiles) and self.store:
                arguments = (source.path, self.store.index, min(cores(), INDEXERS))
                source.index = self.once(arguments, lambda: build_index(*arguments))
            return source

        return self.once([place, spec.format, self.store], open_indexed)

    def try_edit(self, entry: dict[str, Any], spec: ModelSpec, kind: str) -> None:
        with located(entry.get("path", entry["_target_"])):
            self.once([entry, spec.format, kind], lambda: EditedPairs(self.opened(entry, spec), kind).pair(0, 0).kind)

    def source(self, entry: dict[str, Any], spec: ModelSpec, *, training: bool) -> dict[str, Any]:
        """A data set's config, with the fingerprint of its content."""
        source = self.opened(entry, spec)
        entry = {**entry, "fingerprint": self.once(id(source), source.fingerprint)}
        if not isinstance(source, SceneFiles):
            return entry
        for scene in self.once(source.index.path, source.index.extremes):
            if training and scene.video is None:
                raise InputError(f"{scene.where}: video: a training scene needs one")
            check_scene(scene, spec, self.catalogue, ignore_unsupported=True, every_set=True)
        return {**entry, "index": str(source.index.path)}

    def mixture(self, config: dict[str, Any], name: str, spec: ModelSpec) -> dict[str, Any]:
        entries = config["data"].get(name)
        if not isinstance(entries, dict) or name in ("test", "metrics", "probes"):
            raise InputError(f"data.{name}: a stage asks for this mixture, and the data has none")
        for key, entry in entries.items():
            if type(entry.get("weight")) not in (int, float) or entry["weight"] < 0:
                raise InputError(f"data.{name}.{key}.weight: must be a number, 0 or more")
        used = {key: self.source(entry, spec, training=True) for key, entry in entries.items() if entry["weight"]}
        if not used:
            raise InputError(f"data.{name}: every weight is 0")
        return dict(sorted(used.items()))


def check_base(source: str, spec: ModelSpec) -> list[Any]:
    wan = open_wan(source)
    with located(f"backbone.source={source}"):
        if replace(wan.shape, text_length=spec.shape.text_length) != spec.shape or wan.boundary != spec.boundary:
            raise InputError(
                f"holds {describe(wan.shape, wan.boundary)}, but the backbone is "
                f"{describe(spec.shape, spec.boundary)}; backbone=wan takes its sizes from the source"
            )
    with torch.device("meta"):
        model = WanTransformer(Architecture(spec.shape))
    for checkpoint in wan.checkpoints:
        check_weights(model, checkpoint)
    return wan.checkpoints


def describe(shape: WanShape, boundary: float | None) -> str:
    return f"{'one transformer' if boundary is None else 'two experts'} {shape.width} wide and {shape.depth} deep"


def is_local(source: str) -> bool:
    return Path(source).is_absolute() or not HUB_ID.fullmatch(source)
