"""Finding, checking, loading and saving a transformer's weights."""

from components.weights.checkpoint import Checkpoint
from components.weights.loading import check_weights, load_weights
from components.weights.wan import WanSource, open_wan

__all__ = ["Checkpoint", "WanSource", "check_weights", "load_weights", "open_wan"]
