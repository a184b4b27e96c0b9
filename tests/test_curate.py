"""`curate`, on footage whose truth is known."""

import csv
import json
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import painted
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from painted import SIDE, film, leftwards, rightwards, shot
from PIL import Image
from small import console

from components.clip import CAMERA
from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.curation.cutting import Cutter
from datamodules.media.video import Video
from datamodules.scenes import check_files, load_scenes, prepare
from datamodules.scenes.timing import Window
from omnishuttle.catalogue import Catalogue
from omnishuttle.curation import curate

CATALOGUE = Catalogue((str(Path(__file__).parent / "cluster" / "conf"),))
SMALL = ["perception=painted", "frames=5", "steps.references.least_side=16", "benchmark.share=0", "previews=0"]
BASE = CATALOGUE.compose("curate", ["source=.", "run.accelerator=cpu", *SMALL])[0]
CAPTION = "=1+1 <script>alert(1)</script> 赤い四角"


def run(source, out, **changes):
    painted.CALLS.clear()
    shown = console()
    succeeded = curate({**BASE, "source": source, "out": out, **changes}, CATALOGUE, shown)
    assert succeeded == bool((out / "scenes.jsonl").read_text())
    return {scene.id: scene for scene in load_scenes(out / "scenes.jsonl")} if succeeded else {}


def changed(step, **values):
    return {**BASE["steps"], step: {**BASE["steps"][step], **values}}


