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

from components.pictures import from_image
from datamodules.media import write_video
from omnishuttle import load_metrics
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
    pasted = {case: value for (case, metric), value in crossed.items() if metric == "copy_paste"}
    assert pasted == {"woman_woman": 1, "woman_cat": 0, "cat_cat": 1, "cat_woman": 0}


def test_a_subject_that_is_not_there_takes_the_worst_value(tmp_path):
    Image.fromarray(data.chelsea()).save(tmp_path / "cat.png")
    write_video(tmp_path / "a.mp4", panned(data.astronaut()), 16)
    subject = {"name": "cat", "references": ["cat.png"], "boxes": {0: ASTRONAUT}}
    scene = {"id": "a", "prompt": "", "size": [SIDE, SIDE], "subjects": [subject]}
    scores = scored(tmp_path, [scene], "metrics=[r_dino,miou,copy_paste]", "sample_frames=1")
    assert scores == {("a", "r_dino"): 0, ("a", "miou"): 0, ("a", "copy_paste"): 1}


def test_two_people_who_trade_places_are_a_swap(tmp_path):
    woman, man = data.astronaut()[:, :400], np.dstack([data.camera()[:, :400]] * 3)
    subjects = []
    for name, photo, left in (("woman", woman, 0), ("man", man, 400)):
        Image.fromarray(photo[:, ::-1]).save(tmp_path / f"{name}.png")
        subjects.append({"name": name, "references": [f"{name}.png"], "boxes": {0: [left, 0, left + 400, 512]}})
    videos = {"right": [woman, man], "traded": [man, woman]}
    for name, halves in videos.items():
        write_video(tmp_path / f"{name}.mp4", torch.from_numpy(np.hstack(halves)).movedim(-1, 0)[None], 16)
    scenes = [{"id": name, "prompt": "", "size": [800, 512], "subjects": subjects} for name in videos]
    assert scored(tmp_path, scenes, "metrics=identity_swap") == {
        ("right", "identity_swap"): 0,
        ("traded", "identity_swap"): 1,
    }


def test_embeddings_are_those_of_each_library_s_own_recipe():
    """A wrong activation, crop or pooling would keep the order of the scores above, and change their size."""
    import open_clip
    import timm

    photos = [Image.fromarray(photo) for photo in (data.astronaut(), data.chelsea(), data.coffee())]
    clip, _, for_clip = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    dino = timm.create_model("vit_small_patch16_224.dino", pretrained=True, num_classes=0).eval()
    for_dino = timm.data.create_transform(**timm.data.resolve_model_data_config(dino))
    ours = load_metrics(["r_clip", "r_dino"], "light", ["perception.clip.architecture=ViT-B-32"], "cpu")
    for name, embed, transform in (("r_clip", clip.eval().encode_image, for_clip), ("r_dino", dino, for_dino)):
        with torch.no_grad():
            expected = torch.nn.functional.normalize(embed(torch.stack([*map(transform, photos)])))
        assert torch.allclose(ours[name].embedder([*map(from_image, photos)]), expected, atol=1e-4)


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
