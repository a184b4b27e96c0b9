"""Scene files are read as their authors meant them, or refused in one line that says where and why."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from components.errors import InputError
from datamodules.scenes import Scene, check_files, load_scenes

ROOT = Path(__file__).parents[1]


def load(folder, text, name="scenes.yaml"):
    (folder / name).write_bytes(text.encode())
    return load_scenes(folder / name)


RECORD = {
    "id": "park",
    "prompt": "A café\u2028.",
    "subjects": [{"references": ["a.png"], "boxes": {"4": [1, 2, 3, 4]}}],
}
YAML = 'id: park\nprompt: "A café\\L."\nsubjects:\n  - references: a.png\n    boxes: {4: [1, 2, 3, 4]}\n'


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", f"\n{json.dumps(RECORD, ensure_ascii=False)}\n\n"),
        ("a.json", json.dumps(RECORD, indent=1)),
        ("a.JSON", json.dumps([RECORD])),
        ("a.yml", YAML),
    ],
)
def test_every_file_kind_gives_the_same_scene(tmp_path, name, text, windows):
    (scene,) = load(tmp_path, "\ufeff" + text.replace("\n", "\r\n") if windows else text, name)
    assert (scene.prompt, scene.where) == (RECORD["prompt"], f"{tmp_path / name}: scene 'park'")
    assert (scene.subjects[0].references, scene.subjects[0].boxes) == ([tmp_path / "a.png"], {4: (1, 2, 3, 4)})


def test_yaml_scalars_mean_what_was_typed(tmp_path):
    (scene,) = load(
        tmp_path, "id: 007\nprompt: no\ntags: [2024-01-02]\nsubjects:\ncamera: {tracks: [{010: [1e2, 010]}]}"
    )
    assert (scene.id, scene.prompt, scene.tags, scene.subjects) == ("007", "no", ["2024-01-02"], [])
    assert scene.camera.tracks == [{10: (100, 10)}]


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("one.yaml", "prompt: a", ["one"]),
        ("list.yaml", "[{prompt: a}, {id: b, prompt: b}, {prompt: c}]", ["list_0", "b", "list_2"]),
        ("documents.yaml", "prompt: a\n---\nprompt: b", ["documents_0", "documents_1"]),
        (".x.controls.yaml", "prompt: a", ["x_controls"]),
    ],
)
def test_default_ids(tmp_path, name, text, ids):
    assert [scene.id for scene in load(tmp_path, text, name)] == ids


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour: red", "unknown field 'colour'"),
        ("subjects: [{box: null}]", "subjects[0]: unknown field 'box'; did you mean 'boxes'?"),
        (
            "subjects: [{domain: alien}]",
            "subjects[0].domain: unknown domain 'alien'; use one of human, object, fantasy",
        ),
        ("subjects: [{}, {boxes: {3: [9, 0, 2, 5]}}]", "subjects[1].boxes[3]: box [9, 0, 2, 5] is inverted"),
        ("subjects: [{boxes: {0: [0, 0, 5]}}]", "subjects[0].boxes[0]: must be [x0, y0, x1, y1]"),
        ("subjects: [{boxes: [0, 0, 5, 5]}]", "subjects[0].boxes: must give at least one frame number"),
        ("subjects: [{alternate_references: [[a.png]]}]", "subjects[0]: alternate_references needs references"),
        (f"subjects: {[{}] * 65}", "subjects: must have at most 64 items"),
        ("camera: {tracks: [{0: [NaN, 1]}]}", "camera.tracks[0][0][0]: nan is not a finite number"),
        ("camera: {tracks: [{-1: [1, 1]}]}", "camera.tracks[0]: frame '-1' must be a whole number"),
        ("camera: {tracks: [{4: [1, 1], 04: [2, 2]}]}", "camera.tracks[0]: frame 4 is given twice"),
        ("camera: {tracks: [{0: [1, 1]}], track_numbers: [1]}", "track_numbers: together they must use each of 0 to 0"),
        ("size: [0, 4]", "size[0]: must be greater than 0"),
        ("video: https://example.com/a.mp4", "video: https://example.com/a.mp4 is an address"),
        ("version: 2\nlighting: soft", "version: format 2 is newer"),
    ],
)
def test_a_bad_field_is_named(tmp_path, text, message):
    with pytest.raises(InputError) as caught:
        load(tmp_path, f"id: park\nprompt: p\n{text}")
    assert str(caught.value).startswith(f"{tmp_path / 'scenes.yaml'}: scene 'park': {message}")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "id: x", "scene 'x': prompt: is required"),
        ("a.yaml", "prompt: a\nprompt: b", "line 2: key 'prompt' is given twice"),
        ("a.yaml", "camera:\n\ttracks: []", "line 2: .*spaces, not tabs"),
        ("a.yaml", "prompt: [", "not valid YAML"),
        ("a.yaml", "prompt: !!python/name:os.getcwd", "not valid YAML"),
        ("a.yaml", "# nothing yet", "holds no scenes"),
        ("a.yaml", "[{id: Dog, prompt: a}, {id: dog, prompt: b}]", "scene 'dog': id: duplicate of 'Dog'"),
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": "a", "prompt": "b"}', "line 2: key 'prompt' is given twice"),
        ("a.jsonl", '{"prompt": "a"}\n\n{"prompt"', "line 3: column 10: not valid JSON"),
        ("a.json", '["a"]', "scene 'a_0': must be a mapping"),
        ("a.json", '{"prompt": "a", "size": [true, 1]}', r"size\[0\]: must be a number"),
        ("a.csv", "prompt\na", "must end in one of"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=rf"^[^\n]*{name}: .*{message}[^\n]*$"):
        load(tmp_path, text, name)


@pytest.mark.parametrize("name", ["../x", "/x", "a\\b", "..", "", "a\nb", "x.Controls", "é" * 101])
def test_an_id_must_be_safe_as_a_file_name(tmp_path, name):
    with pytest.raises(InputError, match=r"^[^\n]*: id: [^\n]*$"):
        load(tmp_path, json.dumps({"id": name, "prompt": "p"}), "a.json")


def test_a_scene_built_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = Scene(prompt="p", video="a.mp4", subjects=[{"boxes": {0: [1, 2, 3, 4], 2: None}, "tracks": "t.npy"}])
    assert (scene.video, scene.where) == (tmp_path / "a.mp4", "scene 'scene'")
    assert Scene.model_validate_json(scene.model_dump_json()) == scene
    with pytest.raises(ValidationError, match="unknown field 'vidoe'"):
        Scene(prompt="p", vidoe="a.mp4")


def test_paths_written_on_windows_or_macos_name_the_same_files(tmp_path):
    (tmp_path / "caf\u00e9.mp4").touch()
    (tmp_path / "s.yaml").write_text("prompt: x\nvideo: .\\cafe\u0301.mp4", "utf-8")
    assert load_scenes(tmp_path / "s.yaml")[0].video.exists()
    (tmp_path / "s.yaml").write_text("prompt: x\nvideo: my clips\\公园.MP4", "utf-8")
    assert load_scenes(tmp_path / "s.yaml")[0].video == tmp_path / "my clips" / "公园.MP4"


def test_loading_needs_neither_torch_nor_pyav():
    code = "import sys, datamodules.scenes; print({'torch', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"


@pytest.mark.parametrize(("name", "count"), [("two_subjects.yaml", 1), ("controls.yaml", 4), ("first_frame.json", 1)])
def test_the_examples_are_valid(name, count):
    scenes = load_scenes(ROOT / "examples" / name)
    for scene in scenes:
        check_files(scene)
    assert len(scenes) == count