def drops(out):
    with (out / "dropped.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def prepared(scene, fps=16):
    check_files(scene)
    return prepare(scene, ClipFormat(painted.HEIGHT, painted.WIDTH, 5, fps), Geometry(4, 1, 1))


def true_boxes(corner, frames):
    return [[*corner(n), corner(n)[0] + SIDE, corner(n)[1] + SIDE] for n in frames]


def one_clip(folder, name="clip.mkv", colour="red", light=70):
    return film(folder / name, shot(13, {colour: rightwards}, light=light))


@pytest.fixture(scope="module")
def curated(tmp_path_factory):
    raw, out = tmp_path_factory.mktemp("raw"), tmp_path_factory.mktemp("out")
    film(raw / "pair.mkv", shot(13, {"red": rightwards, "blue": leftwards}, pan=1))
    film(raw / "parked.mkv", shot(13, {"red": rightwards, "green": lambda n: (50, 60)}))
    film(raw / "edited.mkv", np.concatenate([shot(13, {"red": rightwards}), shot(13, {"blue": leftwards}, light=130)]))
    one_clip(raw, "私の clip.MKV")
    (raw / "私の clip.txt").write_text(f"{CAPTION}\r\n", "utf-8-sig")
    film(raw / "=still.mkv", shot(13, {"red": lambda n: (20, 20)}))
    film(raw / "dark.mkv", shot(13, {"red": rightwards}, light=0))
    film(raw / "scenery.mkv", shot(13, {}, pan=2))
    film(raw / "panned.mkv", shot(13, {"red": lambda n: (60 - 2 * n, 30)}, pan=2))
    film(raw / "teleport.mkv", shot(13, {"red": lambda n: (10 + 3 * n, 12 + 20 * (n > 6))}))
    film(raw / "glimpse.mkv", shot(13, {"red": lambda n: rightwards(n) if 3 < n < 9 else None}))
    film(raw / "brief.mkv", shot(4, {"red": rightwards}))
    film(raw / "exact.mkv", shot(5, {"red": rightwards}))
    blurred = shot(13, {"red": rightwards})
    for n in (0, 2, 12):
        blurred[n, 12 : 12 + SIDE, rightwards(n)[0] : rightwards(n)[0] + SIDE] = (195, 55, 55)
    film(raw / "blurred.mkv", blurred)
    (raw / "broken.mp4").write_bytes(b"not a video")
    return run(raw, out, previews=2), out


def test_each_unfit_clip_is_dropped_at_its_step(curated):
    scenes, out = curated
    assert sorted(scenes) == ["edited@0", "edited@13", "pair", "parked", "私の clip"]
    assert {id: row["step"] for id, row in drops(out).items()} == {
        "'=still": "motion",
        "dark": "aesthetics",
        "scenery": "subjects",
        "panned": "movers",
        "teleport": "jumps",
        "glimpse": "references",
        "blurred": "references",
        "exact": "references",
        "brief": "length",
        "": "failed",
    }
    assert "broken.mp4" in drops(out)[""]["detail"] and "3 rejected" in drops(out)["blurred"]["detail"]
    summary = json.loads((out / "curation.json").read_text())
    assert (summary["clips"], sum(summary["dropped"]["references"].values())) == (15, 3)


def test_clips_end_at_shot_changes_and_only_moving_things_are_subjects(curated):
    scenes = curated[0]
    assert [scenes[id].span for id in ("edited@0", "edited@13")] == [(4, 9), (17, 22)]
    assert [subject.name for subject in scenes["edited@13"].subjects] == ["blue square"]
    assert [(subject.name, subject.domain) for subject in scenes["parked"].subjects] == [("red square", "object")]


def test_boxes_masks_and_tracks_follow_their_own_subject_and_the_rest_follow_the_camera(curated):
    clip = prepared(curated[0]["pair"])
    for number, (corner, channel) in enumerate([(rightwards, 0), (leftwards, 2)]):
        assert clip.subjects[number].boxes.tolist() == true_boxes(corner, range(4, 9))
        assert torch.equal(clip.subjects[number].masks, torch.stack([painted.coloured(f)[channel] for f in clip.video]))
    for owner, speed in [(0, 3), (1, -2), (CAMERA, -1)]:
        steps = clip.tracks[clip.track_owners == owner].diff(dim=1).flatten(0, 1)
        errors = (steps[steps.isfinite().all(1)] - torch.tensor([speed, 0])).norm(dim=1)
        assert len(errors) > 50 and errors.median() < 0.3


def test_references_are_cut_from_outside_the_clip(tmp_path):
    frames = shot(13, {"red": rightwards})
    for n, frame in enumerate(frames):
        frame[12, rightwards(n)[0], 1] = n
    frames[12, 12 : 12 + SIDE, rightwards(12)[0] + 8 : rightwards(12)[0] + SIDE] = 90
    film(tmp_path / "raw" / "clip.mkv", frames)
    sets = prepared(run(tmp_path / "raw", tmp_path / "out")["clip"]).subjects[0].reference_sets
    assert sorted(int(image[1, 0, 0]) for (image,) in sets) == [0, 2, 10]
    assert all(image.shape == (4, SIDE, SIDE) for (image,) in sets)


def test_a_users_caption_wins_and_the_rest_is_marked_as_model_labelled(curated):
    own, made = curated[0]["私の clip"], curated[0]["pair"]
    assert (own.prompt, made.prompt) == (CAPTION, "A red and a blue square slide.")
    assert set(made.model_labelled) == {"prompt", "names", "domains", "boxes", "masks", "tracks", "references"}
    assert set(own.model_labelled) == set(made.model_labelled) - {"prompt"}


def test_the_page_has_counts_reasons_and_previews(curated):
    out = curated[1]
    page = (out / "report.html").read_text("utf-8")
    assert "<tr><th>motion</th><td>1</td><td>12</td>" in page and "a box jumps: red square near frame" in page
    pictures = [part.split('"')[0] for part in page.split('<img src="')[1:]]
    assert len(pictures) == 10 and all(Image.open(out / name).width > 600 for name in pictures)


def test_a_caption_stays_text_on_the_page_and_the_output_folder_can_be_moved(tmp_path):
    one_clip(tmp_path / "raw")
    (tmp_path / "raw" / "clip.txt").write_text(CAPTION, "utf-8")
    run(tmp_path / "raw", tmp_path / "out", previews=1)
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;alert(1)&lt;/script&gt; 赤い四角" in page
    shutil.move(tmp_path / "out", tmp_path / "moved")
    assert prepared(run(tmp_path / "raw", tmp_path / "moved")["clip"]).subjects and not painted.CALLS


def test_a_faster_source_is_annotated_at_the_frames_that_training_shows(tmp_path):
    film(tmp_path / "raw" / "clip.mkv", shot(22, {"red": rightwards}), fps=30)
    scene = run(tmp_path / "raw", tmp_path / "out")["clip"]
    clip, shown = prepared(scene), [scene.span[0] + n for n in (0, 2, 4, 6, 7)]
    assert clip.subjects[0].boxes.tolist() == true_boxes(rightwards, shown)
    assert torch.equal(clip.subjects[0].masks, torch.stack([painted.coloured(frame)[0] for frame in clip.video]))
    offsets = clip.tracks[clip.track_owners == 0] - clip.subjects[0].boxes[:, :2]
    assert (offsets - offsets[:, :1]).abs().nanmedian() < 0.3


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    rate=st.sampled_from([8, 12.5, 16, Fraction(24000, 1001), 24, 25, 30, 32, 60]),
    count=st.integers(2, 300),
    jitter=st.sampled_from([0, 0.8]),
    frames=st.sampled_from([5, 9, 49]),
)
def test_every_cut_gives_training_a_whole_clip_with_references_outside_it(rate, count, jitter, frames):
    times = (np.arange(count) + jitter * np.random.default_rng(count).random(count)) / float(rate)
    cuts = list(Cutter(frames, 16, 2)(times, (0, count)))
    assert [cut.stretch[0] for cut in cuts] + [count] == [0] + [cut.stretch[1] for cut in cuts]
    assert all(cut.shown for cut in cuts) or count / rate < 1.2 * frames / min(16, rate) + 0.2
    for (first, end), shown, before, after in (cut for cut in cuts if cut.shown):
        order = [*before, *shown, *after]
        assert order == sorted(set(order)) and first <= order[0] and order[-1] < end and len(shown) <= frames + 1
        own = times[shown[0] : shown[-1] + 1] - times[shown[0]]
        window = Window.of_video(own, ClipFormat(8, 8, frames, 16), Geometry(), 0).shown + shown[0]
        assert len(window) == frames and set(window) <= set(shown)


