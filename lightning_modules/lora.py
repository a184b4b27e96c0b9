"""Low-rank adapters on Wan's own linear layers. What an option adds to Wan trains in full."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from torch import Tensor, nn

from components.errors import InputError
from components.weights.names import PLAIN_WAN
from lightning_modules.optimisation import matches
from lightning_modules.strategies.state import local

ADAPTER = "default"
WRAPPED = ".base_layer"  # what peft adds to an adapted layer's names


@dataclass(frozen=True)
class Lora:
    rank: int
    alpha: float | None = None  # None means the rank, which scales the update by 1
    targets: list[str] = field(default_factory=lambda: ["blocks.*"])  # wildcards over layer names

    def layers(self, model: nn.Module) -> list[str]:
        """The targets that the stage would otherwise train, so that what it freezes stays as it is."""
        linear = {
            name: layer
            for name, layer in model.named_modules()
            if isinstance(layer, nn.Linear) and PLAIN_WAN.fullmatch(f"{name}.weight")
        }
        for pattern in self.targets:
            if not any(fnmatchcase(name, pattern) for name in linear):
                raise InputError(f"lora.targets: {pattern!r} matches no linear layer of Wan's")
        chosen = [name for name, layer in linear.items() if matches(name, self.targets) and layer.weight.requires_grad]
        if not chosen:
            raise InputError("lora.targets: this stage's train and freeze leave none of them to train")
        return chosen

    def apply(self, model: nn.Module) -> None:
        from peft import LoraConfig, inject_adapter_in_model  # slow to import

        layers = self.layers(model)
        added = [p for name, p in model.named_parameters() if p.requires_grad and not PLAIN_WAN.fullmatch(name)]
        alpha: Any = self.alpha or self.rank  # peft's annotation alone wants a whole number
        # Peft's own initialisation passes over sharded tensors. A linear layer's default is the same for A.
        config = LoraConfig(r=self.rank, lora_alpha=alpha, target_modules="|".join(layers), init_lora_weights=False)
        inject_adapter_in_model(config, model, ADAPTER)
        for name in layers:
            local(model.get_parameter(f"{name}.lora_B.{ADAPTER}.weight")).zero_()
        for parameter in added:
            parameter.requires_grad_()


def plain_parameters(model: nn.Module) -> dict[str, Tensor]:
    """Under the names that they have without adapters."""
    return {name.replace(WRAPPED, ""): p for name, p in model.named_parameters() if ".lora_" not in name}


def merged(model: nn.Module, name: str, read: Callable[[Tensor], Tensor]) -> Tensor:
    """One of `plain_parameters`, with its adapter folded in. `read` gives a parameter's value."""
    path, _, kind = name.rpartition(".")
    layer: Any = model.get_submodule(path)
    value = read(getattr(getattr(layer, "base_layer", layer), kind))
    if kind != "weight" or not hasattr(layer, "lora_A"):
        return value
    down, up = (read(side[ADAPTER].weight).to(value.device) for side in (layer.lora_A, layer.lora_B))
    return value.addmm(up, down, alpha=layer.scaling[ADAPTER])
