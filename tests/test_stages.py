import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from safetensors.torch import load_file
from small import QUICK, console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from components.errors import InputError
from components.pictures import to_image
from datamodules.media import write_video
from omnishuttle import Pipeline, load_scenes
from omnishuttle.catalogue import Catalogue
from omnishuttle.cli import help_for
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.recipe import plan
from omnishuttle.training import train

INGREDIENTS = Ingredients(Catalogue())


def keys(*overrides, ingredients=INGREDIENTS):
    return {stage.name: stage.key for stage in plan([*QUICK, *overrides], ingredients).stages}


def changed(*overrides):
    before = keys()
    return {name for name, key in keys(*overrides).items() if key != before.get(name)}


def run(folder, *overrides):
    output = console()
    succeeded = train([("", [*QUICK, f"out={folder}/out", f"store={folder}/store", *overrides])], Catalogue(), output)
    return succeeded, output.file.getvalue()


def write_scenes(folder, count=3):
    """World clips as a user's files."""
    from small import world

    folder.mkdir(exist_ok=True)
    with (folder / "scenes.jsonl").open("w") as file:
        for clip in map(world().clip, range(count)):
            write_video(folder / f"{clip.id}.mp4", clip.video, 4)
            subjects = []
            for number, subject in enumerate(clip.subjects):
                names = [f"{clip.id}_{number}_{n}.png" for n in range(2)]
                for name, images in zip(names, subject.reference_sets, strict=True):
                    to_image(images[0]).save(folder / name)
                boxes = dict(enumerate(subject.boxes.tolist()))
                subjects.append(
                    {
                        "domain": subject.domain,
                        "references": names[:1],
                        "alternate_references": [names[1:]],
                        "boxes": boxes,
                    }
                )
            print(
                json.dumps({"id": clip.id, "prompt": clip.prompt, "video": f"{clip.id}.mp4", "subjects": subjects}),
                file=file,
            )
    return folder / "scenes.jsonl"


def test_a_key_changes_with_what_the_stage_reads_and_with_nothing_else():
    after_video = {"pairs", "reward_model", "reward_scores", "feedback", "samples", "scores"}
    assert (
        changed("out=elsewhere", "store=other", "run.micro_batch=2", "run.log_steps=1", "strategy=ddp", "run.devices=2")
        == set()
    )
    assert changed("test.shown=2") == {"scores"}
    assert changed("test.cases=2") == {"samples", "scores"}
    assert changed("stages.feedback.reward_weight=0.5") == {"feedback", "samples", "scores"}
    assert changed("lirm.loss=bradley_terry") == after_video - {"pairs"}
    assert changed("ccl=none") == {"video", *after_video}
    assert changed("rope=dual_per_image") == {"image", "video", *after_video}
    assert changed("seed=1") == set(keys())


def test_data_is_known_by_its_bytes_and_not_its_place(tmp_path):
    def video_key(folder):
        overrides = ("data=scenes", f"data.path={folder}/scenes.jsonl", f"store={tmp_path}/store")
        return keys(*overrides, ingredients=Ingredients(Catalogue()))["video"]

    write_scenes(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert video_key(tmp_path / "a") == video_key(tmp_path / "b")
    shutil.copyfile(tmp_path / "b/train_0001.mp4", tmp_path / "b/train_0000.mp4")
    assert video_key(tmp_path / "a") != video_key(tmp_path / "b")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["injection=none", "tracks=false"], "binding=group_role ties references to boxes"),
        (["stages.video.motion=false"], "no supervised stage has motion"),
        (["dropping.references=1"], "ccl=stop_gradient works on references"),
        (["backbone.boundary=0.875"], "would need both experts"),
        (["sampler.steps=50"], "below noise.lowest"),
        (["stages.video.freeze=[cross_atn]"], "'cross_atn' matches no parameter"),
        (["stages.video.steps=0"], "stages.video.steps"),
        (["dropping.boxes=1.5"], "dropping.boxes"),
        (["lirm.loss=hinge"], "bce or bradley_terry"),
        (["height=30"], "use 24 or 32"),
        (["+rope.gap=1"], "rope=dual: cannot build"),
        (["data=scenes"], "data.path: needs a value"),
        (["data=scenes", "data.path=missing.jsonl"], "missing.jsonl: no such file"),
    ],
)
def test_senseless_settings_are_refused_with_the_reason_and_nothing_is_written(tmp_path, overrides, message):
    with pytest.raises(InputError, match=message) as error:
        run(tmp_path, *overrides)
    assert "\n" not in str(error.value) and not list(tmp_path.iterdir())


