"""From the `perception` config to its models."""

import json
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from components.errors import InputError
from components.perception import roles
from components.perception.base import Model
from components.weights.repository import first_line


class Perception:
    """Hands out the model of each role, as an attribute. Equal configs give one object, so weights load once."""

    clip: roles.JointEmbedder
    dino: roles.Embedder
    dinov2: roles.Embedder
    face: roles.FaceFinder
    detector: roles.ObjectDetector
    segmenter: roles.Segmenter
    tracker: roles.PointTracker
    flow: roles.Flow
    vlm: roles.VisionLanguageModel
    aesthetic: roles.Rater
    gme: roles.JointEmbedder
    quality: roles.QualityRater
    editor: roles.Editor

    def __init__(self, config: Mapping[str, Any], device: str | None = None) -> None:
        self.config, self.device = config, device
        self.built: dict[str, Any] = {}
        self.handed_out: dict[str, Any] = {}

    def has(self, role: str) -> bool:
        return "_target_" in (self.config.get(role) or {})

    def __getattr__(self, role: str) -> Any:
        if role not in Perception.__annotations__:
            raise AttributeError(role)
        if role not in self.handed_out:
            if not self.has(role):
                raise InputError(f"perception: no {role} model is chosen; add perception/{role}=NAME")
            self.handed_out[role] = self.build(self.config[role], f"perception.{role}")
        return self.handed_out[role]

    def build(self, node: Any, where: str) -> Any:
        if not (isinstance(node, Mapping) and "_target_" in node):
            return node
        key = json.dumps(node, sort_keys=True)
        if key not in self.built:
            values = {name: self.build(value, f"{where}.{name}") for name, value in node.items() if name != "_target_"}
            try:
                model = resolve_name(node["_target_"])(**values)
            except (ImportError, AttributeError, TypeError, ValueError) as error:
                raise InputError(f"{where}: {first_line(error)}") from error
            if isinstance(model, Model):
                model.device = model.device or self.device
                model.check()
            self.built[key] = model
        return self.built[key]

    def describe(self, *roles: str) -> dict[str, dict[str, Any]]:
        """Name, weights, licence and settings by role: of `roles`, or else of all that were handed out."""
        return {role: getattr(self, role).describe() for role in roles or sorted(self.handed_out)}

    def load(self) -> None:
        """Load all that was handed out, so that missing weights stop a run before its long work."""
        for model in self.built.values():
            if isinstance(model, Model):
                _ = model.network