def test_a_long_video_is_read_a_clip_at_a_time(tmp_path, monkeypatch):
    film(tmp_path / "raw" / "long.mkv", shot(200, {}))
    held, frames = [], Video.frames

    def counted(self, indices, target):
        held.append((len(indices), target))
        return frames(self, indices, target)

    monkeypatch.setattr(Video, "frames", counted)
    assert not run(tmp_path / "raw", tmp_path / "out") and len(drops(tmp_path / "out")) == 20
    assert held == [(200, (128, 72))] + [(9, (128, 96))] * 20  # the first is the stream that finds shots


def test_what_an_import_gives_is_kept_and_its_references_tell_two_of_a_kind_apart(tmp_path):
    frames = shot(13, {"red": rightwards, "blue": leftwards, "green": lambda n: (100, 5)})
    film(tmp_path / "clip.mkv", frames)
    Image.fromarray(frames[0, 60:84, 90:114]).save(tmp_path / "blue.png")
    Image.fromarray(frames[0, 12:36, 10:34]).save(tmp_path / "red.png")
    subjects = [
        {"name": "square", "references": ["blue.png"], "domain": "fantasy"},
        {"name": "square", "references": ["red.png"]},
        {"boxes": {0: [200, 10, 248, 58]}, "tracks": [{0: [210, 20], 10: [230, 20]}]},
    ]
    scene = {"id": "own", "prompt": "Mine.", "video": "clip.mkv", "span": [2, 13], "size": [256, 192], "tags": ["a"]}
    still = {"id": "still", "prompt": "", "video": "red.png", "subjects": [{"references": ["red.png"]}]}
    (tmp_path / "own.json").write_text(json.dumps([{**scene, "subjects": subjects}, still]))
    scenes = run(tmp_path / "own.json", tmp_path / "out", skip=["aesthetics"])
    scene, clip = scenes["own"], prepared(scenes["own"])
    assert (scene.span, scene.prompt, scene.tags) == ((5, 10), "Mine.", ["a"])
    assert [subject.references for subject in scene.subjects[:2]] == [[tmp_path / "blue.png"], [tmp_path / "red.png"]]
    assert [(s.name, s.domain) for s in scene.subjects[::2]] == [("square", "fantasy"), ("green square", "object")]
    corners = (leftwards, rightwards, lambda n: (100, 5))
    assert [s.boxes.tolist() for s in clip.subjects] == [true_boxes(corner, range(5, 10)) for corner in corners]
    assert torch.allclose(clip.tracks, torch.tensor([[[105.0 + n, 10] for n in range(3, 8)]]), atol=0.02)
    assert (scenes["still"].subjects[0].name, scenes["still"].prompt) == ("red square", "A red square slide.")


