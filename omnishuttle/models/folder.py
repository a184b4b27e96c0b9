"""Our model folder: `config.json`, which is a ModelSpec, and a safetensors file for each transformer."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from components.errors import InputError
from components.files import atomic_path
from components.weights import Checkpoint
from components.weights.repository import Repository, anchored
from components.weights.wan import SIZES, positive
from datamodules.reading import located
from datamodules.scenes.messages import validated
from omnishuttle.models.spec import ENCODERS, ModelSpec

CONFIG = "config.json"
VERSION = ModelSpec.model_fields["version"].default
ONE_EXPERT = ("transformer.safetensors",)
TWO_EXPERTS = ("high_noise.safetensors", "low_noise.safetensors")


@dataclass(frozen=True)
class StoredModel:
    spec: ModelSpec
    checkpoints: list[Checkpoint]  # the high-noise expert first


def weight_files(spec: ModelSpec) -> tuple[str, ...]:
    return ONE_EXPERT if spec.boundary is None else TWO_EXPERTS


def with_encoders_from(spec: ModelSpec, source: str | None = None) -> ModelSpec:
    """Point the encoders that have weights at `source`, or else at their own, in a form that works from any folder."""
    options = {group: getattr(spec, group) for group in ENCODERS}
    moved = {
        group: {**option, "source": anchored(source or str(option["source"]))}
        for group, option in options.items()
        if "source" in option
    }
    if source and not moved:
        raise InputError(f"wan={source}: this model's encoders have no weights, so it takes nothing from Wan")
    return spec.model_copy(update=moved)


def save_model(folder: Path, spec: ModelSpec, checkpoint_files: list[Path]) -> None:
    """Make a model folder, or replace one, from files of weights under our own names. Hard links spare a large copy."""
    folder, names = Path(folder), weight_files(spec)
    if len(checkpoint_files) != len(names):
        raise ValueError(f"a boundary of {spec.boundary} goes with {len(names)} files, not {len(checkpoint_files)}")
    check_replaceable(folder)
    with atomic_path(folder) as draft:
        draft.mkdir()
        for file, name in zip(checkpoint_files, names, strict=True):
            try:
                os.link(Path(file).resolve(), draft / name)
            except OSError:
                shutil.copyfile(file, draft / name)
        (draft / CONFIG).write_text(with_encoders_from(spec).model_dump_json(indent=2) + "\n", encoding="utf-8")


def check_replaceable(folder: Path) -> None:
    """Refuse a place where saving a model would delete something that is not part of a model."""
    if folder.is_symlink() or folder.is_file():
        raise InputError(f"{folder}: exists, and is not a model folder; move it or choose another place")
    ours = {CONFIG, *ONE_EXPERT, *TWO_EXPERTS, ".DS_Store"}
    if foreign := sorted(path.name for path in folder.glob("*") if path.name not in ours):
        raise InputError(
            f"{folder}: holds {foreign[0]!r}, which is no part of a model; move it or choose another place"
        )


def is_model_folder(repository: Repository) -> bool:
    return repository.has(CONFIG) and not {"version", "shape"}.isdisjoint(repository.json(CONFIG))


def read_model(repository: Repository) -> StoredModel:
    config, where = repository.json(CONFIG), repository.where(CONFIG)
    version, shape = positive(config.get("version"), "version", where), config.get("shape")
    if version > VERSION:
        raise InputError(f"{where}: model format {version} is newer than format {VERSION}; upgrade OmniShuttle")
    for size in (*SIZES, "patch"):
        if isinstance(shape, dict) and size in shape:
            positive(shape[size], f"shape.{size}", where)
    with located(where):
        spec = validated(ModelSpec, config, Path())
        if spec.boundary is not None and not 0 < spec.boundary < 1:
            raise InputError(f"boundary: must be between 0 and 1, not {spec.boundary}")
    return StoredModel(spec, [Checkpoint(repository, (repository.require(name),)) for name in weight_files(spec)])
