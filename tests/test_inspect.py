"""What `inspect` writes and what it leaves alone, and the drawings that it shares with generation."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageColor

from components.clip import CAMERA
from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.drawing import beside_references, colour_of, draw_controls
from datamodules.scenes import Scene, load_scenes, prepare
from omnishuttle.inspection import inspect_scenes
from tests.footage import numbered_frames, save_video

FORMAT = ClipFormat(32, 32, 5, 8)


@pytest.fixture
def scenes(tmp_path):
    save_video(tmp_path / "a.mp4", numbered_frames(9, side=64))
    Image.new("RGBA", (6, 4), (9, 9, 9, 0)).save(tmp_path / "a.png")
    np.save(tmp_path / "masks.npy", np.arange(9 * 64).reshape(9, 8, 8) % 5 > 1)
    subject = {
        "references": ["a.png"],
        "alternate_references": [["a.png"]],
        "boxes": {0: [0, 8, 16, 24], 6: [12, 8, 28, 24], 7: None},
        "tracks": [{0: [1, 1], 7: [20, 30]}],
        "track_numbers": [1],
        "masks": "masks.npy",
    }
    camera = {"tracks": [{0: [60, 4]}], "track_numbers": [0]}
    records = [
        {"id": "park", "prompt": "p", "video": "a.mp4", "subjects": [subject], "camera": camera},
        {"id": "text", "prompt": "p"},
    ]
    (tmp_path / "scenes.json").write_text(json.dumps(records))
    return tmp_path / "scenes.json"


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_inspect_writes_the_prepared_scene(scenes, tmp_path):
    inspect_scenes(scenes, tmp_path / "out", FORMAT, Geometry())
    folder = tmp_path / "out" / "park"
    frames = [np.asarray(Image.open(folder / f"frames/{index:04d}.png")) for index in range(5)]
    assert [(frame.shape, frame.mean()) for frame in frames] == [((32, 32, 3), level) for level in (0, 8, 16, 24, 32)]
    for name in ("reference_0_0.png", "reference_0_1.png"):
        assert np.array_equal(Image.open(folder / name), np.full((4, 6, 3), 255))
    boxes = json.loads((folder / "scene.json").read_text())["subjects"][0]["boxes"]
    assert boxes == {"0": [0, 4, 8, 12], "1": [2, 4, 10, 12], "2": [4, 4, 12, 12], "3": [6, 4, 14, 12], "4": None}
    assert (tmp_path / "out/text/contact_sheet.png").is_file()

    original, again = (prepare(load_scenes(path)[0], FORMAT, Geometry()) for path in (scenes, folder / "scene.json"))
    np.testing.assert_array_equal(again.tracks, original.tracks)
    np.testing.assert_array_equal(again.subjects[0].masks, original.subjects[0].masks)
    assert again.track_owners.tolist() == [CAMERA, 0]


def test_inspect_replaces_only_its_own_files(scenes, tmp_path):
    out = tmp_path / "out"
    inspect_scenes(scenes, out, FORMAT, Geometry())
    inspect_scenes(scenes, out, replace(FORMAT, frames=1), Geometry())
    assert [path.name for path in (out / "park/frames").iterdir()] == ["0000.png"]
    (out / "text/notes.txt").write_text("mine")
    before = snapshot(out)
    with pytest.raises(InputError, match=r"notes\.txt"):
        inspect_scenes(scenes, out, FORMAT, Geometry())
    assert snapshot(out) == before


def test_a_bad_last_scene_stops_inspect_before_it_writes(scenes, tmp_path):
    scenes.write_text(json.dumps([*json.loads(scenes.read_text()), {"id": "bad", "prompt": "p", "video": "none.mp4"}]))
    with pytest.raises(InputError, match=r"scenes\.json: scene 'bad': video: .*none\.mp4: no such file"):
        inspect_scenes(scenes, tmp_path / "out", FORMAT, Geometry())
    assert not (tmp_path / "out").exists()


def test_controls_are_drawn_where_they_are(scenes):
    clip = prepare(load_scenes(scenes)[0], FORMAT, Geometry())
    drawn = draw_controls(clip.video, clip)
    assert drawn.shape == (5, 3, 256, 256)
    assert tuple(drawn[0, :, 64, 63].tolist()) == ImageColor.getrgb(colour_of(0))  # the box's right edge
    assert tuple(drawn[0, :, 16, 240].tolist()) == ImageColor.getrgb(colour_of(CAMERA))
    assert drawn[0, :, 64, 32].tolist() == [0, 0, 0]  # inside the box
    assert drawn[4, :, 90, 111].tolist() == [32, 32, 32]  # the box has gone


def test_the_reference_panel_has_one_size_for_all_clips(scenes):
    clip = prepare(load_scenes(scenes)[0], FORMAT, Geometry())
    bare = prepare(Scene(prompt="p"), FORMAT, Geometry())
    crowded = replace(clip, subjects=clip.subjects * 9, first_frame=clip.video[0])
    videos = [beside_references(clip.video, each) for each in (clip, bare, crowded)]
    assert {video.shape for video in videos} == {(5, 3, 256, 384)}
    assert torch.equal(videos[0][..., 128:], draw_controls(clip.video, clip))
    assert [video[0, :, 128, 64].min() == 255 for video in videos[:2]] == [True, False]
