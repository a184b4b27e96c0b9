"""What all perception models share: late loading, batching, and a description for result records."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from importlib.util import find_spec
from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor

from components.errors import InputError
from components.weights.repository import first_line


class ModelError(RuntimeError):
    """One request failed, or its reply cannot be read. The next may succeed."""


@dataclass(kw_only=True, eq=False)
class Model(ABC):
    """Its fields are its settings. Making one is free; `network` loads it."""

    weights: str  # a hub id or a path
    licence: str = "not stated"
    batch: int = 16
    device: str | None = None  # None means a GPU if there is one

    needs: ClassVar[dict[str, str]] = {}  # module -> the extra that installs it
    unrecorded: ClassVar[tuple[str, ...]] = ("batch", "device")  # settings that leave results alone
    stand_in: ClassVar[bool] = False  # its numbers are on another scale than those of the papers' model

    @abstractmethod
    def load(self) -> Any: ...

    def check(self) -> None:
        """Refuse what is sure to fail, without loading anything."""
        for module, extra in self.needs.items():
            if not find_spec(module):
                raise InputError(f"{type(self).__name__} needs {module}: pip install 'omnishuttle[{extra}]'")

    @cached_property
    def network(self) -> Any:
        self.check()
        try:
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                return self.load()
        except InputError:
            raise
        except Exception as error:  # the libraries and their HTTP clients share no base class
            raise InputError(f"{self.weights}: {type(self).__name__} cannot load it ({first_line(error)})") from error

    @property
    def place(self) -> torch.device:
        return torch.device(self.device or ("cuda" if torch.cuda.is_available() else "cpu"))

    def batches(self, items: Sequence[Any] | Tensor) -> Iterator[Any]:
        return (items[start : start + self.batch] for start in range(0, len(items), self.batch))

    def describe(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in self.unrecorded}
        settings = {name: value.describe() if isinstance(value, Model) else value for name, value in values.items()}
        weights, licence = settings.pop("weights"), settings.pop("licence")
        return {"name": type(self).__name__, "weights": weights, "licence": licence, "settings": settings}


def picture(image: Tensor) -> Image.Image:
    return Image.fromarray(image[:3].permute(1, 2, 0).cpu().numpy())
