import json
from dataclasses import replace

import pytest
import torch
from small import CONDITIONER, clip_with, console, transformer
from test_stages import run, write_scenes

from components.errors import InputError
from components.generator import Generator
from components.inputs import Collator
from components.layout import Dense
from components.rope import ConditionAwareRoPE
from components.sampling import Sampler
from omnishuttle.calibration import Search, Trials, calibrate, rank
from omnishuttle.catalogue import Catalogue


def test_the_times_at_which_a_model_is_exact_rank_first():
    truth = ConditionAwareRoPE(-3, 7)
    model = transformer(rope=truth, layout=Dense(4))
    generator = Generator([model], CONDITIONER, Collator(), Sampler("euler", 1, 1.0, 1.0), torch.device("cpu"))
    trials = Trials(
        generator, [clip_with(1), clip_with(2)], Search(seed=0, sigmas=[1, 1], near=(0, 0), far=[], rounds=1)
    )
    with torch.no_grad():  # make each clip the one that the model sees in pure noise
        trials.cases = [
            (noise - model(noise, 1000 * sigma, given), noise, sigma, given) for _, noise, sigma, given in trials.cases
        ]
    for field in ("reference_time", "padding_time"):
        ranking = rank(trials, replace(truth, **{field: 0}), field, list(range(-5, 9)))
        assert ranking[0]["time"] == getattr(truth, field) and not ranking[0]["ruled_out"]
        assert ranking[-1]["loss"] > 100 * ranking[0]["loss"]


def test_the_command_ranks_every_candidate_and_overwrites_nothing(tmp_path):
    assert run(tmp_path, "experiment=dreamvideo_omni", "lirm=none", "layout=dense", "layout.slots=4")[0]
    overrides = [f"model={tmp_path}/out/model", f"scenes={write_scenes(tmp_path / 'data', 2)}", f"out={tmp_path}/found"]
    config = Catalogue().compose("calibrate", [*overrides, "near=[-1,1]", "far=[9]", "rounds=1"])[0]
    calibrate(config, Catalogue(), console())
    found = json.loads((tmp_path / "found/calibration.json").read_text())
    for field in ("reference_time", "padding_time"):
        assert sorted(entry["time"] for entry in found[field]) == [-1, 0, 1, 9]
        assert len({entry["loss"] for entry in found[field]}) == 4
    with pytest.raises(InputError, match="exists"):
        calibrate(config, Catalogue(), console())
