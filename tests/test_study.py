"""The page's files and the tally. `test_study_page.py` drives the page itself."""

import csv
import io
import json
import re

import numpy as np
import pytest
import torch
from footage import boxed_frames, read_video, save_video
from PIL import Image
from rich.console import Console
from studies import LEVELS, make_study, run_study

from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.media import open_source, video_comment, write_video
from datamodules.preferences.labelled import LabelledPairs
from omnishuttle.studies.tally import interval

GOOD, FAIR, POOR = LEVELS


def shown(out):
    """What the page knows."""
    text = (out / "page/index.html").read_text()
    return json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])


def seen(out, question):
    """Each method's video, told by its brightness as a person would, and not by the key."""
    levels = {video["id"]: read_video(out / "page" / video["file"]).float().mean() for video in question["videos"]}
    return dict(zip(LEVELS, sorted(levels, key=levels.get, reverse=True), strict=True))


def answer(out, person, orders, revision=1, name=None):
    """`orders` maps a prompt to the methods, best first, on the criterion `subject`."""
    study = shown(out)
    answers = {
        question["id"]: {"subject": [seen(out, question)[method] for method in orders[question["prompt"]]]}
        for question in study["questions"]
        if question["prompt"] in orders
    }
    sheet = {"version": 1, "study": study["id"], "person": person, "revision": revision, "answers": answers}
    file = out / "returned" / (name or f"{person}.json")
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(sheet))
    return file


def tally(out, *overrides):
    run_study(f"out={out}", f"answers={out / 'returned'}", *overrides)
    with (out / "tally.csv").open() as file:
        return {(row["method"], row["measure"]): row for row in csv.DictReader(file)}


def preferences(out):
    """The pairs as training reads them: a prompt, and the two videos' methods."""
    pairs = LabelledPairs(ClipFormat(16, 16, 1, 16), Geometry(1, 1, 1), str(out / "pairs.jsonl"))
    read = [pairs.pair(index, 0) for index in range(len(pairs))]

    def method(video):
        return min(LEVELS, key=lambda name: abs(LEVELS[name] - video.float().mean()))

    return {(pair.clip.prompt, method(pair.winner), method(pair.loser)) for pair in read}


def test_nothing_in_the_page_tells_the_methods_apart(tmp_path, monkeypatch):
    draws = np.random.default_rng(0)
    monkeypatch.setattr("secrets.token_hex", lambda size: draws.bytes(size).hex())
    make_study(tmp_path, scenes=4, build=False)
    for n in range(4):
        frames = torch.full((24, 3, 48, 64), LEVELS[GOOD], dtype=torch.uint8)
        write_video(tmp_path / GOOD / f"secret_{n}.mp4", frames, 24, comment=f"made by {GOOD}")
    with pytest.raises(InputError, match="scene 'secret_0': its videos differ in rate; give fps="):
        make_study(tmp_path, "protocol=dreamvideo_omni")
    out = make_study(tmp_path, "protocol=dreamvideo_omni", "fps=16", scenes=4)
    for file in (out / "page").rglob("*.*"):
        content = file.name.encode() + file.read_bytes()
        assert not any(word.encode() in content for word in (*LEVELS, "secret", tmp_path.name))
    places, written = set(), set()
    for question in shown(out)["questions"]:
        files = [out / "page" / video["file"] for video in question["videos"]]
        formats = {(s.size, len(s.times), round(s.times[1], 4)) for s in map(open_source, files)}
        assert formats == {((64, 48), 6, round(1 / 24, 4))} and {*map(video_comment, files)} == {None}
        good = seen(out, question)[GOOD]
        places.add([file.stem for file in files].index(good))
        written.add([file.stem for file in sorted(files, key=lambda file: file.stat().st_mtime_ns)].index(good))
    assert len(places) > 1 and len(written) > 1