@pytest.mark.parametrize(("imported", "kept"), [(1, True), (2, False), (3, False)])
def test_subjects_that_came_with_references_count_towards_the_limit(tmp_path, imported, kept):
    one_clip(tmp_path)
    Image.new("RGB", (SIDE, SIDE), "blue").save(tmp_path / "blue.png")
    gaining = {"name": "red square", "boxes": dict(enumerate(true_boxes(rightwards, range(13))))}
    subjects = [gaining, *[{"domain": "background", "references": ["blue.png"]}] * imported]
    (tmp_path / "own.json").write_text(json.dumps({"prompt": "a", "video": "clip.mkv", "subjects": subjects}))
    assert bool(run(tmp_path / "own.json", tmp_path / "out", steps=changed("references", most_subjects=2))) == kept
    assert [row["reason"] for row in drops(tmp_path / "out").values()] == ["too many subjects"] * (not kept)


def test_an_edit_takes_its_references_from_its_original(tmp_path):
    one_clip(tmp_path, "original.mkv"), one_clip(tmp_path, "edit.mkv", "blue")
    both = [
        {"id": id, "prompt": "", "video": f"{id}.mkv", "reference_video": "original.mkv"} for id in ("original", "edit")
    ]
    (tmp_path / "own.json").write_text(json.dumps(both))
    scenes = run(tmp_path / "own.json", tmp_path / "out")
    assert scenes["original"].source == scenes["edit"].source, "or the split could part them"
    original, edit = (prepared(scene).subjects[0] for scene in scenes.values())
    assert edit.name == "blue square" and len(edit.reference_sets) == 4
    assert all(torch.equal(a, b) for (a,), (b,) in zip(original.reference_sets, edit.reference_sets, strict=True))


def test_embeddings_can_reject_a_reference_of_another_subject(tmp_path, monkeypatch):
    frames = shot(13, {"red": rightwards})
    frames[11:] = shot(13, {"blue": rightwards})[11:]
    film(tmp_path / "raw" / "clip.mkv", frames)

    def straying(self, video, boxes, frame=0):
        return torch.stack([painted.coloured(image).any(0) for image in video])[None]

    monkeypatch.setattr(painted.Segmenter, "follow", straying)
    judge = {"_target_": "datamodules.curation.judges.Likeness", "embedder": BASE["perception"]["dino"], "least": 0.5}
    scenes = run(tmp_path / "raw", tmp_path / "out", steps=changed("references", judge=judge), skip=["shots"])
    sets = prepared(scenes["clip"]).subjects[0].reference_sets
    assert len(sets) == 3 and all(painted.coloured(image)[0].all() for (image,) in sets)


def test_steps_can_be_skipped(tmp_path):
    one_clip(tmp_path / "raw")
    clip = prepared(run(tmp_path / "raw", tmp_path / "out", skip=["masks", "references", "shots", "captions"])["clip"])
    (subject,) = clip.subjects
    assert subject.boxes.tolist() == true_boxes(rightwards, range(4, 9)) and set(clip.track_owners.tolist()) == {CAMERA}
    assert (subject.masks, subject.reference_sets, clip.prompt) == (None, [], "")
    assert not prepared(run(tmp_path / "raw", tmp_path / "out", skip=["boxes", "references"])["clip"]).tracks.numel()
    bare = run(tmp_path / "raw", tmp_path / "out", skip=list(BASE["steps"]))["clip"]
    assert (bare.span, bare.subjects, bare.model_labelled) == ((4, 9), [], {})


