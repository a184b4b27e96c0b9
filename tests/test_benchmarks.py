"""The three benchmarks, built here from their formats' descriptions."""

import json

import numpy as np
import pytest
from footage import numbered_frames, save_video
from PIL import Image

from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.scenes import check_files, load_scenes, prepare


def picture(path, size=(8, 8)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path)
    return path


def test_opens2v_eval(tmp_path):
    names = ["Images/humanobj/human/man/1.jpg", "Images/humanobj/thing/animal/dog/4.jpg"]
    man, dog = (picture(tmp_path / name) for name in names)
    case = {
        "img_paths": names,
        "prompt": "A man walks a dog.",
        "synthesis_flag": "wrong",
        "class_label": ["Man", "Dog"],
    }
    file = tmp_path / "Open-Domain_Eval.json"
    file.write_text(json.dumps({"humanobj_1": case, "humanobj_12": case}))
    first, second = load_scenes(file)
    assert (first.id, second.id, first.prompt, first.tags) == (
        "humanobj_1",
        "humanobj_12",
        case["prompt"],
        ["humanobj", "in_domain"],
    )
    assert [(s.name, s.domain, s.references) for s in first.subjects] == [("Man", "human", [man]), ("Dog", None, [dog])]

    for cases, message in [
        ({"a_1": {**case, "class_label": ["Man"]}}, "case 'a_1': class_label: needs one label for each of 2"),
        ({"../a_1": case}, "cannot name a file"),
    ]:
        file.write_text(json.dumps(cases))
        with pytest.raises(InputError, match=message):
            load_scenes(file)


@pytest.fixture
def msrvtt(tmp_path):
    for mode, kind, infix in (("subject", "subject_image", ""), ("face", "face_crop", ".face")):
        crops = []
        for clip, tag in (("video7", "old man"), ("video9", "girl's doll")):
            crop = f"msrvtt_personalization_data/{clip}/{tag.replace(' ', '_')}{infix}.frame2.png"
            save_video(picture(tmp_path / crop).with_name("video.mp4"), numbered_frames(2))
            crops.append(str({tag: [crop]}))
        (tmp_path / f"{mode}_mode_videos.txt").write_bytes(b"\xef\xbb\xbfvideo7\r\nvideo9\r\n")
        (tmp_path / f"{mode}_mode_prompts.txt").write_text("A man rides.\nA doll sits.")
        (tmp_path / f"{mode}_mode_word_tag_single_{kind}.txt").write_text("\n".join(crops))
    return tmp_path


@pytest.mark.parametrize(
    ("mode", "crop", "domain"), [("subject", "old_man.frame2.png", None), ("face", "old_man.face.frame2.png", "human")]
)
def test_msrvtt_personalization(msrvtt, mode, crop, domain):
    man, doll = load_scenes(msrvtt / f"{mode}_mode_videos.txt")
    check_files(man)
    assert [(s.id, s.prompt, s.subjects[0].name) for s in (man, doll)] == [
        ("video7", "A man rides.", "old man"),
        ("video9", "A doll sits.", "girl's doll"),
    ]
    folder = msrvtt / "msrvtt_personalization_data/video7"
    assert (man.video, man.subjects[0].references) == (folder / "video.mp4", [folder / crop])
    assert man.subjects[0].domain == domain


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("prompts", "A man\nrides.\nA doll sits.", "has 3 lines, but face_mode_videos.txt has 2"),
        ("videos", "video9\nvideo7", "is for clip 'video7'"),
        ("word_tag_single_face_crop", "dict(man=['data/video7/a.png'])\n{}", "line 1: must be one tag with one image"),
    ],
)
def test_msrvtt_lists_that_disagree_are_refused_and_never_run(msrvtt, name, text, message):
    (msrvtt / f"face_mode_{name}.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load_scenes(msrvtt / "face_mode_videos.txt")


@pytest.mark.parametrize(("kind", "batched"), [("single", True), ("multi", False)])
def test_movebench_tracks_follow_the_first_frame_to_another_size(tmp_path, kind, batched):
    first_frame = picture(tmp_path / "first_frame/clip.01.jpg", (64, 32))
    points = np.array([[[10, 4], [40, 20]], [[12, 6], [0, 0]], [[14, 8], [44, 22]]], np.float32)
    visible = np.array([[True, True], [True, False], [True, True]])
    (tmp_path / "track" / kind).mkdir(parents=True)
    for name, array in (("tracks", points), ("visibility", visible)):
        np.save(tmp_path / "track" / kind / f"clip.01_{name}.npy", array[None] if batched else array)
    file = tmp_path / f"{kind}_track.txt"
    file.write_text("# a note\n\nclip.01.mp4,一只狗跑, then sits.\n", encoding="utf-8")
    (scene,) = load_scenes(file)
    assert (scene.id, scene.prompt, scene.first_frame) == ("clip.01", "一只狗跑, then sits.", first_frame)
    clip = prepare(scene, ClipFormat(16, 32, 3, 16), Geometry(1, 1, 1))
    np.testing.assert_array_equal(clip.tracks, [[[5, 2], [6, 3], [7, 4]], [[20, 10], [np.nan] * 2, [22, 11]]])

    file.write_text("clip.01.mp4;A dog runs.")
    with pytest.raises(InputError, match="line 1: must be a video's name, a comma and the prompt"):
        load_scenes(file)
