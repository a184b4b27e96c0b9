"""References cut from a frame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from components.errors import InputError
from datamodules.importers.entries import Fields, Workspace
from datamodules.media import Source

REFERENCE_SETS = 4  # of a subject; each costs a decoded frame


def frame_of(source: Source, index: int, path: Path) -> Image.Image:
    if not 0 <= index < len(source.times):
        raise InputError(f"{path}: has {len(source.times)} frames, so no frame {index}")
    (frame,) = source.frames([index], source.size)
    return frame


def cut_out(frame: Image.Image, mask: np.ndarray) -> Image.Image:
    """The mask's tight crop, transparent elsewhere."""
    alpha, image = Image.fromarray(mask).convert("L"), frame.convert("RGB")
    image.putalpha(alpha)
    return image.crop(alpha.getbbox())


def reference_sets(workspace: Workspace, subject: int, images: Sequence[Image.Image]) -> Fields:
    """A subject's fields, with each image as a set of its own."""
    files = [workspace.picture(f"reference_{subject}_{n}", image) for n, image in enumerate(images)]
    return {"references": files[:1], "alternate_references": [[file] for file in files[1:]]}
