"""The two releases' own case formats."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from components.clip import CAMERA
from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.scenes import check_files, load_scenes, prepare

CASE = Path(__file__).parent / "parity" / "dreamvideo_omni" / "case"
BOXES = {"10": [8, 0, 24, 16], "2": [0, 0, 16.9, 16]}


def write_case(folder, points=None, boxes=(BOXES,), paths=None, **fields):
    folder.mkdir(exist_ok=True)
    paths = dict(paths or {})
    if points is not None:
        np.save(folder / "tracks.npy", np.array(points, np.float32)[None, None])
        paths["tracks"] = {"tracks": "tracks.npy"}
    frames = [{"bboxes": [{"obj_id": name, "bbox": box} for name, box in frame.items()]} for frame in boxes]
    record = {"caption": "c", "width": 48, "height": 32, "paths": paths, "frames_info": frames, **fields}
    (folder / "metadata.json").write_text(json.dumps(record))
    return folder


def clip_of(folder, format=None):
    (scene,) = load_scenes(folder)
    check_files(scene)
    return prepare(scene, format or ClipFormat(32, 48, 5, 15), Geometry())


def write_masks(folder, *frames):
    (folder / "masks").mkdir()
    for index, regions in enumerate(frames):
        image = Image.new("RGB", (48, 32))
        for colour, box in regions.items():
            image.paste(colour, box)
        image.save(folder / "masks" / f"{index}.png")


@pytest.mark.parametrize("path", [CASE, CASE / "metadata.json", CASE.parent])
def test_the_parity_case_survives_exactly(path):
    clip, record = clip_of(path, ClipFormat(64, 96, 9, 15)), json.loads((CASE / "metadata.json").read_text())
    assert (clip.id, clip.prompt, clip.track_owners.tolist()) == ("case", record["caption"], [0, 1, 0, CAMERA])
    for index, subject in enumerate(clip.subjects):
        assert subject.boxes.tolist() == [frame["bboxes"][index]["bbox"] for frame in record["frames_info"]]
    points, visible = np.load(CASE / "tracks/pred_tracks.npy")[0], np.load(CASE / "tracks/visibility.npy")[0]
    points[~visible | (points >= (96, 64)).any(axis=-1)] = np.nan
    np.testing.assert_array_equal(clip.tracks.transpose(0, 1), points)


def test_subjects_are_in_numeric_order_and_absent_without_a_box(tmp_path):
    clip = clip_of(write_case(tmp_path, boxes=[BOXES, {"2": [3, 3, 3, 9]}, BOXES]))
    assert [subject.name for subject in clip.subjects] == ["subject 2", "subject 10"]
    assert [(~subject.boxes.isnan().any(1)).tolist() for subject in clip.subjects] == [[1, 0, 1, 0, 0]] * 2


def test_the_last_box_over_the_rounded_first_point_owns_a_track(tmp_path):
    clip = clip_of(write_case(tmp_path, [(40, 4), (12, 4), (7.4, 4), (7.6, 4), (23.6, 4), (-3, 4), (-9, 4)]))
    assert clip.track_owners.tolist() == [CAMERA, 1, 0, 1, CAMERA, 0, 0]
    np.testing.assert_array_equal(clip.tracks[:, 4, 0], np.float32([40, 12, 7.4, 7.6, 23.6, 0, np.nan]))


def test_listed_owners_overrule_boxes(tmp_path):
    clip = clip_of(write_case(tmp_path, [(40, 4), (12, 4), (2, 4)], obj_track_idx=[1, 0]))
    assert clip.track_owners.tolist() == [1, 0, CAMERA]


@pytest.mark.parametrize("colours", [("red", "lime"), ("lime", "red")])
def test_masks_overrule_boxes(tmp_path, colours):
    write_case(tmp_path, [(10, 4), (20, 4), (20, 12)], paths={"masks": "masks"})
    write_masks(tmp_path, dict(zip(colours, [(0, 0, 12, 8), (16, 0, 24, 8)], strict=True)))
    clip = clip_of(tmp_path)
    assert clip.track_owners.tolist() == [0, 1, CAMERA]
    assert [subject.masks[0].sum() for subject in clip.subjects] == [96, 64]


def test_a_subject_that_enters_later_gets_its_mask(tmp_path):
    write_case(tmp_path, boxes=[{"10": BOXES["10"]}, BOXES], paths={"masks": "masks"})
    write_masks(tmp_path, {"blue": (16, 0, 24, 8)}, {"blue": (16, 0, 24, 8), "red": (0, 0, 4, 4)})
    assert [subject.masks[:2].sum((1, 2)).tolist() for subject in clip_of(tmp_path).subjects] == [[0, 16], [64, 64]]


def test_references_need_no_ids_when_alone_and_the_earliest_leads(tmp_path):
    named = [{"obj_id": 0, "path": "late.png", "frame_idx": 9}, {"obj_id": "0", "path": "early.png", "frame_idx": 2}]
    write_case(tmp_path / "10", boxes=[], paths={"ref_imgs": named})
    write_case(tmp_path / "9", boxes=[], paths={"ref_imgs": [{"path": "b.png"}, {"path": "a.png"}]})
    scenes = load_scenes(tmp_path)
    assert [scene.id for scene in scenes] == ["9", "10"]
    names = [[[path.name for path in subject.references] for subject in scene.subjects] for scene in scenes]
    assert names == [[["b.png"], ["a.png"]], [["early.png"]]]


def test_unlisted_references_are_found_by_name(tmp_path):
    (tmp_path / "reference_images").mkdir()
    names = ["ref_2_dog_frame_3.png", "ref_10_red_ball_frame_0.png", "ref_2_dog_frame_12.png"]
    for name in names:
        (tmp_path / "reference_images" / name).touch()
    (scene,) = load_scenes(write_case(tmp_path, mode="multiple_object"))
    assert [subject.references[0].name for subject in scene.subjects] == names[:2]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"points": [(1, 1)], "obj_track_idx": [0]}, "obj_track_idx: needs one track for each of 2"),
        ({"points": [(1, 1)], "obj_track_idx": [0, 1]}, "obj_track_idx: must name different tracks below 1"),
        ({"points": [(1, 1, 1)]}, "paths.tracks.tracks: .* has shape"),
        ({"boxes": [{"0": [5, 0, 1, 1]}]}, r"frames_info\[0\].bboxes\[0\].bbox: .* inverted"),
        ({"paths": {"ref_imgs": [{"path": "a.png"}]}}, r"paths.ref_imgs\[0\].obj_id: is required"),
        ({"paths": {"masks": "nowhere"}}, "paths.masks: .*nowhere"),
    ],
)
def test_a_bad_dreamvideo_case_is_named(tmp_path, fields, message):
    with pytest.raises(InputError, match=f"metadata.json: scene 'dog': {message}"):
        load_scenes(write_case(tmp_path / "dog", **fields))


def load_domainshuttle(folder, *records):
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, records)))
    return load_scenes(folder / "cases.jsonl")


def test_domainshuttle_records(tmp_path):
    codes = ["Human", "Man", "Woman", "Object", "Fantasy Domain", "Background", "others", 2, 3]
    first, second, third = load_domainshuttle(
        tmp_path,
        {"prompts": "a", "seg_root": "in", "seg_meta": [{"seg_file": ["x.png"] * 9}], "domain_code": codes},
        {"prompt": "b", "seg_meta": [{"seg_root": "in", "seg_file": ["y.png"]}], "domain_code": [0]},
        {"cap": "c", "seg_meta": [{"seg_file": ["z.png"]}]},
    )
    domains = ["human"] * 3 + ["object", "fantasy", "background", "other", "fantasy", "background"]
    assert [subject.domain for subject in first.subjects] == domains
    assert [(s.id, s.prompt, s.subjects[0].references, s.subjects[0].domain) for s in (first, second, third)] == [
        ("cases_0", "a", [tmp_path / "in/x.png"], "human"),
        ("cases_1", "b", [tmp_path / "in/y.png"], "human"),
        ("cases_2", "c", [tmp_path / "z.png"], "other"),
    ]


def test_domainshuttle_paths_may_start_at_the_repository_root(tmp_path):
    folder = tmp_path / "test_case"
    folder.mkdir()
    (folder / "x.png").touch()
    record = {"prompts": "a", "seg_root": "./test_case", "seg_meta": [{"seg_file": ["x.png"]}]}
    assert load_domainshuttle(folder, record)[0].subjects[0].references == [folder / "x.png"]


@pytest.mark.parametrize(("codes", "message"), [(["Alien"], "unknown domain 'Alien'"), ([0, 1], "one code for each")])
def test_a_bad_domain_code_is_named(tmp_path, codes, message):
    with pytest.raises(InputError, match=f"cases.jsonl: scene 'cases_0': domain_code.*{message}"):
        load_domainshuttle(tmp_path, {"prompts": "a", "seg_meta": [{"seg_file": ["x.png"]}], "domain_code": codes})
