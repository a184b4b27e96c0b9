"""Each metric against hand-worked values."""

import math
from dataclasses import replace

import pytest
import torch
from blocks import (
    BLUE,
    GREEN,
    RED,
    WORK,
    YELLOW,
    BlobFaces,
    Blobs,
    Colours,
    Outlines,
    Redness,
    block,
    clip_of,
    film,
    swatch,
)
from skimage import data
from torchmetrics import MetricCollection
from torchvision.transforms.v2 import functional as vision

from components.clip import CAMERA, ClipSubject
from components.errors import InputError
from components.metrics.perception import GivenBoxes
from components.metrics.scoring import score_clip
from components.perception import ModelError
from omnishuttle import metrics
from omnishuttle.metrics import Score, Viewing

LEFT, RIGHT = (4, 4, 20, 20), (40, 4, 56, 20)
HALF = math.sqrt(0.5)  # the cosine of yellow with red, or with green


def assessed(metric, frames, clip):
    return metric.assess(Viewing(film(frames), clip))


def test_a_missed_subject_scores_zero_and_is_counted():
    frames, clip = [[(YELLOW, LEFT)], []], clip_of(block(RED, (4, 4, 20, 36)))
    assert assessed(metrics.RegionSimilarity(Blobs(), Colours()), frames, clip) == pytest.approx((HALF / 2, 2, 1, 1))
    assert assessed(metrics.MeanIoU(Blobs()), frames, clip) == Score(0.25, 2, 1)


def test_frames_in_which_a_subject_is_asked_to_be_absent_are_no_misses():
    subject = replace(block(RED), boxes=torch.tensor([LEFT, [math.nan] * 4]))
    for metric in (metrics.RegionSimilarity(Blobs(), Colours()), metrics.MeanIoU(Blobs())):
        assert assessed(metric, [[(RED, LEFT)], []], clip_of(subject)) == Score(1, 1, 0)


@pytest.mark.parametrize(
    "metric",
    [metrics.RegionSimilarity(Blobs(), Colours()), metrics.FaceSimilarity(BlobFaces())],
    ids=["crops", "faces"],
)
def test_two_subjects_of_one_class_are_matched_one_to_one(metric):
    assert assessed(metric, [[(RED, LEFT)]] * 2, clip_of(block(RED), block(RED))) == Score(0.5, 4, 2)
    # Both subjects are nearest to yellow. Only one can have it, and the other is left with blue.
    two = assessed(metric, [[(BLUE, LEFT), (YELLOW, RIGHT)]] * 2, clip_of(block(RED), block(GREEN)))
    assert two.value == pytest.approx(HALF / 2)
    # Taking the best pair first, yellow for yellow, would leave red with green.
    best = assessed(metric, [[(GREEN, LEFT), (YELLOW, RIGHT)]] * 2, clip_of(block(YELLOW), block(RED)))
    assert best.value == pytest.approx(HALF)


def test_one_box_serves_one_subject():
    clip = clip_of(block(RED, LEFT), block(GREEN, (4, 4, 20, 36)))
    assert assessed(metrics.MeanIoU(Blobs()), [[(RED, LEFT)]] * 2, clip) == Score(0.5, 4, 2)


def test_a_background_is_the_whole_frame_and_an_unknown_name_is_never_found():
    clip = clip_of(block(RED, name="meadow", domain="background"), block(RED, name="gnu"))
    for metric in (
        metrics.RegionSimilarity(Blobs(), Colours()),
        metrics.SegmentSimilarity(Blobs(), Outlines(), Colours(), 2),
    ):
        assert assessed(metric, [[(RED, LEFT), (GREEN, RIGHT)]] * 2, clip) == pytest.approx((HALF / 2, 4, 2, 1))


def test_an_opposite_look_is_no_worse_than_a_miss_and_a_broken_model_is_no_score():
    def opposite(images):
        return torch.tensor([[1.0 if len(image) == 4 else -1.0] for image in images])

    frames, clip = [[(RED, LEFT)]] * 2, clip_of(block(RED))
    assert assessed(metrics.RegionSimilarity(Blobs(), opposite), frames, clip).value == 0
    broken = {"r": metrics.RegionSimilarity(Blobs(), lambda images: torch.full((len(images), 2), math.nan))}
    with pytest.raises(ModelError):
        score_clip(broken, film(frames), clip)
    told = []
    assert score_clip(broken, film(frames), clip, told.append) == {"r": 0, "r/single": 0} and len(told) == 1