def test_too_many_references_name_the_scene_and_the_limit(tmp_path):
    with pytest.raises(InputError, match=r"scenes.jsonl: scene 'train_\d+': references: .* limit is 1"):
        run(tmp_path, "data=scenes", f"data.path={write_scenes(tmp_path / 'data', 8)}", "layout.slots=1")


def test_a_wrong_wan_folder_is_refused(tmp_path, miniature_wan):
    overrides = ["backbone=wan21_1_3b", f"backbone.source={miniature_wan}", "frames=5", f"store={tmp_path}"]
    with pytest.raises(InputError):
        plan(overrides, Ingredients(Catalogue()))


def test_a_whole_recipe_leaves_a_model_scores_and_tensorboard_and_is_not_run_twice(tmp_path):
    assert run(tmp_path, "run.validate_steps=1", "run.validate_cases=1", "test.probes=true")[0]
    scores = json.loads((tmp_path / "out/metrics.json").read_text())
    assert {"identity", "identity_other_references", "epe_without_tracks", "reward_accuracy_0.8-1.0"} < set(scores)
    events = EventAccumulator(str(tmp_path / "out/tensorboard")).Reload()
    expected = {"video/loss_flow", "video/loss_ccl", "video/samples_per_second", "feedback/reward", "scores/miou"}
    assert expected < set(events.Tags()["scalars"])
    gifs = [image.encoded_image_string for image in events.Images("video_validation/test_0000")]
    assert len(gifs) == 2 and all(gif.startswith(b"GIF89a") for gif in gifs)
    assert Pipeline.from_pretrained(tmp_path / "out/model")({"prompt": "a square"}).frames.shape == (3, 3, 32, 32)

    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.glob("store/*/result")}
    assert "0 stages to run" in run(tmp_path, "test.probes=true")[1]
    assert stamps == {path: path.stat().st_mtime_ns for path in tmp_path.glob("store/*/result")}

    shutil.rmtree(tmp_path / "store")
    with pytest.raises(InputError, match="only copy of another run's model"):
        run(tmp_path, "seed=1")


