"""The command, on videos whose right scores are known."""

import csv
import io
import json
import math
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from blocks import BLUE, GREEN, RED, WORK, Blobs, Colours, film, swatch
from footage import save_video
from PIL import Image
from rich.console import Console
from scipy import stats
from skimage import data

import omnishuttle
from components.errors import InputError
from components.perception.trackers import LucasKanade
from components.pictures import to_image
from datamodules.media.video import Video
from omnishuttle.catalogue import Catalogue
from omnishuttle.evaluation import evaluate
from omnishuttle.evaluation.choosing import build_metrics
from omnishuttle.evaluation.settings import named_folders
from omnishuttle.metrics import EndPointError, MeanIoU
from omnishuttle.report import documents
from omnishuttle.report.statistics import bootstrap
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.outcome import Outcome
from omnishuttle.stages.recipe import plan
from omnishuttle.tables import in_papers_metrics, read_tables

CATALOGUE = Catalogue((f"file://{Path(__file__).parent / 'conf'}",))
BOX = (8, 8, 24, 24)


def write(path, frames, fps=16, size=(64, 48)):
    path.parent.mkdir(exist_ok=True)
    return save_video(path, film(frames, size).permute(0, 2, 3, 1).numpy(), fps)


def write_scenes(prompt="red", ids="abc"):
    subject = {"name": "block", "references": ["red.png"], "boxes": {0: BOX, 4: BOX}}
    scenes = [{"id": name, "prompt": prompt, "size": [64, 48], "subjects": [subject]} for name in ids]
    Path("scenes.json").write_text(json.dumps(scenes))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Three scenes. `ours` follows them; `theirs` shows a green block over half of the box."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(documents, "plot", lambda section: "")
    to_image(swatch(RED)).save("red.png")
    write_scenes()
    for name in "abc":
        write(tmp_path / f"ours/{name}.mp4", [[(RED, BOX)]] * 5)
        write(tmp_path / f"theirs/{name}.mp4", [[(GREEN, (8, 8, 16, 24))]] * 5)
    WORK.clear()
    return tmp_path


def run(*overrides):
    usual = ["scenes=scenes.json", "videos=ours", "out=out", "perception=blocks", "metrics=[r_dino,miou]", "shown=0"]
    config, console = CATALOGUE.compose("evaluate", [*usual, *overrides])[0], Console(file=io.StringIO(), width=400)
    succeeded = evaluate(config, CATALOGUE, console)
    return succeeded, json.loads(Path("out/metrics.json").read_text()), console.file.getvalue()


def record():
    return json.loads(Path("out/evaluation.json").read_text())


