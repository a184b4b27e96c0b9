"""Which parameters train, and how."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import nn

from components.errors import InputError
from components.muon import Muon
from lightning_modules.strategies.state import whole_shape


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_block_matrix(name: str, parameter: nn.Parameter) -> bool:
    return "blocks." in name and name.endswith(".weight") and len(whole_shape(parameter)) == 2


@dataclass(frozen=True)
class Optimisation:
    """Patterns are shell wildcards over parameter names."""

    steps: int
    lr: float
    weight_decay: float = 0.0
    name: str = "adamw"
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    warmup: int = 0  # steps
    cooldown: float = 0.0  # the last share of the steps, over which the rate falls linearly to zero
    clip: float = 1.0
    train: list[str] = field(default_factory=lambda: ["*"])
    freeze: list[str] = field(default_factory=list)
    backbone_lr: float | None = None  # for the reward model's backbone

    def __post_init__(self) -> None:
        if self.name not in ("adamw", "muon"):
            raise InputError(f"optimiser.name={self.name}: choose adamw or muon")

    def freeze_rest(self, model: nn.Module) -> None:
        parameters = dict(model.named_parameters())
        for pattern in self.train + self.freeze:
            if not any(fnmatchcase(name, pattern) for name in parameters):
                raise InputError(f"train and freeze: {pattern!r} matches no parameter")
        for name, parameter in parameters.items():
            parameter.requires_grad_(matches(name, self.train) and not matches(name, self.freeze))
        if not any(parameter.requires_grad for parameter in parameters.values()):
            raise InputError("train and freeze leave nothing to train")

    def optimiser(self, model: nn.Module) -> torch.optim.Optimizer:
        members: dict[tuple[float, bool], list[nn.Parameter]] = {}
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                lr = self.backbone_lr if self.backbone_lr is not None and name.startswith("backbone.") else self.lr
                members.setdefault((lr, self.name == "muon" and is_block_matrix(name, parameter)), []).append(parameter)
        groups: list[dict[str, Any]] = [
            {"params": params, "lr": lr, "matrices": matrices} for (lr, matrices), params in members.items()
        ]
        kind = Muon if self.name == "muon" else torch.optim.AdamW
        return kind(
            groups, betas=(self.betas[0], self.betas[1]), eps=self.eps, weight_decay=self.weight_decay, fused=True
        )

    def rate(self, step: int) -> float:
        """The share of `lr` at a step, counting from 0."""
        falling = (1 - step / self.steps) / self.cooldown if self.cooldown else 1.0
        return max(0.0, min((step + 1) / (self.warmup + 1), 1.0, falling))
