"""Each data set is built here from its format's description, and what it should give is worked out by hand."""

import json

import numpy as np
import pytest
from footage import boxed_frames, noise, numbered_frames, save_video
from importing import ANY_SIZE, film, parquet, pixels, png, put
from PIL import Image

from components.errors import InputError
from components.geometry import ClipFormat
from datamodules.scenes import check_files, prepare

# Columns run first, from a run of zeros. On a picture 6 wide and 4 high:
LEFT, CORNER, RIGHT = "08`0", "01g0", "`08"  # columns 0 and 1; the first pixel; columns 4 and 5


def opens2v_record(path, objects, frame=3):
    return {
        "metadata": {"path": path, "cut": [0, 12], "face_cut": [3, 8], "crop": [2, 8, 1, 5], "face_cap_qwen": "Dogs."},
        "word_tags": {"background": ["park"], "subject": ["Dog"], "object": ["collar", "ball"], "pre_define": []},
        "annotation": {
            "ann_frame_data": {"ann_frame_idx": frame},
            "mask_map": {str(n): {"class_name": name} for n, (name, _) in enumerate(objects, 1)},
            "mask_annotation": {
                str(frame): {str(n): {"size": [4, 6], "counts": runs} for n, (_, runs) in enumerate(objects, 1)}
            },
        },
    }


@pytest.mark.parametrize("merged", [True, False])
def test_opens2v_gives_the_cropped_span_and_references_from_paired_clips(root, imported, merged):
    frames = noise(24, 8, 10, 3)
    film(root / "Videos/total_part1/x/a.mp4", frames[:12]), film(root / "Videos/total_part2/b.mp4", frames[12:])
    one, two = "abc_part1_step1-0-12", "abc_part3_step1-0-12"
    objects = [("park", "0h0"), ("ball", RIGHT), ("dog", LEFT), ("collar", CORNER)]
    put(root / "Jsons/all/total_part1.json", {one: opens2v_record("x/a.mp4", objects)})
    put(root / "Jsons/all/total_part2.json", {two: opens2v_record("b.mp4", [("dog", "5220;")], frame=7)})
    links = [
        {"cur_id": f"total_part9/{two}", "aft_id": f"total_part1/{one}", "cur_class_id": "1", "aft_class_id": "3"},
        {"cur_id": f"total_part1/{one}", "aft_id": f"total_part2/{two}", "cur_class_id": "3", "aft_class_id": "1"},
    ]
    put(root / "Jsons/cross_frames_pairs.json", {"abc": links}) if merged else None
    put(root / "Jsons/cross_frames_pairs/abc.json", links) if not merged else None

    first, second = imported(root)
    assert (first.id, first.prompt, first.source, second.source) == (one, "Dogs.", "abc", "abc")
    assert [subject.name for subject in first.subjects] == ["dog", "ball"]
    own, other, ball = frames[3, 1:5, 2:4], frames[12 + 7, 2:4, 3:5], frames[3, 1:5, 6:8]
    for subject, expected in [(first.subjects[0], [other, own]), (first.subjects[1], [ball])]:
        assert [pixels(f)[..., :3].tolist() for (f,) in subject.reference_sets.values()] == [
            image.tolist() for image in expected
        ]
    assert pixels(second.subjects[0].references[0])[..., :3].tolist() == own.tolist()
    clip = prepare(first, ClipFormat(4, 6, 9, 16), ANY_SIZE)
    assert clip.video.permute(0, 2, 3, 1).tolist() == frames[3:8, 1:5, 2:8].tolist()


@pytest.mark.parametrize(
    ("runs", "crop", "message"),
    [
        ("52203", [2, 8, 1, 5], "run lengths"),
        ("5220o0", [2, 8, 1, 5], "run lengths"),
        (LEFT, [0, 10, 0, 8], "a mask is 6x4, but the crop is 10x8"),
        (LEFT, [2, 1, 8, 5], r"is not \[x0, x1, y0, y1\]"),
    ],
)
def test_opens2v_masks_that_do_not_fit_are_refused(root, imported, runs, crop, message):
    film(root / "a.mp4", noise(12, 8, 10, 3))
    record = opens2v_record("a.mp4", [("dog", runs)])
    record["metadata"]["crop"] = crop
    with pytest.raises(InputError, match=message):
        imported(put(root / "part.json", {"a": record}))


def test_a_changed_caption_file_is_indexed_again(root, imported):
    put(root / "videos/source/ab.mp4")
    put(root / "training_metadata/global.json", [{"source_path": "source/ab.mp4", "edited_path": "x.mp4"}])
    for caption in ("A dog.", "A big cat."):
        put(root / "source_video_captions/source_video_captions_sorted.json", [{"path": "ab.mp4", "caption": caption}])
        assert [scene.prompt for scene in imported(root, kind="ditto_originals")] == [caption]


