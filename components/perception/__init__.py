"""The models that look at footage, for evaluation and curation. Each loads its weights when it is first called."""

from components.perception.base import Model, ModelError
from components.perception.roster import Perception

__all__ = ["Model", "ModelError", "Perception"]
