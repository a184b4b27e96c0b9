"""Refusing a scene that a model cannot honour, before any weights load."""

from dataclasses import dataclass
from functools import lru_cache

import torch

from components.errors import InputError
from datamodules.reading import located
from datamodules.scenes import Camera, Scene
from omnishuttle.catalogue import Catalogue
from omnishuttle.models.spec import ModelSpec

HINT = "remove them, or set ignore_unsupported=true"


@dataclass(frozen=True)
class Limits:
    references: int
    subjects: int | None
    boxes: bool
    tracks: bool

    def supported(self, scene: Scene) -> Scene:
        """The scene without the kinds of control that the model has no input for."""
        dropped: dict[str, object] = {} if self.boxes else {"boxes": None}
        changes: dict[str, object] = {}
        if not self.tracks:
            dropped |= {"tracks": [], "track_numbers": None}
            changes["camera"] = Camera()
        if not self.references:
            dropped |= {"references": [], "alternate_references": []}
            changes["first_frame"] = None
        subjects = [subject.model_copy(update=dropped) for subject in scene.subjects]
        return scene.model_copy(update={**changes, "subjects": subjects})

    def check(self, scene: Scene, every_set: bool) -> None:
        first = int(scene.first_frame is not None)
        counted = ", counting first_frame" if first else ""
        references = first
        for index, subject in enumerate(scene.subjects):
            if subject.boxes and not self.boxes:
                raise InputError(f"subjects[{index}].boxes: this model takes no boxes; {HINT}")
            if subject.references and not self.references:
                raise InputError(f"subjects[{index}].references: this model takes no references; {HINT}")
            references += max(map(len, [subject.references, *(subject.alternate_references if every_set else [])]))
        for field, holder in scene.track_holders.items():
            if holder.tracks and not self.tracks:
                raise InputError(f"{field}.tracks: this model takes no tracks; {HINT}")
        if first and not self.references:
            raise InputError(f"first_frame: this model takes no references; {HINT}")
        if self.subjects is not None and (count := len(scene.subjects) + first) > self.subjects:
            raise InputError(f"subjects: there are {count}{counted}; this model's limit is {self.subjects}")
        if references > self.references:
            raise InputError(f"references: there are {references}{counted}; this model's limit is {self.references}")


@lru_cache
def limits_of(spec_json: str, catalogue: Catalogue) -> Limits:
    """Cached, because options resolve through Hydra and a data set has many scenes."""
    architecture = ModelSpec.model_validate_json(spec_json).architecture(catalogue)
    with torch.device("meta"):
        binding = architecture.binding(architecture.shape.channels)
        injection = architecture.injection(architecture.shape)
    slots = architecture.layout.slots
    if type(slots) is not int or slots < 0:
        raise InputError(f"layout.slots={slots}: must be a whole number, and not negative")
    return Limits(slots, binding.max_subjects, injection.takes_boxes, architecture.tracks)


def check_scene(
    scene: Scene, spec: ModelSpec, catalogue: Catalogue, *, ignore_unsupported: bool = False, every_set: bool = False
) -> Scene:
    """The scene as the model will take it, or an InputError.

    `ignore_unsupported` drops the kinds of control that the model lacks; too many of a kind is always an error.
    `every_set` counts each subject's largest reference set, any of which training may draw.
    """
    limits = limits_of(spec.model_dump_json(), catalogue)
    if ignore_unsupported:
        scene = limits.supported(scene)
    with located(scene.where):
        limits.check(scene, every_set)
    return scene
