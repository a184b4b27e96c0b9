"""Input past a stated limit is refused from its header or its size, before it is read."""

import json
import os
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from footage import numbered_frames, save_video
from PIL import Image

from components.errors import InputError
from datamodules import limits
from datamodules.index import build_index
from datamodules.media.images import is_still
from datamodules.scenes import check_files, load_scenes, parse_scene


@pytest.fixture
def sparse(request):
    def make(path, size):
        path.touch()
        request.addfinalizer(path.unlink)
        os.truncate(path, size)
        return path

    return make


def png_that_claims(path, width, height):
    Image.new("L", (1, 1)).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"subjects": [{}] * 65}, "subjects: must have at most 64 items"),
        ({"subjects": [{"references": ["a.png"] * 257}]}, "has 257 references; the limit is 256"),
        ({"camera": {"tracks": "tracks.npy"}}, "has 16,385 tracks; the limit is 16,384"),
        ({"subjects": [{"boxes": "boxes.npy"}]}, "has 1,000,001 frames; the limit is 1,000,000"),
        ({"subjects": [{"boxes": {0: [0, 0, 1e7, 1]}}]}, "beyond the limit of 1,000,000 pixels"),
        ({"subjects": [{"references": "large.png"}]}, "is 9000x9000; the limit is 80,000,000 pixels"),
        ({"video": "vast.png"}, "pixels"),
        ({"video": "huge.mp4"}, "is larger than the limit of 128 GiB"),
    ],
)
def test_a_scene_past_a_limit_is_refused(tmp_path, sparse, fields, message):
    np.lib.format.open_memmap(tmp_path / "tracks.npy", "w+", np.float32, (16_385, 1, 2))
    np.lib.format.open_memmap(tmp_path / "boxes.npy", "w+", np.float32, (1_000_001, 4))
    png_that_claims(tmp_path / "large.png", 9000, 9000)
    png_that_claims(tmp_path / "vast.png", 10**5, 10**5)
    sparse(tmp_path / "huge.mp4", 2**37 + 1)
    (file := tmp_path / "scenes.jsonl").write_text(json.dumps({"id": "park", "prompt": "p", **fields}))
    for step in (lambda: check_files(*load_scenes(file)), lambda: build_index(file, tmp_path / "index")):
        with pytest.raises(InputError, match=f"scene 'park': .*{message}"):
            step()


def test_real_use_is_within_the_limits(tmp_path):
    """A 64-megapixel photo's header, and 64 by 64 tracks through a minute of video."""
    png_that_claims(tmp_path / "photo.png", 9248, 6936)
    np.lib.format.open_memmap(tmp_path / "tracks.npy", "w+", np.float16, (4096, 960, 2))
    assert is_still(tmp_path / "photo.png")
    assert check_files(parse_scene({"prompt": "p", "camera": {"tracks": tmp_path / "tracks.npy"}})) is None


def test_a_video_with_too_many_frames_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("datamodules.media.video.MAX_SOURCE_FRAMES", 10)
    with pytest.raises(InputError, match="has more than 10 frames; cut it into clips"):
        check_files(parse_scene({"prompt": "p", "video": save_video(tmp_path / "a.mp4", numbered_frames(11))}))


def test_a_scene_file_past_a_limit_is_refused(tmp_path, sparse):
    file = sparse(tmp_path / "scenes.jsonl", 2**33)
    with pytest.raises(InputError, match="is larger than 512 MiB"):
        load_scenes(file)
    with pytest.raises(InputError, match="line 1: is longer than the limit of 67,108,864 characters"):
        build_index(file, tmp_path / "index")


def test_every_limit_is_stated_in_the_manual():
    table = (Path(__file__).parents[1] / "docs/scenes.md").read_text("utf-8").partition("## Limits")[2]
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            spellings = (f"{value:,}", f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB")
            assert any(re.search(rf"(?<![\d,]){spelling}(?!,?\d)", table) for spelling in spellings), name
