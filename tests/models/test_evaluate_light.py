"""`evaluate perception=light` with its real models, on photos that scikit-image ships."""

import csv
import io
import json

import numpy as np
import pytest
import torch
from PIL import Image
from rich.console import Console
from skimage import data

from datamodules.media import write_video
from omnishuttle.catalogue import Catalogue
from omnishuttle.evaluation import evaluate

SIDE, STEP, FRAMES = 448, 6, 9
ASTRONAUT = (20, 15, 365, 512)  # her box in the photo; model-labelled, and not by the detector under test
PROMPTS = {"woman": "A smiling astronaut in an orange suit.", "cat": "A tabby cat looks at the camera."}


def panned(photo):
    """The photo's content moves left by STEP pixels a frame."""
    return torch.from_numpy(np.stack([photo[:SIDE, STEP * n : STEP * n + SIDE] for n in range(FRAMES)])).movedim(-1, 1)


def scored(folder, scenes, *overrides):
    (folder / "scenes.json").write_text(json.dumps(scenes))
    places = [f"scenes={folder / 'scenes.json'}", f"videos={folder}", f"out={folder / 'out'}"]
    config = Catalogue().compose("evaluate", [*places, "perception=light", "shown=0", *overrides])[0]
    assert evaluate(config, Catalogue(), Console(file=io.StringIO()))
    rows = csv.DictReader((folder / "out/cases.csv").read_text().splitlines())
    return {(row["case"], row["metric"]): float(row["value"]) for row in rows}


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    """Each video against each reference and prompt. References are mirrored and tilted, so that no pixels agree."""
    folder, scenes = tmp_path_factory.mktemp("crossed"), []
    photos = {"woman": data.astronaut(), "cat": np.array(Image.fromarray(data.chelsea()).resize((770, 512)))[:, 130:]}
    for name, photo in photos.items():
        Image.fromarray(photo[:, ::-1]).rotate(8, fillcolor="white").save(folder / f"{name}.png")
        for other in photos:
            write_video(folder / f"{name}_{other}.mp4", panned(photo), 16)
            subject = {"name": name, "references": [f"{other}.png"]}
            scenes.append({"id": f"{name}_{other}", "prompt": PROMPTS[other], "subjects": [subject]})
    return scored(folder, scenes, "metrics=[r_dino,r_clip,dino_i,clip_i,clip_t,copy_paste]", "sample_frames=1")


@pytest.mark.parametrize("metric", ["r_dino", "r_clip", "dino_i", "clip_i", "clip_t"])
def test_a_video_scores_higher_against_its_own_scene(crossed, metric):
    assert crossed["woman_woman", metric] > crossed["woman_cat", metric] + 0.05
    assert crossed["cat_cat", metric] > crossed["cat_woman", metric] + 0.05


def test_a_panned_photo_is_a_paste_of_itself_only(crossed):
    assert [crossed[case, "copy_paste"] for case in ("woman_woman", "woman_cat", "cat_cat", "cat_woman")] == [
        1,
        0,
        1,
        0,
    ]


def test_a_person_is_found_in_her_box_and_a_known_shift_is_tracked(tmp_path):
    x0, y0, x1, y1 = ASTRONAUT
    starts = [(x, y) for x in range(120, 360, 60) for y in range(100, 400, 60)]

    def scene(name, step):
        end = step * (FRAMES - 1)
        boxes = {0: [x0, y0, x1, y1], FRAMES - 1: [x0 - end, y0, x1 - end, y1]}
        tracks = [{0: [x, y], FRAMES - 1: [x - end, y]} for x, y in starts]
        write_video(tmp_path / f"{name}.mp4", panned(data.astronaut()), 16)
        subject = {"name": "woman", "boxes": boxes, "tracks": tracks}
        return {"id": name, "prompt": "", "size": [SIDE, SIDE], "subjects": [subject]}

    scores = scored(tmp_path, [scene("right", STEP), scene("opposite", -STEP)], "metrics=[miou,epe]", "sample_frames=2")
    assert scores["right", "miou"] >= 0.8 and scores["opposite", "miou"] < scores["right", "miou"] - 0.1
    assert scores["right", "epe"] < 1 and scores["opposite", "epe"] == pytest.approx(STEP * FRAMES, abs=1)


def test_the_light_judge_grades_every_frame_that_it_is_shown(tmp_path):
    Image.fromarray(data.chelsea()).save(tmp_path / "cat.png")
    write_video(tmp_path / "a.mp4", panned(data.astronaut()), 16)
    scene = {"id": "a", "prompt": "The cat as a cartoon.", "subjects": [{"name": "cat", "references": ["cat.png"]}]}
    assert scored(tmp_path, [scene], "metrics=judge_score", "sample_frames=1")["a", "judge_score"] * 4 in range(5)