@pytest.fixture
def judge():
    """A chat server that gives `replies` in turn, and then "5". A number is an HTTP error."""
    replies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            reply = replies.pop(0) if replies else "5"
            self.send_response(reply if isinstance(reply, int) else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": str(reply)}}]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield replies, f"perception.vlm.url=http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def test_every_metric_in_one_pass_over_each_video(folder, judge, monkeypatch):
    decoded, frames = [], Video.frames
    monkeypatch.setattr(Video, "frames", lambda video, *rest: decoded.append(video.path.name) or frames(video, *rest))
    succeeded, scores, said = run(
        "metrics=[dreamvideo_omni,domainshuttle,copy_paste,identity_swap]", "shown=1", judge[1]
    )
    ones = ("r_clip", "r_dino", "face_s", "miou", "clip_t", "gme_score", "dino_i", "clip_i", "judge_score")
    expected = dict.fromkeys([*ones, "motion_smoothness_stand_in"], 1) | dict.fromkeys(
        ["aes", "edit_clip", "copy_paste", "failed_cases"], 0
    )
    assert succeeded and {name: value for name, value in scores.items() if "/" not in name} == pytest.approx(expected)
    assert scores["miou/single"] == 1 and "epe has no score" in said and "identity_swap has no score" in said
    assert (
        decoded == ["a.mp4", "b.mp4", "c.mp4"] and WORK["Blobs"] == WORK["Outlines"] == 15 and WORK["Blobs calls"] == 3
    )
    assert {count for name, count in WORK.items() if name.endswith("loads")} == {1}
    made = record()["metrics"]
    assert made["dino_i"]["settings"]["frames"] == 16 and made["edit_clip"]["models"]["editor"]["name"] == "Bluing"
    assert [model["name"] for model in made["dino_i"]["models"].values()] == ["Blobs", "Outlines", "Colours"]
    assert Path("out/report.html").read_text().count("<video") == 1


def test_folders_are_compared_case_by_case(folder, monkeypatch):
    monkeypatch.undo()
    monkeypatch.chdir(folder)
    write(folder / "theirs/c.mp4", [[(RED, BOX)]] * 4 + [[]])
    _, scores, said = run("videos={Base:theirs,Ours:ours}", "metrics=miou")
    assert scores["Base/miou"] == pytest.approx(0.6) and scores["Ours/miou"] == 1
    assert "0.600 [0.500, 0.800]" in said and "+0.400 [0.200, 0.500]" in said and "missed 1 of 15" in said
    assert record()["methods"]["Base"]["scores"]["miou"] | {"interval": 0} == pytest.approx(
        {"mean": 0.6, "interval": 0, "cases": 3, "failed": 0, "partial": 0, "sought": 15, "missed": 1}
    )
    cases = list(csv.DictReader(Path("out/cases.csv").read_text().splitlines()))
    assert [float(case["value"]) for case in cases if case["method"] == "Base"] == [0.5, 0.5, 0.8]
    assert "<svg" in Path("out/report.html").read_text()


def test_the_bootstrap_is_near_the_normal_interval():
    values = np.random.default_rng(1).exponential(size=60)
    normal = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert bootstrap(values) == pytest.approx(normal, abs=0.05) and bootstrap(values[::-1]) == bootstrap(values)


def test_missing_and_damaged_videos_take_the_worst_values_and_leave_no_difference(folder):
    Path("ours/a.mp4").unlink()
    Path("ours/b.mp4").write_bytes(Path("ours/b.mp4").read_bytes()[:200])
    succeeded, scores, said = run("videos=[theirs,ours]", "metrics=[miou,copy_paste]")
    assert not succeeded and scores["ours/failed_cases"] == 2 and record()["methods"]["ours"]["failed"] == ["a", "b"]
    assert (scores["ours/miou"], scores["ours/copy_paste"]) == pytest.approx((1 / 3, 2 / 3))
    assert "a.mp4: no such file" in said and "b.mp4: cannot be read" in said and "2 failed" in said
    assert "| incomplete | incomplete |" in Path("out/results.md").read_text()


def test_a_judge_s_failures_are_reported_and_tried_again(folder, judge):
    replies, url = judge
    replies += ["3 or 4", 500, "Score: 3"]
    options = ("metrics=[judge_score,miou]", "sample_frames=1", url)
    succeeded, scores, said = run(*options)
    assert not succeeded and scores["judge_score"] == pytest.approx(0.5 / 3) and scores["miou"] == 1
    assert "'3 or 4' is none of" in said and "500" in said
    succeeded, scores, said = run(*options)
    assert succeeded and scores["judge_score"] == pytest.approx(2.5 / 3) and "computed 2, kept from earlier 4" in said


def test_a_length_that_may_be_a_mistake_is_told(folder):
    scenes = json.loads(Path("scenes.json").read_text())
    for scene in scenes[:2]:
        del scene["subjects"][0]["boxes"]
    Path("scenes.json").write_text(json.dumps(scenes))
    for name, frames in (("a", 2), ("c", 9)):
        write(folder / f"ours/{name}.mp4", [[(RED, BOX)]] * frames)
    said = run()[2]
    assert "1 scene (a) are under half as long" in said and "past the last boxes and tracks of 1 scene (c)" in said
    _, scores, said = run("frames=5")
    assert scores["r_dino"] == pytest.approx(2.4 / 3) and "end before 1 scene (a)" in said and "1 partly shown" in said


def test_a_stopped_run_continues(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Blobs, "knows", lambda self, name: WORK["Blobs calls"] < 3 or sys.exit())
        with pytest.raises(SystemExit):
            run()
    assert not Path("out/metrics.json").exists()
    WORK.clear()
    assert run()[1]["miou"] == 1 and WORK["Blobs calls"] == 1
    WORK.clear()
    assert run("perception.clip.batch=2")[1]["miou"] == 1 and not WORK


def test_no_score_outlives_its_video_its_scene_or_its_settings(folder):
    write_scenes(ids="a")
    assert run()[1]["r_dino"] == 1
    write(folder / "ours/a.mp4", [[(BLUE, BOX)]] * 5)
    assert run()[1]["r_dino"] == 0
    to_image(swatch(BLUE)).save("red.png")
    assert run()[1]["r_dino"] == 1
    assert run("frames=10")[1]["r_dino"] == 0.5
    assert "computed 1, kept from earlier 1" in run("perception.clip.weights=other")[2]
    next(Path("out/kept").glob("*.json")).write_text("{")
    assert run("metrics.miou.frames=2")[1]["miou"] == 1


def test_edited_references_are_made_once_or_read_from_a_folder(folder):
    write_scenes(ids="a")
    for prompt, edits in (("red", 1), ("red", 1), ("blue", 2)):
        write_scenes(prompt, "a")
        assert run("metrics=edit_clip")[1]["edit_clip"] == 0 and WORK["Bluing calls"] == edits
    Path("mine").mkdir()
    options = ("metrics=edit_clip", "metrics.edit_clip.folder=mine")
    with pytest.raises(InputError, match="no edited reference for scene 'a'"):
        run(*options)
    for colour, score in ((RED, 1), (GREEN, 0)):
        to_image(swatch(colour)).save("mine/a.png")
        assert run(*options)[1]["edit_clip"] == score


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("videos=nowhere", "no such folder"),
        ("videos=[ours,./ours]", "given twice"),
        ("videos=.", "no readable video of any scene, such as a.mp4"),
        ("height=48", "give both"),
        ("stretched=vace", "no method called 'vace'"),
        ("metrics.miou.frames=0", "metrics.miou: frames=0"),
        ("perception=light metrics=[miou,face_s]", "face_s needs a model for perception/face"),
        ("out=red.png/x", "Not a directory"),
        ("out=ours", "evaluate did not write it"),
        ("videos=[ours,fast]", "states no frame rate, and its videos have 16 fps and 32 fps; give fps="),
    ],
)
def test_bad_input_is_refused_before_any_work(folder, overrides, message):
    Path("ours/metrics.json").write_text("{}")
    write(folder / "fast/a.mp4", [[]] * 9, 32)
    with pytest.raises(InputError, match=message):
        run(*overrides.split())
    assert not WORK and not Path("out").exists()


