"""Where this process stands among those that run a stage."""

from dataclasses import dataclass
from typing import Any

import torch

from components.errors import InputError


@dataclass(frozen=True)
class Ranks:
    accelerator: str
    devices: int  # per node
    nodes: int = 1
    rank: int = 0

    @classmethod
    def asked_for(cls, run: dict[str, Any]) -> "Ranks":
        gpus, accelerator, devices = torch.cuda.device_count(), run["accelerator"], run["devices"]
        if accelerator not in ("auto", "cpu", "cuda"):
            raise InputError(f"run.accelerator={accelerator}: choose auto, cpu or cuda")
        if accelerator == "auto":
            accelerator = "cuda" if gpus else "cpu"
        if devices == "auto":
            devices = max(1, gpus) if accelerator == "cuda" else 1
        if type(devices) is not int or devices < 1:
            raise InputError(f"run.devices={devices}: must be auto or a positive whole number")
        return cls(accelerator, devices)

    def __str__(self) -> str:
        unit = ("GPU", "GPUs") if self.accelerator == "cuda" else ("CPU process", "CPU processes")
        return f"{self.nodes} node{'s' * (self.nodes > 1)} of {self.devices} {unit[self.devices > 1]}"

    @property
    def count(self) -> int:
        return self.devices * self.nodes

    @property
    def first(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> torch.device:
        return torch.device("cuda", self.rank % self.devices) if self.accelerator == "cuda" else torch.device("cpu")
