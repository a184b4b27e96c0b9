"""`init=PATH`: training goes on from a released checkpoint or a model folder, and so takes its architecture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from components.errors import InputError
from components.weights.checkpoint import Checkpoint, Entry
from components.weights.names import PLAIN_WAN
from components.weights.repository import anchored
from omnishuttle.catalogue import Catalogue
from omnishuttle.models.opening import StoredModel, open_model
from omnishuttle.models.spec import GROUPS

OPENING = ("wan", "reference_time", "padding_time")
NETWORK = ("shape", "boundary", "codec", "text_encoder")


@dataclass(frozen=True)
class WanPart(Checkpoint):
    """A checkpoint less what its options add to Wan. The reward model starts from this."""

    @cached_property
    def entries(self) -> dict[str, Entry]:
        whole = Checkpoint(self.repository, self.files, self.foreign)
        return {name: entry for name, entry in whole.entries.items() if PLAIN_WAN.fullmatch(name)}


def place_of(config: dict[str, Any]) -> dict[str, Any] | None:
    """What `open_init` needs, or None if the run has no `init`."""
    if config["init"] is not None:
        return {"source": anchored(str(config["init"])), **{name: config[name] for name in OPENING}}
    if given := [name for name in OPENING if config[name] is not None]:
        raise InputError(f"{given[0]}={config[given[0]]}: says how to open init=PATH, which is not set")
    return None


def open_init(place: dict[str, Any]) -> StoredModel:
    return open_model(place["source"], **{name: place[name] for name in OPENING})


def adopted(
    model: StoredModel, config: dict[str, Any], choices: dict[str, str], overrides: Sequence[str], catalogue: Catalogue
) -> tuple[dict[str, Any], dict[str, str]]:
    """The config with the model's architecture and encoders in place of the experiment's."""
    spec, source = model.spec.model_dump(mode="json"), str(config["init"])
    if spec["layout"].get("slots") == 0:
        raise InputError(f"init={source}: is plain Wan; start from it with backbone=wan backbone.source={source}")
    new = config | {name: spec[name] for name in ("tracks", "reference_fit")}
    new["backbone"] = config["backbone"] | {name: spec[name] for name in NETWORK} | {"source": source}
    names = {group: spec[group].pop("name") for group in GROUPS}
    for group, name in names.items():
        new[group] = {"_target_": catalogue.entry(group, name).get("_target_"), **spec[group]}

    for override in OverridesParser.create().parse_overrides(list(overrides)):
        key, value = override.key_or_group, override.value()
        if key in names and isinstance(value, str):
            clash = None if value == names[key] else f"{key}={names[key]}"
        elif key == "backbone" and isinstance(value, str):
            sizes = {name: config[key][name] for name in ("shape", "boundary")}
            clash = contradiction(key, sizes, new[key]) if sizes["shape"] else None
        else:
            clash = contradiction(key, narrowed(at(config, key), value), at(new, key))
        if clash and key == "backbone.source":
            raise InputError(
                f"{override.input_line}: init={source} gives the weights; wan= says where the encoders are"
            )
        if clash:
            raise InputError(f"{override.input_line}: contradicts init={source}, which has {clash}")
    return new, choices | names | {"backbone": Path(source).name}


def at(tree: Any, key: str) -> Any:
    for part in key.split("."):
        tree = tree.get(part) if isinstance(tree, dict) else None
    return tree


def narrowed(resolved: Any, written: Any) -> Any:
    """Of a resolved value, only the keys that an override wrote."""
    if isinstance(resolved, dict) and isinstance(written, dict):
        return {key: narrowed(resolved.get(key), value) for key, value in written.items()}
    return resolved


def contradiction(key: str, asked: Any, held: Any) -> str | None:
    """The first of the asked values that differs, as `key=held value`."""
    if isinstance(asked, dict) and isinstance(held, dict):
        return next(filter(None, (contradiction(f"{key}.{k}", v, held.get(k)) for k, v in asked.items())), None)
    return None if asked == held else f"{key}={held}"
