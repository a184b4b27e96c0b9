from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from small import FORMAT, clip_with, world

from components.clip import CAMERA, Clip
from datamodules.augmentation import ReferenceAugmentation
from datamodules.examples import Dropping, Examples
from datamodules.mixture import Mixture, WithStills
from datamodules.track_sampling import TrackSampling


def examples(seed=0, **settings):
    return Examples(Mixture([world()], [1], seed), seed, **settings)


def test_a_mixture_keeps_its_weights_and_visits_every_clip_before_any_twice():
    small, large = range(6), range(50)
    draws = [Mixture([small, large], [1, 3], seed=0)[number] for number in range(200)]
    assert Counter(len(source) for source, _ in draws) == {6: 50, 50: 150}
    visits = [index for source, index in draws if source is small]
    assert sorted(visits[:6]) == sorted(visits[6:12]) == list(small)
    assert len({tuple(visits[start : start + 6]) for start in range(0, 48, 6)}) > 1


def test_a_sample_depends_on_seed_and_number_alone():
    def drawn(source, numbers):
        batch = source.collate([source[number] for number in numbers][-1:])
        return batch.seeds, batch.inputs.references.tolist(), batch.inputs.tracks.nan_to_num().tolist()

    settings = {"augmentation": ReferenceAugmentation(1.0)}
    first = drawn(examples(**settings), [7])
    torch.manual_seed(123)
    assert drawn(examples(**settings), [3, 9, 7]) == first
    assert drawn(examples(seed=1, **settings), [7]) != first


def test_conditions_are_dropped_at_their_rates_and_independently():
    source = examples(dropping=Dropping(prompt=0.1, references=0.2, boxes=0.5, tracks=0.5))
    shown = [source[number].shown for number in range(500)]
    boxes, tracks = np.array([(clip.subjects[0].boxes is None, not len(clip.tracks)) for clip in shown]).T
    rates = [
        np.mean([not clip.prompt for clip in shown]),
        np.mean([not clip.subjects[0].reference_sets for clip in shown]),
        *(boxes.mean(), tracks.mean(), (boxes & tracks).mean()),
    ]
    assert rates == pytest.approx([0.1, 0.2, 0.5, 0.5, 0.25], abs=0.07)


def test_the_first_frame_takes_the_references_place():
    example = examples(dropping=Dropping(first_frame=1))[0]
    assert torch.equal(example.shown.first_frame, example.truth.video[0])
    assert not any(subject.reference_sets for subject in example.shown.subjects)


def test_whole_steps_take_stills_and_can_go_without_ccl():
    mixture = WithStills(Mixture([world(size=4)], [1], 0), Mixture([world(frames=1, size=12)], [1], 0), 0.75, batch=2)
    source = Examples(mixture, 0, cross_pair=True, cross_pair_stills=False)
    steps = [source.collate([source[2 * step], source[2 * step + 1]]) for step in range(8)]
    assert [step.inputs.frames.tolist() for step in steps] == [[5, 5], [1, 1], [1, 1], [1, 1]] * 2
    assert [step.other is not None for step in steps] == [True, False, False, False] * 2
    assert len({(name, step.video.shape[1]) for step in steps for name in step.ids}) == 16


def dense_tracks():
    points = torch.cartesian_prod(*[torch.arange(0.5, 32, 2)] * 2)
    owners = torch.where((points < 8).all(1), 0, CAMERA)
    return Clip("dense", "", FORMAT, tracks=points[:, None].repeat(1, 5, 1), track_owners=owners)


def test_grid_sampling_takes_one_track_per_cell():
    clip = dense_tracks()
    chosen = TrackSampling(object_aware=0, grid=(4, 4), least_kept=1)(clip, np.random.default_rng(0))
    assert len(chosen) == len({tuple(cell) for cell in (clip.tracks[chosen, 0] // 8).tolist()}) == 16


def test_object_aware_sampling_stays_on_subjects_and_is_thinned():
    clip, sampling = dense_tracks(), TrackSampling(object_aware=1, least_kept=0.25)
    draws = [sampling(clip, np.random.default_rng(seed)) for seed in range(60)]
    assert all((clip.track_owners[chosen] == 0).all() for chosen in draws)
    counts = sorted(map(len, draws))
    assert 4 <= counts[0] <= 6 and 14 <= counts[-1] <= 16


def test_augmentation_moves_the_subject_and_leaves_the_background_white():
    image = clip_with(1).subjects[0].reference_sets[0][0]
    assert ReferenceAugmentation(0.0)(image, np.random.default_rng(0)) is image
    for seed in range(10):
        changed = ReferenceAugmentation(1.0)(image, np.random.default_rng(seed))
        assert not torch.equal(changed[3], image[3]) and changed[3].any()
        assert (changed[:3, changed[3] == 0] == 255).all()


def test_scene_variants_keep_tracks_with_their_subjects(tmp_path):
    from PIL import Image

    from components.geometry import Geometry
    from datamodules.scene_files import SceneFiles

    Image.new("RGB", (32, 32)).save(tmp_path / "still.png")
    subjects = ", ".join(f"{{name: s{n}, tracks: [{{0: [{n}, 0]}}]}}" for n in range(3))
    (tmp_path / "s.yaml").write_text(
        f"prompt: x\nvideo: still.png\nsubjects: [{subjects}]\ncamera: {{tracks: [{{0: [9, 9]}}]}}"
    )
    source, orders = SceneFiles(replace(FORMAT, frames=1), Geometry(), str(tmp_path / "s.yaml")), set()
    for variant in range(20):
        clip = source.clip(0, variant)
        orders.add(tuple(subject.name for subject in clip.subjects))
        assert [clip.subjects[owner].name for owner in clip.track_owners[:3]] == ["s0", "s1", "s2"]
        assert clip.track_owners[3] == CAMERA
    assert len(orders) > 3

    (tmp_path / "s.yaml").write_text(f"ordered: true\nprompt: x\nvideo: still.png\nsubjects: [{subjects}]")
    source = SceneFiles(replace(FORMAT, frames=1), Geometry(), str(tmp_path / "s.yaml"))
    assert {tuple(subject.name for subject in source.clip(0, n).subjects) for n in range(20)} == {("s0", "s1", "s2")}