def test_files_that_train_did_not_write_are_left_alone(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/metrics.json").write_text("mine")
    with pytest.raises(InputError, match="train did not write it"):
        run(tmp_path)
    assert (tmp_path / "out/metrics.json").read_text() == "mine"


@pytest.mark.parametrize("experts", [1, 2])
def test_a_miniature_wan_goes_through_train_and_generate(tmp_path, miniature_wan, experts):
    from miniature import make_wan

    wan = miniature_wan if experts == 1 else make_wan(tmp_path / "wan", experts=2)
    scenes = write_scenes(tmp_path / "data")
    small = [item for item in QUICK if not item.startswith(("backbone.", "frames"))]
    experiment = (
        ["experiment=unified"] if experts == 1 else ["experiment=domainshuttle", "layout=dense", "noise.lowest=0"]
    )
    batches = [f"stages.{name}.batch=2" for name in ("image", "video", "reward_model", "feedback")]
    overrides = [
        *small,
        *experiment,
        *batches,
        "backbone=wan",
        f"backbone.source={wan}",
        "data=scenes",
        f"data.path={scenes}",
    ]
    output = console()
    assert train(
        [("", [*overrides, "sampler.steps=2", f"out={tmp_path}/out", f"store={tmp_path}/store"])], Catalogue(), output
    ), output.file.getvalue()
    assert len(list(tmp_path.glob("out/model/*.safetensors"))) == experts
    video = Pipeline.from_pretrained(tmp_path / "out/model")(load_scenes(scenes)[0], ignore_unsupported=True)
    assert video.frames.shape == (5, 3, 32, 32) and video.frames.float().std() > 0


def test_a_sweep_on_the_command_line_shares_stages_and_continues_after_a_kill(tmp_path):
    settings = [
        *QUICK,
        "lirm=none",
        "supervised=[video]",
        "max_steps=40",
        "stages.pretrain.steps=1",
        "run.save_steps=5",
    ]
    command = [
        sys.executable,
        "-m",
        "omnishuttle",
        "train",
        "-m",
        *settings,
        "ccl=none,stop_gradient",
        "out=out",
        "store=store",
    ]
    options = {"cwd": tmp_path, "env": {**os.environ, "COLUMNS": "200"}, "text": True}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        while not list(tmp_path.glob("store/video-*/checkpoints/step_*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    again = subprocess.run(command, capture_output=True, check=True, **options)
    assert "resume at step" in again.stdout and len(list(tmp_path.glob("store/pretrain-*"))) == 1

    assert run(tmp_path / "unbroken", *settings, "ccl=none")[0]
    resumed, unbroken = (
        load_file(tmp_path / path / "model/transformer.safetensors") for path in ("out/ccl=none", "unbroken/out")
    )
    assert max((resumed[name] - unbroken[name]).abs().max() for name in unbroken) < 1e-4
    assert (tmp_path / "out/ccl=stop_gradient/metrics.json").exists()


def test_the_command_line_gives_one_line_and_a_non_zero_exit(tmp_path):
    (tmp_path / "s.yaml").write_text("id: park\nprompt: x\nsubjects: [{boxes: {0: [9, 0, 1, 5]}}]")
    command = [sys.executable, "-m", "omnishuttle", "inspect", "scenes=s.yaml", "out=out"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and all(part in line for part in ("s.yaml", "'park'", "subjects[0].boxes"))
    assert [path.name for path in tmp_path.iterdir()] == ["s.yaml"]


def test_a_trial_samples_few_pairs():
    stages = {stage.name: stage.settings for stage in plan(["max_steps=3"], INGREDIENTS).stages}
    assert stages["pairs"]["scenes"] == stages["pairs"]["test_scenes"] == stages["reward_scores"]["pairs"] == 6


def test_a_chosen_metric_can_rank_the_pairs(tmp_path):
    catalogue = Catalogue((str(Path(__file__).parent / "conf"),))
    options = [*QUICK, "perception=blocks", "metrics=[clip_t]", "stop_after=reward_model", f"store={tmp_path}/store"]
    assert train([("", [*options, f"out={tmp_path}/out", "data.rank_by=clip_t"])], catalogue, console())
    with pytest.raises(InputError, match=r"rank_by=clip: choose one of .*clip_t"):
        plan([*options, "data.rank_by=clip"], Ingredients(catalogue))


def test_overrides_may_stand_on_both_sides_of_a_flag(tmp_path):
    (folder := tmp_path / "a=b").mkdir()
    line = [sys.executable, "-m", "omnishuttle", "train", "seed=41", "--config-dir", folder, "fps=7", "--cfg", "job"]
    assert {"seed: 41", "fps: 7"} <= set(subprocess.check_output(line, text=True).splitlines())


def test_a_commands_help_lists_its_own_groups_and_settings():
    assert "ccl: none, stop_gradient" in help_for("train") and "max_steps: null" in help_for("train")
    assert "perception: light, paper" in help_for("evaluate") and "ccl:" not in help_for("evaluate")