def test_segmenting_leaves_out_what_shares_the_box_and_an_empty_mask_is_a_miss():
    mixed, clip = [(RED, LEFT), (GREEN, (12, 4, 20, 20))], clip_of(block(RED))
    segmented = metrics.SegmentSimilarity(Blobs(), Outlines(), Colours(), frames=2)
    assert assessed(metrics.RegionSimilarity(Blobs(), Colours()), [mixed] * 2, clip).value == pytest.approx(HALF)
    assert assessed(segmented, [mixed, [(GREEN, LEFT)]], clip) == Score(0.5, 2, 1)
    assert assessed(segmented, [[], []], clip) == Score(0, 2, 2)


def test_sixteen_frames_are_spread_evenly():
    frames = [[(RED, LEFT)] if number % 2 == 0 else [] for number in range(31)]
    metric = metrics.SegmentSimilarity(Blobs(), Outlines(), Colours())
    assert assessed(metric, frames, clip_of(block(RED), frames=31)) == Score(1, 16, 0)


def test_swaps_are_told_by_the_asked_boxes():
    metric, clip = metrics.IdentitySwap(Blobs(), Colours()), clip_of(block(RED, LEFT), block(GREEN, RIGHT))
    right, swapped, cloned = ([(a, LEFT), (b, RIGHT)] for a, b in ((RED, GREEN), (GREEN, RED), (RED, RED)))
    assert [assessed(metric, [frame] * 2, clip).value for frame in (right, swapped, cloned, [])] == [0, 1, 0.5, 1]
    anywhere = clip_of(block(RED), block(GREEN))
    assert [assessed(metric, [frame] * 2, anywhere).value for frame in (swapped, cloned)] == [0, 0.5]
    assert assessed(metric, [right] * 2, clip_of(block(RED))) is None


def test_only_references_with_a_face_ask_for_one():
    metric, frames = metrics.FaceSimilarity(BlobFaces()), [[(RED, LEFT)]] * 2
    assert assessed(metric, frames, clip_of(block((0, 0, 0)), block(RED, domain="object"))) is None
    assert assessed(metric, frames, clip_of(block((0, 0, 0)), block(RED, domain="human"))) == Score(1, 2, 0)


def test_frames_against_the_prompt_and_the_edited_references():
    frames, clip = [[(RED, LEFT)], [(YELLOW, LEFT)]], clip_of(block(BLUE))
    assert assessed(metrics.PromptSimilarity(Colours()), frames, clip).value == pytest.approx((1 + HALF) / 2)
    edit = metrics.EditSimilarity(Colours(), lambda _: [swatch(GREEN), swatch(BLUE)], 2, "in_domain")
    assert assessed(edit, frames, clip).value == pytest.approx(HALF / 4)
    assert assessed(edit, frames, replace(clip, tags=("in_domain",))) is None


def flat(*levels):
    return torch.tensor(levels, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 3, 4, 4)


def test_aesthetics_clips_the_video_s_mean_and_not_each_frame():
    scores = [
        metrics.Aesthetics(Redness(), 2).score(flat(*pair), clip_of()) for pair in ((20, 200), (0, 40), (200, 200))
    ]
    assert scores == pytest.approx([0.5, 0, 1])


def test_smoothness_flags_both_sides_of_each_jump():
    # The windows' means are 0 0 0 0 1 2 3 3 3 3, so frames 3 to 6 lie beside a jump.
    metric = metrics.MotionSmoothness(Redness())
    assert metric.score(flat(*[0] * 5, *[60] * 5), clip_of(frames=10)) == pytest.approx(0.6)
    assert metric.score(flat(9, 9, 9), clip_of(frames=3)) == 1 and metric.score(flat(9), clip_of(frames=1)) == 0


def test_a_lost_point_is_as_wrong_as_the_diagonal():
    tracks = torch.tensor([[[10.0, 10], [13, 14], [math.nan, math.nan]], [[30, 30], [30, 30], [30, 30]]])
    clip = clip_of(frames=3, tracks=tracks, track_owners=torch.tensor([CAMERA, CAMERA]))
    found = tracks[:, :1].repeat(1, 3, 1)
    found[1, 2] = math.nan
    assert metrics.EndPointError(lambda *_: found).score(film([[]] * 3), clip) == pytest.approx((5 + 0 + 80) / 3)


class Grader:
    def __init__(self):
        self.questions = []

    def choose(self, images, prompt, options):
        self.questions.append(prompt)
        return "5" if images[1].any() else "2"


