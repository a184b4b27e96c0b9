from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
import torch
from small import world

from components.metrics.scoring import by_metric, means, score_clip
from datamodules.world.identity import PATTERNS
from datamodules.world.identity_metrics import Identity
from datamodules.world.painting import paint_video
from datamodules.world.palette import STYLES
from omnishuttle.catalogue import Catalogue
from omnishuttle.evaluation.choosing import build_metrics

CASES = range(40)
TEST = world("test")
METRICS = build_metrics(Catalogue().compose("train")[0]["data"]["metrics"])


def scores(video_of):
    return means(by_metric({str(case): score_clip(METRICS, video_of(case), TEST.clip(case)) for case in CASES}))


def repainted(case, change):
    script = TEST.script(case)
    return paint_video(
        replace(script, actors=[change(n, actor) for n, actor in enumerate(script.actors)]), TEST.format
    )[0]


def test_true_videos_score_near_the_best():
    best = scores(lambda case: TEST.clip(case).video)
    assert best["identity"] == best["identity_anywhere"] == best["domain_accuracy"] == 1
    assert best["miou"] > 0.97 and best["hue_similarity"] > 0.9 and best["epe"] < 0.1


def test_other_subjects_in_the_right_places_score_near_chance():
    def with_strangers(case):
        strangers = TEST.script(case + 100).actors
        return repainted(case, lambda n, actor: replace(actor, identity=strangers[n % len(strangers)].identity))

    chance = scores(with_strangers)
    assert chance["identity"] < 0.25 and chance["identity_anywhere"] < 0.45
    assert chance["miou"] < 0.4 and chance["hue_similarity"] < 0.65


def test_another_clip_fails_every_score():
    wrong = scores(lambda case: TEST.clip(case + 100).video)
    assert wrong["identity"] < 0.05 and wrong["miou"] < 0.15 and wrong["domain_accuracy"] < 0.35 and wrong["epe"] > 2.5


def test_wrong_styles_are_seen_and_leave_the_hues_alone():
    styles = list(STYLES)
    wrong = scores(lambda case: repainted(case, lambda _, a: replace(a, style=styles[styles.index(a.style) - 1])))
    assert wrong["domain_accuracy"] == 0 and wrong["miou"] > 0.97


def test_boxes_alone_do_not_give_away_the_markers_or_the_camera():
    def unmoved(case):
        script = TEST.script(case)
        actors = [replace(a, marker=a.corners + a.marker[0] - a.corners[0]) for a in script.actors]
        still = replace(script, actors=actors, camera=script.camera[[0] * 5], pebbles=script.pebbles[:, [0] * 5])
        return paint_video(still, TEST.format)[0]

    result = scores(unmoved)
    assert result["miou"] > 0.95 and result["epe_subjects"] > 2 and result["epe_camera"] > 2


def test_a_blank_video_gets_the_worst_values():
    blank = scores(lambda case: torch.full((5, 3, 32, 32), 112, dtype=torch.uint8))
    assert blank["identity"] == blank["miou"] == blank["domain_accuracy"] == blank["hue_similarity"] == 0


def test_test_identities_are_never_trained_on_and_prompts_do_not_tell_them():
    trained, tested = ([source.script(case) for case in range(600)] for source in (world(frames=1), TEST))
    seen, unseen = ({actor.identity for script in scripts for actor in script.actors} for scripts in (trained, tested))
    assert len(seen) > 300 and len(unseen) > 100 and not seen & unseen
    assert {len(script.actors) for script in tested} == {1, 2, 3}
    words = {word.strip(",") for script in tested for word in script.prompt.split()}
    assert len(words) == 4 + 4 + 4 + 1 and not words & set(PATTERNS)


def test_references_vary_and_are_sometimes_partial():
    clips = [TEST.clip(case) for case in CASES]
    assert {tag for clip in clips for tag in clip.tags} == {"in_domain", "cross_domain", "partial"}
    for clip in clips:
        assert ("partial" in clip.tags) == any(len(subject.reference_sets[0]) == 2 for subject in clip.subjects)
        assert not any(torch.equal(*(images[0] for images in subject.reference_sets)) for subject in clip.subjects)


def test_a_metric_counts_each_case_once():
    metric, clips = Identity(), [TEST.clip(0), TEST.clip(1)]
    for case, video in ((0, clips[0].video), (1, 0 * clips[1].video), (0, clips[0].video)):
        metric.update(video, clips[case], case)
    assert metric.compute().item() == pytest.approx(fmean([1, 0]))


def test_an_outsider_changes_only_that_subject():
    clip = next(clip for clip in map(TEST.clip, CASES) if len(clip.subjects) == 3)
    changed = (TEST.replaced(int(clip.id[-4:]), clip, 1, np.random.default_rng(0)) != clip.video).any(1)
    assert changed.any() and not (changed & ~clip.subjects[1].masks).any()