def test_videos_at_any_rate_move_alike_and_losses_are_reported(tmp_path):
    for name, fps, seconds, width in (("slow", 8, 1, 64), ("fast", 16, 2, 64), ("square", 16, 1, 32)):
        (tmp_path / name).mkdir()
        boxes = [(16 * n // fps, 8, 16 * n // fps + 8, 24) for n in range(fps * seconds)]
        save_video(tmp_path / name / "a.mp4", boxed_frames(boxes, width, 32), fps)
    (tmp_path / "a.yaml").write_text("prompt: A box moves.")
    console = Console(file=io.StringIO())
    videos = ",".join(str(tmp_path / name) for name in ("slow", "fast", "square"))
    run_study(f"scenes={tmp_path}/a.yaml", f"videos=[{videos}]", f"out={tmp_path}/out", console=console)
    (question,) = json.loads((tmp_path / "out/key.json").read_text())["questions"].values()
    assert question["criteria"] == ["quality", "text"]
    for video, method in question["videos"].items():
        lefts = (read_video(tmp_path / f"out/page/media/{video}.mp4")[:, 0, 16] > 127).int().argmax(1)
        assert len(lefts) == 16 and (method == "square" or (lefts - torch.arange(16)).abs().max() <= 1)
    notes = console.file.getvalue()
    assert "fast: 1 of 1 videos were shortened" in notes and "square: 1 of 1 videos were cropped" in notes
    assert "slow" not in notes.replace(str(tmp_path), "")


def test_the_controls_are_drawn_where_the_scene_puts_them(tmp_path):
    out = make_study(tmp_path, "protocol=dreamvideo_omni", "max_side=16")
    boxed, plain = sorted(shown(out)["questions"], key=lambda question: question["prompt"])
    assert (plain["controls"], plain["criteria"]) == (None, ["subject", "text", "quality"])
    assert boxed["criteria"] == ["subject", "motion", "text", "quality"]
    drawn = read_video(out / "page" / boxed["controls"])
    orange = drawn[:, 0].int() - drawn[:, 2] > 100
    lefts = orange.any(1).int().argmax(1) / drawn.shape[3] * 32
    np.testing.assert_allclose(lefts, [2, 6, 10, 14], atol=0.3)
    with Image.open(out / "page" / boxed["pictures"][0]["file"]) as picture:
        assert picture.getpixel((0, 0)) == (255, 255, 255)


def test_a_study_continues_and_is_never_replaced(tmp_path):
    out = make_study(tmp_path)
    before = {file: file.read_bytes() for file in out.rglob("*.*")}
    next(out.rglob("*.mp4")).unlink(), (out / "page/index.html").unlink()
    make_study(tmp_path)
    with pytest.raises(InputError, match="holds a study of other scenes, videos or settings"):
        make_study(tmp_path, "task=best")
    (tmp_path / GOOD / "secret_0.mp4").write_bytes((tmp_path / POOR / "secret_0.mp4").read_bytes())
    with pytest.raises(InputError, match="holds a study of other"):
        make_study(tmp_path)
    assert {file: file.read_bytes() for file in out.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task=rate", "task: must be 'rank' or 'best'"),
        ("videos=null", "give scenes= and videos="),
        (f"videos=ROOT/{GOOD}", "compares 2 to 26 folders"),
        (f"videos=[ROOT/{GOOD},ROOT]", "scene 'secret_0': .*secret_0.mp4: no such file"),
        ("criteria={a:{question:b,need:controls}}", "did you mean 'needs'"),
        ("answers=ROOT", "has no key.json"),
    ],
)
def test_bad_settings_write_nothing(tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        make_study(tmp_path, override.replace("ROOT", str(tmp_path)))
    assert not (tmp_path / "out").exists()


def test_rankings_are_tallied_and_become_pairs(tmp_path):
    out = make_study(tmp_path)
    answer(out, "one", {"Scene 0": [POOR, FAIR, GOOD]}, revision=1, name="z early.json")
    final = {"Scene 0": [GOOD, FAIR, POOR], "Scene 1": [GOOD, FAIR, POOR]}
    answer(out, "one", final, revision=9), answer(out, "one", final, revision=9, name="one (1).JSON")
    answer(out, "two", {"Scene 0": [FAIR, GOOD, POOR]})
    rows = tally(out)
    assert [float(rows[method, "score"]["value"]) for method in LEVELS] == pytest.approx([8 / 3, 7 / 3, 1])
    assert [float(rows[method, "best"]["value"]) for method in LEVELS] == pytest.approx([2 / 3, 1 / 3, 0])
    assert [rows[GOOD, "score"][count] for count in ("answers", "people", "scenes")] == ["3", "2", "2"]
    beaten = {(prompt, method, POOR) for prompt in final for method in (GOOD, FAIR)}
    assert preferences(out) == {*beaten, ("Scene 1", GOOD, FAIR)}  # on scene 0 those two are tied


def test_picks_are_tallied_and_names_stay_text(tmp_path):
    videos = (
        "videos={"
        + ",".join(f"{name}:{tmp_path / method}" for name, method in zip(("-a+1", "b|c", "d"), LEVELS, strict=True))
        + "}"
    )
    out = make_study(tmp_path, "task=best", videos, "criteria={subject:'Which one?'}")
    answer(out, "=1+1", {"Scene 0": [FAIR]})
    rows = tally(out)
    assert {name: (row["value"], row["low"]) for (name, _), row in rows.items()} == {
        "'-a+1": ("0.0", ""),
        "b|c": ("1.0", ""),
        "d": ("0.0", ""),
    }
    assert "| b\\|c | 100% |" in (out / "tally.md").read_text() and "\n'=1+1," in (out / "answers.csv").read_text()
    assert preferences(out) == {("Scene 0", FAIR, GOOD), ("Scene 0", FAIR, POOR)}


def test_answers_that_cannot_be_counted_stop_the_tally(tmp_path):
    out = make_study(tmp_path)
    for orders, message in [([GOOD, GOOD, POOR], "each once"), ([GOOD, POOR], "must name 3")]:
        answer(out, "one", {"Scene 0": orders})
        with pytest.raises(InputError, match=f"one.json: .*{message}"):
            tally(out)
    file = answer(out, "one", {"Scene 0": [GOOD, FAIR, POOR]})
    with pytest.raises(InputError, match="pairs_from=style: the study's criteria are quality"):
        tally(out, "pairs_from=style")
    mailed = answer(out, "two", {"Scene 0": [GOOD, FAIR, POOR]}, name="answers-two.json.txt")
    with pytest.raises(InputError, match=r"json\.txt: is named like a person's answers"):
        tally(out)
    mailed.unlink()
    answer(out, "one", {"Scene 0": [POOR, FAIR, GOOD]}, name="edited.json")
    with pytest.raises(InputError, match="the same person's"):
        tally(out)
    file.write_text(file.read_text().replace(shown(out)["id"], "other"))
    with pytest.raises(InputError, match="answers another study"):
        tally(out)
    assert not (out / "tally.csv").exists()


@pytest.mark.parametrize("axis", [0, 1])
def test_answers_that_go_together_do_not_narrow_the_interval(axis):
    """If only the 40 people differ, or only the 40 scenes, 1,600 answers are worth 40."""
    groups = np.indices((40, 40)).reshape(2, -1)
    low, high = interval((groups[axis] % 2.0)[:, None], *groups)[:, 0]
    margin = 1.96 * 0.5 / 40**0.5
    assert (low, high) == pytest.approx((0.5 - margin, 0.5 + margin), abs=0.02)
