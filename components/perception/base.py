"""What all perception models share: late loading, batching, and a description for result records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from components.errors import InputError
from components.weights.loading import some
from components.weights.repository import Repository, anchored, first_line


class ModelError(RuntimeError):
    """One request failed, or its reply cannot be read. The next may succeed."""


def require(module: str, extra: str) -> None:
    if not find_spec(module):
        raise InputError(f"{module} is not installed: in your clone of OmniShuttle, run pip install '.[{extra}]'")


@dataclass(kw_only=True, eq=False)
class Model(ABC):
    """Its fields are its settings. Making one is free; `network` loads it."""

    weights: str  # a hub id or a path
    licence: str = "not stated"
    batch: int = 16
    device: str | None = None  # None means a GPU if there is one

    needs: ClassVar[str | None] = None  # a module that only an extra installs
    extra: ClassVar[str] = "perception"
    unrecorded: ClassVar[tuple[str, ...]] = ("batch", "device")  # settings that leave results alone
    stand_in: ClassVar[bool] = False  # its numbers are on another scale than those of the papers' model

    @abstractmethod
    def load(self) -> Any: ...

    def check(self) -> None:
        """Refuse what is sure to fail, without loading anything."""
        if not (isinstance(self.weights, str) and self.weights.strip()):
            raise InputError(f"{type(self).__name__}: weights must be a name or a path")
        if type(self.batch) is not int or self.batch < 1:
            raise InputError(f"{type(self).__name__}: batch={self.batch} must be a whole number above 0")
        if self.needs:
            require(self.needs, self.extra)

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

    def precision(self, on_gpu: torch.dtype) -> torch.dtype:
        return on_gpu if self.place.type == "cuda" else torch.float32

    def pretrained(self, kind: Any, dtype: torch.dtype = torch.float32, **options: Any) -> Any:
        """A transformers model. The library would fill the weights that a checkpoint lacks with random numbers."""
        from transformers import logging

        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # its table of unused tensors alarms for nothing
        try:
            model, report = kind.from_pretrained(
                anchored(self.weights), dtype=dtype, output_loading_info=True, **options
            )
        finally:
            logging.set_verbosity(verbosity)
        if report["missing_keys"]:
            raise InputError(f"{self.weights}: lacks {some(sorted(report['missing_keys']))}")
        return model.to(self.place).eval()

    def tensors(self, name: str) -> dict[str, Tensor]:
        """The file `weights`, or else the file `name` in that folder or hub repository. No code is unpickled."""
        path = Path(anchored(self.weights))
        path = path if path.is_file() else Repository.open(self.weights).path(name)
        return torch.load(path, map_location="cpu", weights_only=True)

    def batches(self, items: Sequence[Any] | Tensor) -> Iterator[Any]:
        return (items[start : start + self.batch] for start in range(0, len(items), self.batch))

    def in_batches(self, function: Callable[[Any], Tensor], items: Sequence[Any] | Tensor) -> Tensor:
        with torch.no_grad():
            results = [function(batch).float().cpu() for batch in self.batches(items)]
        return torch.cat(results) if results else torch.empty(0)

    def describe(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in self.unrecorded}
        settings = {name: value.describe() if isinstance(value, Model) else value for name, value in values.items()}
        weights, licence = settings.pop("weights"), settings.pop("licence")
        return {"name": type(self).__name__, "weights": weights, "licence": licence, "settings": settings}
