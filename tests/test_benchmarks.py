"""The three benchmarks, built here from their formats' descriptions."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from footage import numbered_frames, save_video
from PIL import Image
from rich.console import Console
from test_generate import make_model

from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.scenes import check_files, load_scenes, prepare
from omnishuttle.catalogue import Catalogue
from omnishuttle.evaluation import evaluate
from omnishuttle.generation import generate_scenes
from omnishuttle.report import documents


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
            save_video(picture(tmp_path / crop).with_name("video.mp4"), numbered_frames(16))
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


def test_generate_and_evaluate_take_each_benchmark(msrvtt, monkeypatch):
    monkeypatch.chdir(msrvtt)
    monkeypatch.setattr(documents, "plot", lambda section: "")
    picture(Path("first_frame/clip_01.jpg"), (16, 16)), Path("track/multi").mkdir(parents=True)
    np.save("track/multi/clip_01_tracks.npy", np.full((1, 5, 2, 2), 8.0))
    np.save("track/multi/clip_01_visibility.npy", np.ones((1, 5, 2), bool))
    Path("multi_track.txt").write_text("clip_01.mp4,Still.")
    case = {"img_paths": ["first_frame/clip_01.jpg"], "prompt": "A man.", "class_label": ["Man"]}
    Path("Open-Domain_Eval.json").write_text(json.dumps({"singlehuman_3": case}))
    model, catalogue = make_model(msrvtt / "model"), Catalogue((f"file://{Path(__file__).parent / 'conf'}",))
    for file, metric, names in [
        ("Open-Domain_Eval.json", "r_dino", ["singlehuman_3"]),
        ("subject_mode_videos.txt", "r_dino", ["video7", "video9"]),
        ("multi_track.txt", "epe", ["clip_01"]),
    ]:
        videos, scores = Path(names[0]), Path("scores", names[0])
        settings = [f"scenes={file}", f"model={model}", f"out={videos}", "devices=[cpu]"]
        generate_scenes(catalogue.compose("generate", settings)[0], catalogue)
        assert sorted(video.name for video in videos.glob("*[0-9].mp4")) == [f"{name}.mp4" for name in names]
        settings = [f"scenes={file}", f"videos={videos}", f"out={scores}", "perception=blocks", f"metrics=[{metric}]"]
        assert evaluate(catalogue.compose("evaluate", settings)[0], catalogue, Console(file=io.StringIO()))
        assert np.isfinite(json.loads((scores / "metrics.json").read_text())[metric])
