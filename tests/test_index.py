"""The on-disk index of a scenes file."""

import json
import os
import shutil

import pytest
from footage import numbered_frames, save_video
from PIL import Image

from components.errors import InputError
from datamodules import fingerprints
from datamodules.index import SceneIndex, build_index, parts
from datamodules.index.manifest import set_aside_list
from datamodules.scenes import load_scenes


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Small parts, and files whose times are trusted at once."""
    monkeypatch.setattr(parts, "USUAL_LINES", 8)
    monkeypatch.setattr(fingerprints, "SETTLING_NS", 0)
    folder = tmp_path / "data"
    (folder / "masks").mkdir(parents=True)
    for name in ("a.bmp", "b.bmp", "masks/0.png"):
        Image.new("RGB", (32, 16), "red").save(folder / name)
    return folder


def scenes(count):
    return [{"prompt": f"Scene {n}.", "video": "a.bmp"} for n in range(count)]


def write(folder, records):
    (folder / "scenes.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder / "scenes.jsonl"


def indexed(file, workers=1):
    return build_index(file, file.parents[1] / "index", workers)


def count_examined(monkeypatch):
    seen, check = [], parts.check_files
    monkeypatch.setattr(parts, "check_files", lambda scene, *rest: seen.append(scene.prompt) or check(scene, *rest))
    return seen


def overwrite(path):
    """Other bytes of the same length, with the old modification time, as `cp -p` or `rsync -t` leave them."""
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        Image.new("RGB", (32, 16), "blue").save(path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("kind", ["lines", "windows", "processes", "json"])
def test_the_index_gives_the_scenes_that_the_file_holds(data, kind):
    records = scenes(60)
    records[7] |= {
        "id": "公园 1",
        "prompt": "Ein Hund\u2028läuft.",
        "subjects": [{"boxes": {0: [1, 2, 3, 4], 2: None}}],
    }
    file = write(data, records)
    if kind == "windows":
        lines = (json.dumps(record, ensure_ascii=False) for record in records)
        (file := data / "SCENES.JSONL").write_bytes("\r\n\r\n".join(lines).encode("utf-8-sig"))
    if kind == "json":
        (file := data / "scenes.json").write_text(json.dumps(records))
    index = SceneIndex(indexed(file, workers=1 + (kind == "processes")).path)
    assert len(index.parts) > 2
    assert [index[n].scene for n in range(len(index))] == load_scenes(file)
    assert index.facts[["width", "height"]].tolist() == [(32, 16)] * 60


def test_only_the_part_that_changed_is_read_again(data, monkeypatch):
    records = scenes(200)
    first, seen = indexed(file := write(data, records)), count_examined(monkeypatch)
    with monkeypatch.context() as patch:
        patch.setattr("datamodules.index.building.text_lines", lambda path: pytest.fail("read the file again"))
        assert indexed(file).fingerprint == first.fingerprint and not seen
    del records[3]
    second = indexed(write(data, records))
    assert second.fingerprint != first.fingerprint and 0 < len(seen) < 40
    assert (second[198].scene.id, second[198].scene.prompt) == ("scenes_198", "Scene 199.")
    assert first[3].scene.prompt == "Scene 3.", "a run that is under way keeps its version"


@pytest.mark.parametrize("name", ["b.bmp", "masks/0.png"])
def test_new_bytes_under_an_old_name_and_time_are_noticed(data, name):
    file = write(data, [*scenes(30), {"prompt": "", "video": "b.bmp", "subjects": [{"masks": "masks"}]}])
    before = indexed(file)
    overwrite(data / name)
    with pytest.raises(InputError, match="has changed since this run was planned"):
        before[30]
    assert indexed(file).fingerprint != before.fingerprint
    with pytest.raises(InputError, match="have changed since this run was planned"):
        before[30]


def test_a_file_that_was_written_just_now_is_not_trusted_by_its_times(data, monkeypatch):
    monkeypatch.setattr(fingerprints, "SETTLING_NS", 3600 * 10**9)
    indexed(file := write(data, scenes(1)))
    seen = count_examined(monkeypatch)
    indexed(file)
    assert seen


def test_touching_moving_or_respelling_changes_no_fingerprint(data):
    before = indexed(write(data, scenes(40)))
    (data / "a.bmp").touch()
    assert before[0].scene.prompt == "Scene 0."
    moved = shutil.copytree(data, data.with_name("moved"))
    respelt = [{"video": str(moved / "a.bmp"), "prompt": s["prompt"], "source": "x"} for s in scenes(40)]
    assert indexed(write(moved, respelt)).fingerprint == indexed(data / "scenes.jsonl").fingerprint
    assert indexed(moved / "scenes.jsonl").fingerprint == before.fingerprint


def test_a_corrupt_clip_is_set_aside_unless_most_are(data):
    (data / "bad.mp4").write_bytes(save_video(data / "bad.mp4", numbered_frames(5)).read_bytes()[:300])
    bad = {"prompt": "", "video": "bad.mp4"}
    index = indexed(write(data, [*scenes(1), bad, *scenes(1)]))
    assert [index[n].scene.id for n in range(len(index))] == ["scenes_0", "scenes_2"]
    (line,) = set_aside_list(index.path).read_text().splitlines()
    assert "scene 'scenes_1': video: " in line and "bad.mp4: cannot be read as a video" in line
    with pytest.raises(InputError, match=r"most of the data is unusable \(2 of 3 tried\), as in .*bad.mp4"):
        indexed(write(data, [bad, bad, *scenes(1)]))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"prompt": "x", "id": "SCENES_2"}', r"duplicate of 'scenes_2' \(scenes 2 and 40"),
        ('{"prompt": "x", "video": "gone.mp4"}', "scene 'scenes_40': video: .*gone.mp4: no such file"),
        ('{"prompt": "x", "subjects": [{"domain": "cartoon"}]}', r"subjects\[0\].domain: unknown domain 'cartoon'"),
        ('{"prompt": "x",', "line 41: column 16: not valid JSON"),
    ],
)
def test_a_mistake_in_the_file_is_refused(data, last, message):
    with (file := write(data, scenes(40))).open("a") as stream:
        stream.write(last)
    with pytest.raises(InputError, match=rf"^\S*scenes.jsonl: .*{message}"):
        indexed(file)
