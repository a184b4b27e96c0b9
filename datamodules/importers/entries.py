"""One clip or picture of a source: cheap to list, and turned into a scene only by the job whose share it is."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from components.files import atomic_path
from datamodules.reading import located
from datamodules.scenes.messages import validated
from datamodules.scenes.schema import Scene

Fields = dict[str, Any]


@dataclass(frozen=True)
class Workspace:
    """Where an entry puts the files that it has to make. No name in it comes from the source but the id."""

    shared: Path
    id: str

    def path(self, name: str) -> Path:
        """Entries are spread over 256 folders, since file systems slow down with millions in one."""
        return self.shared / hashlib.sha256(self.id.encode()).hexdigest()[:2] / self.id / name

    def picture(self, name: str, image: Image.Image) -> Path:
        encoded = io.BytesIO()
        image.save(encoded, "PNG", compress_level=1)
        return self.file(f"{name}.png", encoded.getvalue())

    def file(self, name: str, content: bytes) -> Path:
        with atomic_path(self.path(name)) as draft:
            draft.write_bytes(content)
        return self.path(name)


@dataclass(frozen=True)
class Entry:
    id: str
    where: str  # the file and the row, for messages
    make: Callable[[Workspace], Fields]

    def scene(self, out: Path) -> Scene:
        """An InputError concerns this entry alone. Files that have to be made go under `out/imported/`."""
        with located(self.where):
            fields = self.make(Workspace(Path(out).absolute() / "imported", self.id))
            return validated(Scene, {"prompt": "", **fields, "id": self.id}, Path())