def test_the_judge_s_rubric_can_be_replaced(tmp_path):
    path, judge = tmp_path / "rubric.txt", Grader()
    path.write_bytes("\ufeffIs {subject} in {prompt}? {json}\r\n".encode())
    metric = metrics.JudgeScore(judge, str(path), frames=16)
    score = assessed(metric, [[(RED, LEFT)], []], clip_of(block(RED), prompt="a \\1 {subject}"))
    assert (
        score.value == pytest.approx((15 + 0.25) / 16)
        and judge.questions == ["Is block in a \\1 {subject}? {json}"] * 2
    )
    for content, message in ((b"No blank.", "with {prompt}"), ("{prompt}".encode("utf-16"), "UTF-8")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            metrics.JudgeScore(judge, str(path))


def photo(name):
    return torch.from_numpy(getattr(data, name)()).permute(2, 0, 1)


@pytest.mark.parametrize(
    ("change", "pasted"),
    [
        (lambda cat: vision.resize(cat, [120, 100]), 1),
        (lambda cat: vision.adjust_brightness(cat.flip(2), 0.7), 1),
        (lambda cat: vision.rotate(cat, 25, vision.InterpolationMode.BILINEAR), 1),
        (lambda cat: cat[:, 40:, 70:], 1),
        (
            lambda cat: vision.elastic(
                cat, torch.linspace(0, 12, 200).sin().view(1, -1, 1, 1).expand(1, 200, 200, 2) / 15
            ),
            0,
        ),
        (lambda cat: photo("astronaut")[:, :200, 120:320], 0),
        (torch.zeros_like, 0),
    ],
    ids=["stretched", "mirrored and dimmed", "turned", "partly out of view", "bent", "another", "blank"],
)
def test_a_rigid_paste_is_told_from_a_changed_subject(change, pasted):
    cat, frame = photo("chelsea")[:, 60:260, 130:330], photo("coffee")[:, :300, :400].clone()
    disc = (torch.cartesian_prod(*[torch.arange(200.0) - 99.5] * 2).norm(dim=1) < 100).view(1, 200, 200)
    shown = change(cat)
    height, width = shown.shape[1:]
    frame[:, 50 : 50 + height, 80 : 80 + width] = shown
    box = torch.tensor([[77.0, 54, 83 + width, 48 + height]])  # a detector is a little off
    subject = ClipSubject("cat", "object", [[torch.cat([cat, 255 * disc.byte()])]], box)
    assert metrics.CopyPaste(GivenBoxes(), 1).score(frame[None], clip_of(subject, frames=1, size=(400, 300))) == pasted


def test_an_empty_video_is_not_free_of_pastes():
    assert assessed(metrics.CopyPaste(Blobs(), 2), [[], []], clip_of(block(RED))) == Score(1, 2, 2)


def test_metrics_share_detections_masks_and_embeddings():
    detector, embedder, segmenter = Blobs(), Colours(), Outlines()
    chosen = {
        "r": metrics.RegionSimilarity(detector, embedder),
        "swap": metrics.IdentitySwap(detector, embedder),
        "miou": metrics.MeanIoU(detector, frames=2),
        "i": metrics.SegmentSimilarity(detector, segmenter, embedder),
        "other i": metrics.SegmentSimilarity(detector, segmenter, lambda images: torch.ones(len(images), 1)),
    }
    WORK.clear()
    score_clip(
        chosen,
        film([[(RED, LEFT), (YELLOW, RIGHT)]] * 3),
        clip_of(block(RED, LEFT, 3), block(YELLOW, RIGHT, 3), frames=3),
    )
    assert (WORK["Blobs"], WORK["Blobs calls"], WORK["Outlines"], WORK["Outlines calls"]) == (3, 1, 3, 1)
    assert WORK["Colours"] == 2 * (6 + 2)  # crops and references, whole and cut out


def test_a_collection_keeps_metrics_apart_that_agree_on_the_first_case():
    both = MetricCollection({"r": metrics.RegionSimilarity(Blobs(), Colours()), "miou": metrics.MeanIoU(Blobs())})
    for case, box in enumerate([LEFT, RIGHT]):
        both.update(film([[(RED, box)]] * 2), clip_of(block(RED, LEFT)), case)
    assert {name: float(value) for name, value in both.compute().items()} == {"r": 1, "miou": 0.5}


def rank(number, store, results):
    torch.distributed.init_process_group("gloo", f"file://{store}", world_size=3, rank=number)
    metric = metrics.MeanIoU(Blobs())
    for case in [(0, 1, 2), (0,), ()][number]:  # case 0 is scored twice, and the last rank has none
        metric.update(film([[(RED, RIGHT if case else LEFT)]] * 2), clip_of(block(RED, LEFT)), case)
    results[number] = metric.compute()


def test_ranks_agree_and_count_each_case_once(tmp_path):
    results = torch.zeros(3).share_memory_()
    torch.multiprocessing.start_processes(rank, (tmp_path / "store", results), 3, start_method="fork")
    assert results.tolist() == pytest.approx([1 / 3] * 3)
