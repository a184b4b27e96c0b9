import json
import math

import pytest
import torch
from PIL import Image
from small import CONDITIONER, FORMAT, GEOMETRY, SHAPE, clip_with, randomised, transformer, world

from components.errors import InputError
from components.flow import NoiseLevels, seeded_noise
from components.generator import Generator
from components.inputs import Collator
from components.lirm import LIRM, ReferenceAsKeyValue, binary_cross_entropy, bradley_terry
from components.sampling import Experts, Sampler
from datamodules.media import write_video
from datamodules.preferences.edited import EDITS, EditedPairs
from datamodules.preferences.generated import GeneratedPairs, Ranking
from datamodules.preferences.labelled import LabelledPairs
from datamodules.preferences.pairs import collate_pairs
from datamodules.scene_files import SceneFiles
from datamodules.world.identity_metrics import Identity
from lightning_modules.reward_feedback import Rollout
from lightning_modules.reward_model import pair_rewards


def test_pair_losses_against_their_formulas():
    winner, loser = torch.tensor(2.0), torch.tensor(-1.0)

    def sigmoid(x):
        return 1 / (1 + math.exp(-x))

    assert binary_cross_entropy(winner, loser) == pytest.approx(-(math.log(sigmoid(2)) + math.log(1 - sigmoid(-1))) / 2)
    assert bradley_terry(winner, loser) == pytest.approx(-math.log(sigmoid(3)))


@pytest.mark.parametrize("kind", [LIRM, ReferenceAsKeyValue])
def test_a_reward_is_the_same_alone_and_in_a_batch_and_reads_the_references(kind):
    model, levels = randomised(kind(SHAPE, blocks=1)), NoiseLevels(1.0)
    assert len(model.backbone.blocks) == 1
    pairs = [EditedPairs(world(frames=frames), "replaced").pair(n, n) for n, frames in enumerate((5, 5, 1, 5))]

    def rewards(pairs, seeds):
        return pair_rewards(model, CONDITIONER, collate_pairs(Collator(), pairs, seeds), levels)

    together = rewards(pairs, range(4))
    alone = torch.cat([rewards([pair], [seed]) for seed, pair in enumerate(pairs)], dim=1)
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-4)
    stranger = pairs[0].clip.__class__(**{**vars(pairs[0].clip), "subjects": pairs[1].clip.subjects})
    assert (rewards([pairs[0]._replace(clip=stranger)], [0]) - alone[:, :1]).abs().min() > 1e-5


@pytest.mark.parametrize("solver", ["euler", "unipc"])
def test_gradient_reaches_the_generator_through_exactly_one_solver_step(solver):
    model, reward_model = transformer(), randomised(LIRM(SHAPE, 1)).requires_grad_(False)
    conditions = CONDITIONER(Collator()([clip_with(2)], [0]), model.injection)
    noise, sampler = seeded_noise([0], [3], conditions.boxes), Sampler(solver, 5, 3.0, 2.0)
    rollout, with_gradient = Rollout(sampler, seed=0), []
    step = next(step for step in range(50) if rollout.free_steps(step) == 2)
    with torch.no_grad():
        expected = list(sampler.trajectory(Experts([model]), noise, conditions, 0 * conditions.text))[2]

    model.register_forward_hook(lambda _, inputs, output: with_gradient.append(output.requires_grad))
    latents, sigma = rollout(model, noise, conditions, 0 * conditions.text, step)
    assert with_gradient == [False] * 4 + [True] * 2  # two guidance branches a step
    torch.testing.assert_close(latents, expected[0])
    assert sigma == expected[1]
    reward_model(latents[None], torch.tensor([1000 * sigma]), conditions).sum().backward()
    assert model.blocks[0].ffn[0].weight.grad.abs().max() > 0
    assert all(parameter.grad is None for parameter in reward_model.parameters())


def test_a_rollout_can_stop_at_any_step_or_only_the_last_three():
    sampler = Sampler("euler", 8, 1.0, 1.0)
    assert {Rollout(sampler, 0).free_steps(step) for step in range(200)} == set(range(8))
    assert {Rollout(sampler, 0, last_steps=3).free_steps(step) for step in range(200)} == {5, 6, 7}


