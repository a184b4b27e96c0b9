"""The benchmark's two sides do the same work, and it runs. Nothing here is timed against a limit."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.cases import CASES, Bench
from benchmarks.flops import block_flops, dense_tokens, our_tokens
from benchmarks.ours import our_step
from benchmarks.peers import peer_step
from benchmarks.workload import NEGATIVE_TOKENS, PROMPT_TOKENS
from components.geometry import ClipFormat

BENCH = Bench("cpu", ClipFormat(32, 48, 5, 16), bf16=False)


def products(step):
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops()


def test_the_formula_gives_what_each_sides_block_computes():
    case = CASES["sample_plain"]
    tokens = dense_tokens(case.work, BENCH.format)
    assert tokens == our_tokens(case, BENCH.format) == 2 * 2 * 3
    one, two = (products(peer_step("diffusers", case.work, BENCH, depth)) for depth in (1, 2))
    assert two - one == 2 * block_flops(tokens, tokens, 512)
    one, two = (products(our_step(case, BENCH, depth)) for depth in (1, 2))
    assert two - one == sum(block_flops(tokens, tokens, 1 + text) for text in (PROMPT_TOKENS, NEGATIVE_TOKENS))


@pytest.mark.parametrize("name", ["train_dense", "sample_released"])
def test_dense_cases_differ_from_the_peers_tokens_by_the_repeated_padding_alone(name):
    assert dense_tokens(CASES[name].work, BENCH.format) - our_tokens(CASES[name], BENCH.format) == 7 * 2 * 3
