"""What the frozen encoders make of targets and prompts, a file for each, named by its content and its encoder."""

import pickle
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from components.clip import Clip, ClipSubject
from components.codecs.base import TextEncoder
from components.conditioner import Conditioner
from components.errors import InputError
from components.files import atomic_path, write_text
from components.geometry import ClipFormat
from datamodules.fingerprints import digest_of
from datamodules.shards import Unusable

VERSION = 1  # raise it with any change to an entry's fields, or to how pixels or text are prepared or encoded
Entry = dict[str, Any]  # tensors and plain data


@dataclass(frozen=True)
class Cache:
    """Entries appear whole, and all writers of one would write the same, so no lock is needed.

    Only a cache that has a `conditioner` makes entries. Training's has none, and so can never load an encoder for one.
    """

    folder: Path
    codec: str  # what the encoders are known by
    text_encoder: str
    receipt: Path  # the folder that says that the entries were made
    conditioner: Conditioner | None = None
    device: torch.device | None = None

    def ensure(self, kind: str, key: object, make: Callable[[], Entry]) -> Path:
        """The entry's file. That `make` found its clip unusable is remembered too."""
        name = digest_of(self.text_encoder if kind == "text" else self.codec, key)
        path = self.folder / f"v{VERSION}" / kind / name[:3] / f"{name}.pt"
        if path.exists():
            return path
        if (refusal := path.with_suffix(".txt")).exists():
            raise Unusable(refusal.read_text("utf-8"))
        if self.conditioner is None:
            raise self.lost(path)
        try:
            entry = make()
        except Unusable as error:
            write_text(refusal, str(error))
            raise
        with atomic_path(path) as draft:
            torch.save(entry, draft)
        return path

    def read(self, path: Path) -> Entry:
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            path.unlink(missing_ok=True)
            raise self.lost(path) from None

    def lost(self, path: Path) -> InputError:
        """Without its receipt the caching stage runs again, and makes only what is missing."""
        shutil.rmtree(self.receipt, ignore_errors=True)
        return InputError(f"{path}: this cache entry is missing or damaged; the same command makes it, and continues")

    def latents(self, video: Tensor) -> Tensor:
        """uint8 [T, 3, height, width] -> [C, F, H, W]."""
        assert self.conditioner is not None
        return self.conditioner.latents(video[None].to(self.device))[0].cpu().clone()

    def text(self, prompt: str) -> Path:
        def encode() -> Entry:
            assert self.conditioner is not None
            (text,) = self.conditioner.text([prompt], torch.device("cpu"))
            vectors = text[: max(text.any(1).nonzero().flatten().tolist(), default=-1) + 1]
            exact = torch.equal(vectors.bfloat16().float(), vectors)  # as umT5's are on a GPU
            return {"vectors": vectors.bfloat16() if exact else vectors.clone(), "length": len(text)}

        return self.ensure("text", prompt, encode)


class CachedText(TextEncoder):
    def __init__(self, cache: Cache, width: int) -> None:
        super().__init__()
        self.cache, self.width = cache, width

    def forward(self, prompts: Sequence[str]) -> Tensor:
        entries = [self.cache.read(self.cache.text(prompt)) for prompt in prompts]
        text = torch.zeros(len(prompts), entries[0]["length"], self.width)
        for row, entry in zip(text, entries, strict=True):
            row[: len(entry["vectors"])] = entry["vectors"]
        return text


def packed(clip: Clip) -> Entry:
    return asdict(clip)


def unpacked(fields: Entry) -> Clip:
    subjects = [ClipSubject(**subject) for subject in fields["subjects"]]
    return Clip(**{**fields, "format": ClipFormat(**fields["format"]), "subjects": subjects})
