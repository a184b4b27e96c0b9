"""Aspect and length buckets, stills among videos, and weights."""

import json
from collections import Counter

import pytest
from footage import noise, save_video
from PIL import Image
from small import GEOMETRY

from components.geometry import ClipFormat
from datamodules.buckets import Turns, mixed
from datamodules.examples import Examples
from datamodules.loading import Batching, Passes
from datamodules.scene_files import SceneFiles
from datamodules.shapes import Shapes

FORMAT, SHAPES = ClipFormat(16, 32, 9, 8), Shapes([[16, 32], [24, 24]], [5])
# A clip's width, height and frames, and those that it should train at.
SIX = {
    "wide": ((64, 36, 12), (32, 16, 9)),
    "wide_short": ((60, 40, 8), (32, 16, 5)),
    "tall": ((36, 64, 9), (16, 32, 9)),
    "tall_tiny": ((20, 60, 4), (16, 32, 3)),
    "square": ((40, 44, 30), (24, 24, 9)),
    "photo": ((50, 40, 1), (24, 24, 1)),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    for name, ((width, height, frames), _) in SIX.items():
        if frames == 1:
            Image.fromarray(noise(height, width, 3)).save(folder / name, "PNG")
        else:
            save_video(folder / "draft.mp4", noise(frames, height, width, 3), 8).rename(folder / name)

    def of(*names):
        file = folder / f"{len(list(folder.iterdir()))}.jsonl"
        file.write_text("\n".join(json.dumps({"prompt": name, "video": name}) for name in names))
        return SceneFiles(FORMAT, GEOMETRY, str(file))

    return of


def test_six_clips_of_six_shapes_all_train_with_a_global_batch_of_four(source):
    examples, seen = Examples(mixed([source(*SIX)], [1], 0, 4, SHAPES), 0), {}
    for step in range(6):
        batch = examples.collate([examples[4 * step + slot] for slot in range(4)])
        (name,) = set(batch.inputs.prompts)
        seen[name] = (batch.video.shape[4], batch.video.shape[3], batch.video.shape[1])
        assert batch.inputs.references.shape[-2:] == batch.video.shape[-2:] and len(set(batch.seeds)) == 4
    assert seen == {name: trained for name, (_, trained) in SIX.items()}


def test_buckets_keep_the_weights_and_every_clips_share(source):
    first, second = source("wide", "wide", "wide", "photo"), source("wide", "tall")
    draws = mixed([first, second], [1, 3], 0, 4, SHAPES)
    counts = Counter((len(drawn), index) for drawn, index in map(draws.__getitem__, range(4 * 160)))
    assert counts == {**{(4, n): 40 for n in range(4)}, (2, 0): 240, (2, 1): 240}


def test_a_step_has_one_shape_and_the_same_samples_at_any_world_size_and_from_any_start(source):
    def steps(ranks, start):
        seen = {}
        for rank in range(ranks):
            draws = mixed([source(*SIX, "wide", "wide"), source("tall", "photo")], [2, 1], 0, 4, SHAPES)
            for numbers in Passes(Batching(4, ranks, 1), range(start, 30), rank):
                drawn, index = draws[numbers[0]]
                seen.setdefault(numbers[0] // 4, {})[numbers[0]] = (drawn.format, len(drawn), index)
        return seen

    alone = steps(1, 0)
    assert all(len({format for format, *_ in step.values()}) == 1 for step in alone.values())
    assert steps(2, 13) == {step: samples for step, samples in alone.items() if step >= 13}


def test_stills_among_videos_take_steps_of_their_own_that_can_go_without_ccl(source):
    examples = Examples(
        mixed([source("wide", "photo")], [1], 0, 2, Shapes()), 0, cross_pair=True, cross_pair_stills=False
    )
    batches = [examples.collate([examples[2 * step], examples[2 * step + 1]]) for step in range(2)]
    assert {(tuple(b.inputs.frames.tolist()), b.other is None) for b in batches} == {((1, 1), True), ((9, 9), False)}


def test_a_rare_bucket_gets_a_turn_at_once_and_then_no_more_than_its_share():
    turns = [Turns([2_000_000, 1, 1_000_000])[n] for n in range(3001)]
    assert Counter(which for which, _ in turns) == {0: 2000, 1: 1, 2: 1000}
    assert [before for which, before in turns if which == 2] == list(range(1000))


def test_windows_reach_from_a_videos_start_to_its_end(source):
    long = source("square", "wide_short")
    starts = {long.start(0, variant) for variant in range(100)}
    whole = long.at(ClipFormat(16, 32, 29, 8)).clip(0).video
    firsts = {next(n for n in range(29) if long.clip(0, v).video[0].equal(whole[n])) for v in range(100)}
    assert len(starts) == 6 and firsts == {0, 4, 8, 13, 17, 21}
    assert {long.start(1, variant) for variant in range(20)} == {0}
