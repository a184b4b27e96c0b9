"""What Wan's two encoders share: weights that load strictly, on first use, and stay frozen."""

import hashlib
import json
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from components.errors import InputError
from components.weights.checkpoint import FLOATS, opened
from components.weights.loading import some
from components.weights.repository import Repository, first_line

BLOCK, HASHED_BLOCKS = 2**18, 2048  # so a file of up to 512 MiB, such as Wan's VAE, is hashed whole


class Pretrained(nn.Module, ABC):
    """Holds its network outside the module tree, so that no optimiser, checkpoint, cast or `train()` reaches it."""

    repository: Repository
    files: tuple[str, ...]
    config: dict[str, Any]

    def __init__(self, source: str) -> None:
        super().__init__()
        self.repository = Repository.open(source)
        self.device = torch.device("cpu")
        self.loaded: list[nn.Module] = []

    @abstractmethod
    def build(self, tensors: dict[str, Tensor]) -> tuple[nn.Module, dict[str, Tensor]]:
        """The network, and `tensors` under its names. This runs on the meta device."""

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32

    @property
    def where(self) -> str:
        return self.repository.where(self.files[0])

    @property
    def settings_files(self) -> tuple[str, ...]:
        """What its results depend on besides `files` and `config`."""
        return ()

    def fingerprint(self) -> str:
        """A hash of its files. Of a large one it reads evenly spread blocks, which any training would change."""
        digest = hashlib.sha256(json.dumps(self.config, sort_keys=True).encode())
        for path in map(self.repository.path, (*self.files, *self.settings_files)):
            size = path.stat().st_size
            with path.open("rb") as file:
                for start in range(0, size, max(BLOCK, size // HASHED_BLOCKS)):
                    file.seek(start)
                    digest.update(file.read(BLOCK))
        return digest.hexdigest()

    @property
    def network(self) -> Any:
        if not self.loaded:
            # First use may come during validation, whose inference tensors could never join a graph later.
            with torch.inference_mode(False):
                self.loaded.append(self.load())
        return self.loaded[0]

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Every move comes through here. Loading again after one gives the new device its own precision."""
        device = fn(torch.empty(0, device=self.device)).device
        if device != self.device:
            self.device = device
            self.loaded.clear()
        return self

    def load(self) -> nn.Module:
        tensors = self.read()
        try:
            with torch.device("meta"):
                network, tensors = self.build(tensors)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"{self.where}: is not Wan's {type(self).__name__} ({first_line(error)})") from None
        self.check(network.state_dict(), tensors)
        network.load_state_dict({name: t.to(self.device, self.dtype) for name, t in tensors.items()}, assign=True)
        return network.eval().requires_grad_(False)

    def check(self, wanted: Mapping[str, Tensor], tensors: Mapping[str, Tensor]) -> None:
        problems = {
            "lacks": [name for name in wanted if name not in tensors],
            "has no use for": [name for name in tensors if name not in wanted],
            "has the wrong shape for": [n for n in wanted if n in tensors and tensors[n].shape != wanted[n].shape],
        }
        for problem, names in problems.items():
            if names:
                raise InputError(f"{self.where}: {problem} {some(names)}")

    def read(self) -> dict[str, Tensor]:
        tensors = {}
        for path in map(self.repository.path, self.files):
            if path.suffix == ".safetensors":
                with opened(path, "mmap") as file:  # the processes on a node then share one copy
                    for key in file.keys():  # noqa: SIM118 (not a mapping)
                        if file.get_slice(key).get_dtype() not in FLOATS:
                            raise InputError(f"{path}: {key} is quantised, which is not supported")
                        tensors[key] = file.get_tensor(key)
                continue
            try:
                content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            except pickle.UnpicklingError:
                content = None
            except (OSError, RuntimeError, EOFError, ValueError):
                raise InputError(f"{path}: cannot be read as PyTorch weights; download it again") from None
            if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
                raise InputError(f"{path}: holds something other than tensors, and so is not loaded")
            tensors.update(content)
        return tensors
