"""Building sources to import, and the fixtures that import them."""

import io
import json

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from footage import save_video
from PIL import Image

from components.geometry import Geometry
from datamodules.importers import import_scenes

ANY_SIZE = Geometry(1, 1, 1)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


def put(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list | dict):
        content = "".join(f"{json.dumps(row)}\n" for row in content) if path.suffix == ".jsonl" else json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def film(path, frames, fps=16):
    return save_video(put(path), frames, fps)


def png(colour, format="PNG"):
    encoded = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(encoded, format)
    return encoded.getvalue()


def parquet(path, rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), put(path))
    return path


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


@pytest.fixture
def imported(tmp_path):
    def run(source, **options):
        return list(import_scenes(source, tmp_path / "out", **options))

    return run


@pytest.fixture
def sorted_out(imported):
    """The scenes, and the messages of the entries that were set aside."""

    def run(source, **options):
        errors = []
        return imported(source, on_error=lambda _, error: errors.append(str(error)), **options), errors

    return run
