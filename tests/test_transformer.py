import random
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file
from small import CONDITIONER, GROUP_ROLE, SHAPE, UNIFIED, clip_with, randomised, transformer, world

from components import binding, injection, layout, mot, rope
from components.clip import Clip
from components.conditions import Conditions
from components.flow import seeded_noise
from components.inputs import Collator
from components.wan.architecture import Architecture
from components.wan.initialisation import start_local
from components.wan.transformer import WanEncoder, WanTransformer
from components.weights import Checkpoint, load_weights

OPTIONS = {
    "mot": [mot.Shared(), mot.DualAttention(), mot.DomainMoT(), mot.ReleasedDomainMoT()],
    "rope": [rope.TemporalConcat(), rope.DualRoPE(), rope.DualRoPEPerImage(), rope.ConditionAwareRoPE(-16, -32)],
    "binding": [binding.NoBinding, GROUP_ROLE],
    "injection": [injection.NoInjection, injection.InputOnly, injection.Hierarchical, injection.ReleasedHierarchical],
    "layout": [layout.Packed(5), layout.Dense(5), layout.Dense(5, always_pad=True)],
}


def combinations(count):
    """Every option occurs, among others chosen at random."""
    chooser = random.Random(0)
    columns = {group: chooser.sample((options * count)[:count], count) for group, options in OPTIONS.items()}
    return [{group: column[row] for group, column in columns.items()} for row in range(count)]


def given(model, clips, seeds):
    conditions = CONDITIONER(Collator()(clips, seeds), model.injection)
    return (
        seeded_noise(seeds, conditions.frames.tolist(), conditions.boxes),
        torch.full((len(clips),), 700.0),
        conditions,
    )


def varied_clips():
    one, three = clip_with(1), clip_with(3)
    few_tracks = replace(one, tracks=one.tracks[:1], track_owners=one.track_owners[:1])
    return [three, few_tracks, Clip("bare", "nothing", one.format), clip_with(2, world(frames=1))]