def test_ditto_gives_each_video_once_and_one_source_of_references(root, imported):
    original, *edits = (put(root / "videos" / name) for name in ("source/ab.mp4", "local/ab_1.mp4", "style/ab_2.mp4"))
    rows = [
        {
            "source_path": "source/ab.mp4",
            "instruction": "Make it blue.",
            "edited_path": f"{edit.parent.name}/{edit.name}",
        }
        for edit in edits
    ]
    put(root / "training_metadata/global+local.json", rows), put(root / "training_metadata/local.json", rows[:1])
    captions = [{"path": "source/cd.mp4", "caption": "No."}, {"path": "source/ab.mp4", "caption": "A dog."}]
    put(root / "source_video_captions/source_video_captions_sorted.json", captions)
    scenes = imported(root)
    assert [(s.video, s.prompt) for s in scenes] == [(original, "A dog."), (edits[0], ""), (edits[1], "")]
    assert {(scene.reference_video, scene.source) for scene in scenes} == {(original, "ab")}
    assert [scene.video for scene in imported(root, kind="ditto_originals")] == [original]
    assert [scene.video for scene in imported(root, kind="ditto_edited")] == edits


@pytest.mark.parametrize("column", ["video_id", "vid"])
def test_phantom_boxes_are_measured_on_a_long_side_of_768(root, imported, column):
    film(root / "videos/u1_2.0_8.5.mp4", numbered_frames(2))
    large = boxed_frames([(0, 0, 2, 2)] * 2 + [(200, 8, 400, 24)] + [(0, 0, 2, 2)], 1536, 32)
    film(root / "videos/u1_40.0_46.0.mp4", large), film(root / "videos/u1_50.0_56.0.mp4", numbered_frames(4))
    references = [
        [{"vid": "gone_1.0_2.0", "frame_idx": "0.5", "bbox_loc": [[0, 0, 9, 9]]}],
        [
            {"vid": "u1_40.0_46.0", "frame_idx": "0.5", "bbox_loc": [[700, 0, 832, 9]], "scores": None},
            {"vid": "u1_40.0_46.0", "frame_idx": "0.6", "bbox_loc": [[100, 4, 200, 12]], "bbox_cls": None},
            {"vid": "u1_50.0_56.0", "frame_idx": 1, "bbox_loc": [[1, 2, 11, 7]]},
        ],
    ]
    pairs = json.dumps({"a dog": {"obj_from_tgt_video": [], "refer_result": references}})
    row = {column: "u1_2.0_8.5", "video_caption": "A dog runs.", "cross_pair": pairs}
    parquet(root / "koala36M_multi_ref_merged_filtered.parquet", [row])
    parquet(root / "koala36M_multi_ref_meta_info_merged.parquet", [{"vid": "u1_2.0_8.5", "youtube_url": "x"}])
    (scene,) = imported(root)
    assert (scene.id, scene.prompt, scene.source, scene.subjects[0].name) == (row[column], "A dog runs.", "u1", "a dog")
    white, grey = (pixels(file) for (file,) in scene.subjects[0].reference_sets.values())
    assert (white.shape, white.min()) == ((16, 200, 3), 255)
    assert (grey.shape, np.unique(grey).tolist()) == ((5, 10, 3), [12])


def test_uno_keeps_the_pairs_that_its_card_advises(root, imported):
    def pair(name, score):
        one, two = (put(root / f"images/split1/{name}_{n}.png").relative_to(root / "images") for n in (1, 2))
        caption = {"img_path1": "On a desk.", "img_path2": "In snow.", "subject": ["red mug"]}
        return {
            "img_path1": str(one),
            "img_path2": str(two),
            "caption": caption,
            "vlm_filter_cot": {"score_final": score},
        }

    rows = [pair("low", "3.4"), pair("mug", 3.5), pair("glitch", 131184.67), pair("top", 4)]
    put(root / "labels/split1.json", rows), put(root / "uno_1m_total_labels.json", rows)
    for source in (root, root / "labels/split1.json"):
        mug, top = imported(source)
        assert (mug.video.name, top.video.name, mug.prompt) == ("mug_2.png", "top_2.png", "In snow.")
        assert (mug.subjects[0].name, mug.subjects[0].references) == ("red mug", [root / "images/split1/mug_1.png"])

    row = {
        "image_paths": ["split1/low_1.png", "split1/mug_1.png"],
        "prompt": "Two.",
        "image_tgt_path": "split1/top_2.png",
    }
    (scene,) = imported(put(root / "images/train.json", [row]))
    assert [scene.video.name, *(s.references[0].name for s in scene.subjects)] == [
        "top_2.png",
        "low_1.png",
        "mug_1.png",
    ]


def test_echo_and_nano_paths_lose_their_archives_folder(root, imported):
    a, b, c = (put(root / "echo/Multi" / f"{name}.png") for name in "abc")
    inputs = ["/Echo-4o-Image/Multi/a.png", "/Echo-4o-image/Multi/b.png"]
    put(
        root / "echo/Multi/m.jsonl",
        [{"instruction": "Go.", "input_images": inputs, "output_image": "/Echo-4o-Image/Multi/c.png"}],
    )
    put(
        root / "echo/Fantasy/f.jsonl",
        [{"task_type": "t2i", "instruction": "x", "input_images": [], "output_image": "y"}],
    )
    (scene,) = imported(root / "echo")
    assert (scene.video, [s.references for s in scene.subjects], scene.ordered) == (c, [[a], [b]], True)

    person, waving = "Nano-150k/Image/orignal/p1.jpg", "Nano-150k/Image/output/Wave/p1.jpg"
    put(root / "nano" / person), put(root / "nano" / waving)
    put(
        root / "nano/Nano-150k/json/a.jsonl",
        [{"instruction": "Wave.", "input_images": [person], "output_image": waving}],
    )
    for source in (root / "nano", root / "nano/Nano-150k"):
        (scene,) = imported(source, kind="nano_consistent")
        assert (scene.video, scene.subjects[0].references) == (root / "nano" / waving, [root / "nano" / person])


