"""From whatever a user calls a model to its description and its checkpoints. Nothing here unpickles."""

import os
from pathlib import Path

from components.errors import InputError
from components.weights import Checkpoint
from components.weights.repository import Repository, anchored
from components.weights.wan import read_wan
from omnishuttle.models import releases
from omnishuttle.models.folder import CONFIG, StoredModel, is_model_folder, read_model, with_encoders_from

__all__ = ["StoredModel", "open_model"]


def open_model(
    path_or_hub_id: str | Path,
    *,
    wan: str | Path | None = None,
    reference_time: int | None = None,
    padding_time: int | None = None,
) -> StoredModel:
    """One of our model folders, plain Wan, or either release. `wan` says where the VAE and the text encoder are."""
    source, encoders = anchored(path_or_hub_id), None if wan is None else str(wan)
    if os.path.isfile(source):  # noqa: PTH113 (never raises)
        if not source.endswith(".safetensors"):
            raise InputError(f"{source}: is not a safetensors file; give a model's folder (pickles are never opened)")
        checkpoint = Checkpoint.of_file(source, foreign=True)
        return releases.dreamvideo_omni(checkpoint, encoders, reference_time, padding_time)

    repository = Repository.open(source)
    if repository.has(releases.DREAMVIDEO_FILE):
        checkpoint = Checkpoint(repository, (releases.DREAMVIDEO_FILE,), foreign=True)
        return releases.dreamvideo_omni(checkpoint, encoders, reference_time, padding_time)
    if reference_time is not None or padding_time is not None:
        raise InputError(f"{source}: reference_time and padding_time are for the DreamVideo-Omni release alone")
    if is_model_folder(repository):
        model = read_model(repository)
        return StoredModel(with_encoders_from(model.spec, encoders), model.checkpoints)
    if not repository.has(CONFIG) and repository.has(f"model/{CONFIG}"):
        raise InputError(f"{source}: is a run's folder; the model is {repository.where('model')}")
    found = read_wan(repository)
    if releases.is_domainshuttle(found):
        return releases.domainshuttle(found, encoders)
    return releases.plain_wan(found, encoders or source)
