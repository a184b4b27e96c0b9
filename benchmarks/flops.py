"""The arithmetic that each case needs, which bounds its ratio if both sides' kernels are equally fast."""

from dataclasses import replace

import torch

from benchmarks.cases import CASES, CPU_SIZE, FULL_SIZE, TEXT_TOKENS, WAN_DEPTH, Case, Work
from benchmarks.ours import our_architecture, our_batch
from benchmarks.workload import CONDITIONER, NEGATIVE_TOKENS, PROMPT_TOKENS
from components.geometry import ClipFormat
from components.wan.transformer import WanEncoder

WIDTH, FFN_WIDTH = 1536, 8960


def dense_tokens(work: Work, format: ClipFormat) -> int:
    return work.latent_frames(format) * (format.height // 16) * (format.width // 16)


@torch.no_grad()
def our_tokens(case: Case, format: ClipFormat, subjects: int = 2, tracks: int = 32) -> int:
    """What a model without blocks lays out."""
    architecture = our_architecture(case)
    model = WanEncoder(replace(architecture, shape=replace(architecture.shape, depth=0)))
    conditions = CONDITIONER(our_batch(case, architecture, format, "cpu", subjects, tracks).inputs, model.injection)
    return model(conditions.boxes, torch.ones(1), conditions).streams.counts.shape[1]


def block_flops(outputs: int, tokens: int, text: int) -> int:
    """The matrix products of one block's forward pass, at two operations a multiplication."""
    projections = 2 * WIDTH**2 * (3 * tokens + 3 * outputs + 2 * text)
    return projections + 4 * WIDTH * outputs * (FFN_WIDTH + tokens + text)


def passes(work: Work) -> int:
    """In forward passes. A backward pass counts as two, and what is recomputed as none."""
    return 3 + work.ccl if work.training else 2


def peer_flops(work: Work, format: ClipFormat) -> int:
    """With the forward pass that its checkpointing repeats."""
    tokens = dense_tokens(work, format)
    return (passes(work) + work.training) * WAN_DEPTH * block_flops(tokens, tokens, TEXT_TOKENS)


def our_flops(case: Case, format: ClipFormat) -> int:
    tokens, video = our_tokens(case, format), dense_tokens(Work(False), format)
    text = 1 + (PROMPT_TOKENS if case.work.training else (PROMPT_TOKENS + NEGATIVE_TOKENS) // 2)
    return passes(case.work) * ((WAN_DEPTH - 1) * block_flops(tokens, tokens, text) + block_flops(video, tokens, text))


def main() -> None:
    for format in (CPU_SIZE, FULL_SIZE):
        for name, case in CASES.items():
            theirs, ours = peer_flops(case.work, format), our_flops(case, format)
            print(
                f"{name} at {format.height}x{format.width}: {dense_tokens(case.work, format):,} tokens against our "
                f"{our_tokens(case, format):,}; {theirs / 1e12:.0f} TFLOP against {ours / 1e12:.0f}: "
                f"{theirs / ours:.2f}x"
            )


if __name__ == "__main__":
    main()
