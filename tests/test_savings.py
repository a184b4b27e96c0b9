"""What the transformer leaves out, keeps or reuses in order to be fast."""

from dataclasses import replace

import pytest
import torch
from small import SHAPE, clip_with, transformer
from test_transformer import given, varied_clips
from torch.utils.flop_counter import FlopCounterMode

from components import layout, rope
from components.sampling import Experts, Sampler
from components.wan.attention import attend
from components.wan.copies import Copies, collapse_text, slot_counts
from components.wan.execution import Execution

RELEASE_LIKE = {"rope": rope.ConditionAwareRoPE(-16, -32), "layout": layout.Dense(6)}


def output_and_gradients(model, inputs):
    model.zero_grad()
    output = model(*inputs)
    output.square().mean().backward()
    return output.detach(), [parameter.grad for parameter in model.parameters()]


def products(work):
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


@pytest.mark.parametrize("repeat", [False, True])
def test_a_key_that_counts_n_times_is_n_keys(repeat):
    query, key, value = torch.randn(3, 2, 4, 8, generator=torch.Generator().manual_seed(0))
    copies, spelt_out = Copies.of(torch.tensor([[1, 3, 0, 2]] * 2), repeat), [0, 1, 1, 1, 3, 3]
    assert (copies.bias is None) == repeat
    expected = attend(query, key[:, spelt_out], value[:, spelt_out], 2, Copies())
    torch.testing.assert_close(attend(query, key, value, 2, copies), expected)


def test_only_padding_at_one_origin_is_merged():
    origins = torch.tensor([[[5, 0, 0], [5, 0, 0], [5, 0, 0], [7, 0, 0], [5, 0, 0]]])
    assert slot_counts(origins, torch.tensor([[False, False, True, True, True]])).tolist() == [[1, 1, 2, 1, 0]]


def test_text_is_cut_after_the_longest_prompt():
    text = torch.zeros(2, 10, 3)
    text[0, 1], text[1, 3] = 1, 1
    kept, copies = collapse_text(text)
    assert kept.shape[1] == 5 and copies.bias.exp().round().flatten().tolist() == [1, 1, 1, 1, 6]
    assert collapse_text(torch.ones(1, 4, 3))[1] == Copies()


def test_what_is_left_out_changes_neither_output_nor_gradients(monkeypatch):
    model = transformer(**RELEASE_LIKE)
    inputs = given(model, varied_clips(), [0, 1, 2, 3])
    quick, cost = output_and_gradients(model, inputs), products(lambda: model(*inputs))
    monkeypatch.setattr("components.wan.streams.slot_counts", lambda origins, padding: torch.ones_like(padding).long())
    monkeypatch.setattr("components.wan.transformer.collapse_text", lambda text: (text, Copies()))
    model.video_only = False
    torch.testing.assert_close(quick, output_and_gradients(model, inputs), atol=1e-5, rtol=1e-4)
    assert cost < products(lambda: model(*inputs))


def test_more_room_means_less_work_and_the_same_gradients():
    model = transformer()
    inputs, costs = given(model, [clip_with(2)], [0]), []
    expected = output_and_gradients(model, inputs)
    a_width = 4 * SHAPE.width * 64
    for kept_bytes in (0, 4 * a_width, 9 * a_width, 1e12, None):
        Execution(kept_bytes).apply(model)
        torch.testing.assert_close(output_and_gradients(model, inputs), expected)
        costs.append(products(lambda: output_and_gradients(model, inputs)))
    assert costs[0] > costs[1] > costs[2] > costs[3] < 1.02 * costs[4]


def sampled(model, clips, seeds, **settings):
    noise, _, conditions = given(model, clips, seeds)
    sampler = replace(Sampler("euler", 12, 1.0, 2.0), **settings)
    return sampler(Experts([model]), noise, conditions, torch.zeros_like(conditions.text))


def test_the_step_cache_skips_blocks_only_within_its_tolerance():
    model, calls = transformer(), []
    model.blocks[-1].register_forward_hook(lambda *_: calls.append(1))
    exact = sampled(model, [clip_with(2)], [0])
    torch.testing.assert_close(sampled(model, [clip_with(2)], [0], step_cache=1e-6), exact, atol=1e-4, rtol=1e-4)
    assert len(calls) == 2 * 2 * 12
    sampled(model, [clip_with(2)], [0], step_cache=1e6)
    assert len(calls) == 2 * 2 * 12 + 2  # once for each guidance branch


def test_a_cached_sample_is_the_same_alone_and_in_a_batch():
    model, clips = transformer(), varied_clips()
    together = sampled(model, clips, [0, 1, 2, 3], step_cache=0.6)
    assert not torch.allclose(together, sampled(model, clips, [0, 1, 2, 3]), atol=1e-3)
    for seed, clip in enumerate(clips):
        alone = sampled(model, [clip], [seed], step_cache=0.6)[0]
        torch.testing.assert_close(together[seed, :, : alone.shape[1]], alone, atol=1e-4, rtol=1e-4)