@pytest.fixture
def two_scenes(tmp_path):
    """A red square and a blue one, each gliding right over grey."""
    records = []
    for name, colour in (("red", (250, 0, 0)), ("blue", (0, 0, 250))):
        video = torch.full((5, 3, 32, 32), 120, dtype=torch.uint8)
        for frame in range(5):
            video[frame, :, 8:16, 4 * frame : 4 * frame + 8] = torch.tensor(colour).view(3, 1, 1)
        write_video(tmp_path / f"{name}.mp4", video, 4)
        Image.new("RGB", (20, 20), colour).save(tmp_path / f"{name}.png")
        subject = {"references": [f"{name}.png"], "boxes": {0: [0, 8, 8, 16], 4: [16, 8, 24, 16]}}
        records.append({"id": name, "prompt": "a square", "video": f"{name}.mp4", "subjects": [subject]})
    (tmp_path / "scenes.json").write_text(json.dumps(records))
    return tmp_path


def colour_at(video, frame, x):
    red, _, blue = video[frame, :, 12, x].tolist()
    return "red" if red > 200 else "blue" if blue > 200 else "grey"


def test_edits_of_any_scenes(two_scenes):
    source = SceneFiles(FORMAT, GEOMETRY, str(two_scenes / "scenes.json"))
    pairs = {kind: EditedPairs(source, kind).pair(0, seed=1) for kind in EDITS}
    seen = {kind: [colour_at(p.loser, *at) for at in ((0, 4), (4, 20), (4, 4))] for kind, p in pairs.items()}
    assert seen == {
        "replaced": ["blue", "blue", "grey"],
        "drifting": ["red", "blue", "grey"],
        "pasted": ["red", "grey", "red"],
    }
    assert all(
        pair.labelled_by == "model" and torch.equal(pair.winner, source.clip(0).video) for pair in pairs.values()
    )


def test_a_users_labelled_pairs(two_scenes):
    write_video(two_scenes / "short.mp4", torch.zeros(3, 3, 32, 32, dtype=torch.uint8), 4)
    record = {
        "prompt": "a square",
        "subjects": [{"references": ["red.png"]}],
        "winner": "red.mp4",
        "loser": "short.mp4",
    }
    (two_scenes / "pairs.jsonl").write_text(json.dumps(record))
    pair = LabelledPairs(FORMAT, GEOMETRY, str(two_scenes / "pairs.jsonl")).pair(0, 0)
    assert (pair.labelled_by, len(pair.winner), len(pair.loser), colour_at(pair.winner, 0, 4)) == ("user", 3, 3, "red")

    for change, message in (
        ({"loser": None}, "pair 0: needs"),
        ({"subjects": []}, "subjects"),
        ({"loser": "no.mp4"}, "no.mp4"),
    ):
        (two_scenes / "pairs.jsonl").write_text(json.dumps(record | change))
        with pytest.raises(InputError, match=message):
            LabelledPairs(FORMAT, GEOMETRY, str(two_scenes / "pairs.jsonl")).fingerprint()


def test_generated_pairs_are_ranked_by_the_metric(tmp_path):
    generator = Generator([transformer()], CONDITIONER, Collator(), Sampler("euler", 1, 1.0, 1.0), torch.device("cpu"))
    near, far = (Ranking(generator, Identity(), samples=3, margin=margin, batch=2) for margin in (1e-6, 0.9))
    near(world(), 2, 0, tmp_path / "near", lambda: None)
    written = (tmp_path / "near/0.safetensors").stat().st_mtime_ns
    near(world(), 3, 0, tmp_path / "near", lambda: None)
    assert (tmp_path / "near/0.safetensors").stat().st_mtime_ns == written
    far(world(), 3, 0, tmp_path / "far", lambda: None)
    pairs = GeneratedPairs(world(), tmp_path / "near")
    assert (len(pairs), len(GeneratedPairs(world(), tmp_path / "far"))) == (3, 0)
    for pair in (pairs.pair(index, 0) for index in range(3)):
        winner, loser = CONDITIONER.decode_video(torch.stack([pair.winner, pair.loser]))
        assert Identity().score(winner, pair.clip) > Identity().score(loser, pair.clip)
    assert '"labelled_by": "model"' in (tmp_path / "near" / "0.json").read_text()
