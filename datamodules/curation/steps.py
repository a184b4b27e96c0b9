"""What a step of curation is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields

from components.errors import InputError
from datamodules.curation.draft import Draft


class Dropped(Exception):
    """A clip is unfit. `reason` is the same for all such clips, and `detail` is this one's figure."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@dataclass(kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int and (type(value) is not int or value < 1):
                raise InputError(f"{field.name}={value}: must be a whole number above 0")
            if field.type is float and (type(value) not in (int, float) or not value >= 0):
                raise InputError(f"{field.name}={value}: must be a number, 0 or more")
            if field.type is str and not (isinstance(value, str) and value.strip()):
                raise InputError(f"{field.name}={value}: must be text")


class Step(Settings, ABC):
    @abstractmethod
    def __call__(self, draft: Draft) -> None:
        """Add to the draft only what it lacks, or raise `Dropped`."""

    def screen(self, draft: Draft) -> None:
        """Called before any step runs: raise `Dropped` now for a clip that is sure to be dropped here."""