def test_a_bad_setting_is_refused_without_importing_torch(tmp_path):
    line = [sys.executable, "-X", "importtime", "-m", "omnishuttle", "evaluate", "scenes=a", "out=b"]
    done = subprocess.run([*line, f"videos={tmp_path}", "frames=x"], capture_output=True, text=True)
    assert done.returncode == 2 and "error: frames: must be" in done.stderr and "| torch\n" not in done.stderr


def test_folders_of_one_name_are_told_apart(tmp_path):
    for method in "ab":
        (tmp_path / method / "videos").mkdir(parents=True)
    assert list(named_folders([tmp_path / "a/videos", tmp_path / "b/videos"])) == ["a", "b"]


def sliding(path, fps, seconds=1.0, scale=1.0, speed=48, window=(0, 0, 160, 96), size=None):
    """A photo that moves right by `speed` pixels a second, in a picture of 160x96 of which `window` is shown."""
    photo, (x0, y0, x1, y1) = Image.fromarray(data.astronaut()), window
    size = size or (round((x1 - x0) * scale), round((y1 - y0) * scale))
    lefts = 200 - speed * np.arange(round(seconds * fps) + 1) / fps
    frames = [photo.resize(size, Image.Resampling.BICUBIC, (x + x0, 70 + y0, x + x1, 70 + y1)) for x in lefts]
    return save_video(path, np.stack(frames), fps)


def epe(video, scene=None, **asked):
    """Of three points that move as `sliding` does, keyed at 16 fps."""
    tracks = [{0: [x, y], 16: [x + 48, y]} for x, y in ((10, 30), (50, 36), (60, 70))]
    scene = {"prompt": "", "size": [160, 96], "camera": {"tracks": tracks}, **(scene or {})}
    metric, viewing = EndPointError(LucasKanade()), omnishuttle.view_video(scene, video, **asked)
    metric.update(viewing, case=0)
    return float(metric.compute())


@pytest.mark.parametrize(("fps", "scale"), [(16, 1), (24, 2), (30, 0.75), (12, 1.5)])
def test_errors_are_in_the_scene_s_pixels_and_time(tmp_path, fps, scale):
    assert epe(sliding(tmp_path / "right.mp4", fps, scale=scale), fps=16) < 0.4
    still = sliding(tmp_path / "still.mp4", fps, scale=scale, speed=0)
    assert epe(still, fps=16) == pytest.approx(24 * (fps + 1) / fps, abs=0.1)