def test_images_inside_parquet_are_written_out_unchanged(root, sorted_out):
    red, green, blue = png("red"), png("green", "JPEG"), png("blue")
    row = {"cond_prompt_0": "a mug", "cond_prompt_1": "a lamp", "prompt": "Both."}
    row |= {
        name: {"bytes": b, "path": "../x"}
        for name, b in (("cond_img_0", red), ("cond_img_1", green), ("tgt_img", blue))
    }
    parquet(root / "musar/data/train-00000.parquet", [row, {**row, "tgt_img": {"bytes": b"no", "path": ""}}])
    parquet(root / "echo/0.parquet", [{"image_list": [red, green, blue], "instruction_list": ["Both."]}])
    (musar,), (error,) = sorted_out(root / "musar")
    (echo,), () = sorted_out(root / "echo")
    for scene in (musar, echo):
        files = [*(subject.references[0] for subject in scene.subjects), scene.video]
        assert ([file.read_bytes() for file in files], scene.prompt) == ([red, green, blue], "Both.")
    assert [subject.name for subject in musar.subjects] == ["a mug", "a lamp"]
    assert "row 2: tgt_img: cannot be read as an image" in error


def make_davis(root, name, masks):
    """A white box moves 2 pixels a frame on a picture with an odd width. Object 2 leaves after the first frame."""
    for index, frame in enumerate(boxed_frames([(4 + 2 * n, 8, 20 + 2 * n, 24) for n in range(6)], 63, 32)):
        Image.fromarray(frame).save(put(root / f"JPEGImages/480p/{name}/{index:05d}.jpg"), quality=100)
        numbers = (frame[..., 0] > 0).astype(np.uint8)
        numbers[:2], numbers[28:, 50:60] = 255, 2 * (index == 0)
        mask = Image.fromarray(numbers)
        mask.putpalette([0, 0, 0] + [9, 9, 9] * 255)  # only the numbers tell the objects apart
        if index < masks:
            mask.save(put(root / f"Annotations/480p/{name}/{index:05d}.png"))


def test_davis_masks_and_boxes_stay_on_their_subject_at_another_rate(root, imported):
    make_davis(root, "puppy", 6), make_davis(root, "kite", 1)
    put(root / "ImageSets/2017/train.txt", "puppy\r\n"), put(root / "ImageSets/2017/val.txt", "kite\n")
    puppy, kite = imported(root)
    check_files(puppy)
    clip = prepare(puppy, ClipFormat(32, 64, 3, 12), ANY_SIZE)
    first, second = clip.subjects
    expected = [[(4 + 4 * n) * 64 / 63, 8, (20 + 4 * n) * 64 / 63, 24] for n in range(3)]
    np.testing.assert_allclose(first.boxes, expected, atol=1e-4)
    assert ((clip.video[:, 0] > 127) != first.masks).sum() <= 3 * 16  # at most one column a frame
    assert second.boxes.isnan().any(1).tolist() == [False, True, True]

    assert [pixels(subject.references[0]).shape for subject in kite.subjects] == [(16, 16, 4), (4, 10, 4)]
    assert (puppy.tags, kite.tags, kite.subjects[0].boxes) == (["train"], ["val"], None)
    assert [scene.id for scene in imported(root / "ImageSets/2017/val.txt")] == ["kite"]


def test_a_phones_rotation_is_applied_before_a_reference_is_cut(root, imported):
    upright = noise(12, 8, 10, 3)
    stored = np.rot90(upright, -1, (1, 2))
    save_video(root / "a.mp4", stored, setup=lambda stream: stream.set_display_rotation(90))
    (scene,) = imported(put(root / "part.json", {"a": opens2v_record("a.mp4", [("dog", LEFT)])}))
    assert pixels(scene.subjects[0].references[0])[..., :3].tolist() == upright[3, 1:5, 2:4].tolist()


def test_a_key_cannot_write_outside_the_output_folder(root, tmp_path, imported):
    film(root / "a.mp4", noise(12, 8, 10, 3))
    keys = ["../../../escaped", str(tmp_path / "absolute"), "..", "..\\..\\up"]
    put(root / "part.json", dict.fromkeys(keys, opens2v_record("a.mp4", [("dog", LEFT)])))
    before = {*tmp_path.rglob("*")}
    assert len({scene.subjects[0].references[0] for scene in imported(root / "part.json")}) == 4
    assert all(path.resolve().is_relative_to(tmp_path / "out") for path in {*tmp_path.rglob("*")} - before)