@pytest.mark.parametrize("options", combinations(12))
def test_a_sample_is_the_same_alone_and_in_a_batch(options):
    model, clips = transformer(**options), varied_clips()
    together = model(*given(model, clips, [0, 1, 2, 3]))
    for seed, clip in enumerate(clips):
        alone = model(*given(model, [clip], [seed]))[0]
        torch.testing.assert_close(together[seed, :, : alone.shape[1]], alone, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("options", combinations(4))
def test_the_same_modules_run_and_every_parameter_has_a_gradient_whatever_the_conditions(options):
    model, calls = transformer(**options), []
    for name, module in model.named_modules():
        module.register_forward_hook(lambda *_, name=name: calls[-1].append(name))
    for clip in varied_clips():
        calls.append([])
        model.zero_grad()
        model(*given(model, [clip], [0])).sum().backward()
        assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []
    assert all(order == calls[0] for order in calls)


@pytest.mark.parametrize("new_mot", OPTIONS["mot"])
@pytest.mark.parametrize("new_injection", OPTIONS["injection"][1:])
def test_new_modules_start_neutral(tmp_path, new_mot, new_injection):
    base = randomised(WanTransformer(Architecture(SHAPE, layout=layout.Packed(5))))
    save_file(base.state_dict(), tmp_path / "base.safetensors")
    model = WanTransformer(Architecture(SHAPE, new_mot, injection=new_injection, layout=layout.Packed(5)))
    load_weights(model, Checkpoint.of_file(tmp_path / "base.safetensors"), as_base=True)
    inputs = given(model, [clip_with(2)], [0])
    torch.testing.assert_close(model(*inputs), base(*inputs))


def test_each_condition_changes_the_output():
    model = transformer()
    noise, timestep, conditions = given(model, [clip_with(2)], [0])
    changes = {
        "references": -conditions.references,
        "reference_domains": (conditions.reference_domains + 1) % 4,
        "reference_subjects": 1 - conditions.reference_subjects,
        "boxes": -conditions.boxes,
        "box_masks": conditions.box_masks.flip(1),
        "track_cells": (conditions.track_cells + 1) % 64,
        "track_subjects": conditions.track_subjects.flip(1),
    }
    before = model(noise, timestep, conditions)
    for name, value in changes.items():
        assert (model(noise, timestep, conditions._replace(**{name: value})) - before).abs().max() > 1e-4, name


@pytest.mark.parametrize(
    ("option", "video", "tracks", "references"),
    [
        (rope.TemporalConcat(), [0, 1], [6, 7], [(2, 0, 0), (3, 0, 0), (4, 0, 0), (5, 0, 0)]),
        (rope.DualRoPE(), [1, 2], [1, 2], [(0, 3, 5), (0, 3, 10), (0, 6, 15), (0, 9, 20)]),
        (rope.DualRoPEPerImage(), [1, 2], [1, 2], [(0, 3, 5), (0, 6, 10), (0, 9, 15), (0, 12, 20)]),
        (rope.ConditionAwareRoPE(-16, -32), [0, 1], [0, 1], [(-16, 0, 0)] * 3 + [(-32, 0, 0)]),
    ],
)
def test_rope_origins_against_hand_worked_values(option, video, tracks, references):
    """Two frames on a 3 by 5 grid; two images of one subject, one of another, and a padding slot."""
    slots = rope.Slots(
        torch.tensor([[0, 1]]), torch.tensor([[2]]), torch.tensor([[0, 0, 1, -1]]), torch.tensor([[4]]), 3, 5
    )
    origins = option(slots)
    assert origins.video[0].tolist() == [[time, 0, 0] for time in video]
    assert origins.tracks[0].tolist() == [[time, 0, 0] for time in tracks]
    assert list(map(tuple, origins.references[0].tolist())) == references


@pytest.mark.parametrize("option", OPTIONS["rope"])
def test_packed_tokens_are_dense_tokens_at_the_same_positions(option):
    def tokens(chosen):
        torch.manual_seed(0)
        model = WanEncoder(replace(UNIFIED, rope=option, layout=chosen))
        streams = model(*given(model, [clip_with(3)], [0])).streams
        return [
            {
                (*position.tolist(), *patch.tolist())
                for position, patch in zip(s.positions[0], s.patches[0], strict=True)
            }
            for s in (streams.tracks, streams.references)
        ]

    for packed, dense in zip(tokens(layout.Packed(5)), tokens(layout.Dense(5)), strict=True):
        assert packed and packed < dense


def test_packing_keeps_a_cut_outs_box_and_a_whole_first_frame():
    image = torch.full((4, 32, 32), 255, dtype=torch.uint8)
    image[3] = 0
    image[:, 7:17, 16:24] = 200  # rows 0 to 2 and column 2 of the 8-pixel tokens
    clip = clip_with(1)
    clip = replace(clip, subjects=[replace(clip.subjects[0], reference_sets=[[image]])], first_frame=clip.video[0])
    model = WanEncoder(replace(UNIFIED, rope=rope.ConditionAwareRoPE(0, 0)))
    references = model(*given(model, [clip], [0])).streams.references
    assert references.positions[0, :3, 1:].tolist() == [[0, 2], [1, 2], [2, 2]]
    assert references.frames[0].tolist() == [0] * 3 + [1] * 16


def test_a_clean_prediction_gives_the_velocity_that_leads_to_it():
    model, plain = transformer(shape=replace(SHAPE, prediction="clean")), transformer()
    noise, timestep, conditions = given(model, [clip_with(1)], [0])
    torch.testing.assert_close(noise - 0.7 * model(noise, timestep, conditions), plain(noise, timestep, conditions))


def test_a_local_start_attends_to_its_own_place(monkeypatch):
    torch.manual_seed(0)
    model, seen = WanTransformer(Architecture(replace(SHAPE, width=48, rope_theta=100.0))), []
    start_local(model, [1])
    attention = torch.nn.functional.scaled_dot_product_attention

    def spy(query, key, *rest):
        seen.append(query @ key.mT)
        return attention(query, key, *rest)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", spy)
    latents = torch.randn(1, 96, 2, 8, 8)
    model(latents, torch.tensor([500.0]), Conditions.of_text(torch.zeros(1, 10, 8), latents))
    at_home = (seen[0][0].argmax(-1) == torch.arange(32)).float().mean(-1)
    assert at_home[0] > 0.5 and at_home[1] < 0.2  # by chance, 1 in 32