def test_a_killed_run_continues_within_a_video_and_only_what_changed_is_redone(tmp_path, monkeypatch):
    raw, out = tmp_path / "raw", tmp_path / "out"
    one_clip(raw, "a.mkv")
    film(raw / "b.mkv", shot(22, {"blue": leftwards}))
    choose = painted.Narrator.choose

    def killed(self, *arguments):
        if len(painted.CALLS) == 5:
            raise KeyboardInterrupt
        return choose(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(painted.Narrator, "choose", killed)
        run(raw, out)
    assert list(run(raw, out)) == ["a", "b@0", "b@11"] and len(painted.CALLS) == 2
    run(raw, tmp_path / "unbroken")
    assert (out / "scenes.jsonl").read_bytes() == (tmp_path / "unbroken" / "scenes.jsonl").read_bytes()
    one_clip(raw, "a.mkv", "green")
    assert run(raw, out)["a"].subjects[0].name == "green square" and len(painted.CALLS) == 2
    (raw / "a.txt").write_text("Mine.")
    assert run(raw, out)["a"].prompt == "Mine." and len(painted.CALLS) == 1
    assert not run(raw, out, steps=changed("motion", least=1))


def test_a_failed_request_is_listed_and_tried_again(tmp_path, monkeypatch):
    raw, out = tmp_path / "raw", tmp_path / "out"
    film(raw / "a.mkv", np.concatenate([shot(13, {"red": rightwards}), shot(13, {"blue": leftwards}, light=130)]))
    with monkeypatch.context() as patch:
        patch.setattr(painted.Narrator, "check", lambda self: setattr(self, "allergy", "blue"))
        assert list(run(raw, out)) == ["a@0"] and drops(out)["a@13"]["detail"] == "the server is busy"
    assert list(run(raw, out)) == ["a@0", "a@13"] and len(painted.CALLS) == 2


def test_a_run_stops_when_most_clips_fail_or_a_model_cannot_load(tmp_path, monkeypatch):
    one_clip(tmp_path / "raw")
    for name in "ab":
        (tmp_path / "raw" / f"{name}.mp4").write_bytes(b"")
    with pytest.raises(InputError, match=r"most of the data is unusable \(2 of 3 tried\).*a\.mp4"):
        run(tmp_path / "raw", tmp_path / "out")
    assert not (tmp_path / "out" / "scenes.jsonl").exists()
    monkeypatch.setattr(painted.Segmenter, "load", lambda self: Path("absent.safetensors").read_bytes())
    with pytest.raises(InputError, match="Segmenter cannot load it"):
        run(tmp_path / "raw" / "clip.mkv", tmp_path / "other")
    assert not painted.CALLS


def test_the_benchmark_has_both_kinds_of_case_and_can_be_chosen_again_without_any_model(tmp_path):
    raw, out = tmp_path / "raw", tmp_path / "out"
    film(raw / "pair.mkv", shot(22, {"red": rightwards, "blue": leftwards}))
    one_clip(raw, "a.mkv"), one_clip(raw, "b.mkv", "blue")
    assert not run(raw, out, benchmark={"share": 0.999, "single": 1, "multi": 1, "seed": 0})
    assert sorted(len(scene.subjects) for scene in load_scenes(out / "benchmark.jsonl")) == [1, 2]
    assert [row["step"] for row in drops(out).values()] == ["benchmark"] * 2
    assert len(run(raw, out)) == 4 and not painted.CALLS and not (out / "benchmark.jsonl").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"skip": ["colour"]}, "skip: there is no step 'colour'"),
        ({"frames": 0}, "frames: must be greater"),
        ({"frames": 9000}, "pass the limit"),
        ({"steps": changed("motion", least="much")}, "steps.motion: least=much: must be a number"),
        ({"kind": "tapes"}, "kind=tapes: use one of"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(tmp_path, changes, message):
    one_clip(tmp_path / "raw")
    with pytest.raises(InputError, match=message):
        run(tmp_path / "raw", tmp_path / "out", **changes)
    assert not (tmp_path / "out").exists()


def test_a_users_own_scenes_are_not_written_over(tmp_path):
    one_clip(tmp_path / "raw")
    (tmp_path / "scenes.jsonl").write_text("mine")
    with pytest.raises(InputError, match="that curate did not write"):
        run(tmp_path / "raw", tmp_path)
    assert (tmp_path / "scenes.jsonl").read_text() == "mine"