@pytest.mark.parametrize("fps", [8, 16, 32, 48])
def test_a_scene_s_own_video_sets_its_size_and_clock(tmp_path, fps):
    scene = {"video": sliding(tmp_path / "source.mp4", 16), "size": None}
    assert epe(sliding(tmp_path / "made.mp4", fps, seconds=1.5, scale=0.75), scene) < 0.4


def test_what_a_video_is_too_short_or_too_narrow_to_show_is_as_wrong_as_can_be(tmp_path):
    diagonal = math.hypot(160, 96)
    short = sliding(tmp_path / "short.mp4", 16, seconds=0.25)
    assert epe(short) == pytest.approx(0.75 * diagonal, abs=0.2) and epe(short, frames=5) < 0.4
    square = sliding(tmp_path / "square.mp4", 16, window=(32, 0, 128, 96))
    assert epe(square) == pytest.approx(diagonal / 3, abs=0.3) and epe(square, height=96, width=96) < 0.4
    assert epe(sliding(tmp_path / "squeezed.mp4", 16, size=(128, 128)), stretched=True) < 0.4


def test_a_video_as_generate_would_make_it_scores_as_its_source(tmp_path):
    from components.geometry import ClipFormat, Geometry
    from datamodules.scenes import prepare

    boxes = [(4 * n, 8, 4 * n + 32, 40) for n in range(12)]
    source = write(tmp_path / "source.mp4", [[(RED, box)] for box in boxes], 10, (96, 54))
    subject = {"name": "block", "boxes": {0: boxes[0], 11: boxes[11]}}
    scene = omnishuttle.Scene(prompt="", video=source, subjects=[subject])
    made = prepare(scene, ClipFormat(96, 166, 49, 16), Geometry(4, 1, 1)).video
    viewing = omnishuttle.view_video(scene, save_video(tmp_path / "made.mp4", made.permute(0, 2, 3, 1).numpy()))
    score = MeanIoU(Blobs()).assess(viewing)
    assert len(made) == 17 and score.value > 0.95 and score.shown == 1


def test_the_papers_metrics_load_from_python_and_share_their_models(capsys):
    chosen = omnishuttle.load_metrics("dreamvideo_omni", "light")
    assert (
        set(chosen) == {"r_clip", "r_dino", "miou", "epe", "clip_t"} and "face_s is left out" in capsys.readouterr().err
    )
    assert (
        chosen["r_clip"].embedder is chosen["clip_t"].embedder and chosen["r_clip"].detector is chosen["miou"].detector
    )


def test_training_takes_the_same_metrics_and_only_scoring_depends_on_them(tmp_path):
    ingredients, rubric = Ingredients(CATALOGUE), tmp_path / "rubric.txt"
    options = ["lirm=none", "perception=blocks", "perception.vlm.url=http://127.0.0.1:1/v1"]
    options += ["metrics=[r_dino,clip_t,judge_score]", f"metrics.judge_score.prompt_file={rubric}"]
    recipes = [plan(["lirm=none"], ingredients)]
    for text in ("{prompt}", "{prompt}?"):
        rubric.write_text(text)
        recipes.append(plan(options, ingredients))
    assert len({recipe.generator[0].key for recipe in recipes}) == 1 and len({r.scores[0].key for r in recipes}) == 3
    built = build_metrics(recipes[1].validation["metrics"])
    assert "identity" in built and isinstance(built["r_dino"].embedder, Colours)
    assert built["r_dino"].embedder is built["clip_t"].embedder
    with pytest.raises(InputError, match="perception=paper or perception=light"):
        plan(["metrics=r_dino"], ingredients)


def test_an_ablation_table_shows_the_paper_s_metric_where_it_was_measured():
    (table,) = read_tables("omni_components", CATALOGUE).values()
    assert in_papers_metrics(table, [Outcome({"identity": 1}, {}, {})]) == table
    shown = in_papers_metrics(table, [Outcome({"r_dino": 1, "r_dino/single": 1, "miou": 1}, {}, {})])
    assert [column.metric for column in shown.columns[:2]] == ["r_dino/single", "miou/single"]
    assert shown.rows[0].quoted["r_dino/single"] == table.rows[0].quoted["identity/single"]
