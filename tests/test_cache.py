"""The cache of latents and text embeddings, and the stages that fill and read it."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace

import av
import pytest
import ranks
import torch
from footage import damage, noise, save_video
from PIL import Image
from safetensors.torch import load_file, save_file
from small import CONDITIONER, QUICK, console

from components.codecs.umt5 import UMT5
from components.codecs.weightless import WordEncoder
from components.errors import InputError
from datamodules.cache import Cache, CachedText
from omnishuttle.catalogue import Catalogue
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.job import WEIGHTS
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.recipe import plan
from omnishuttle.stages.sweep import Entry, Sweep
from omnishuttle.stages.worker import run_stage

CATALOGUE, ALONE = Catalogue(), Ranks("cpu", 1)
TWO_STAGES = ["lirm=none", "supervised=[video]", "max_steps=3", "stages.pretrain.stills=0", "stages.video.stills=0"]
MEDIA = {"a.mp4": (5, 32, 32), "b.mp4": (5, 32, 48), "long.mp4": (14, 48, 32), "short.mp4": (3, 32, 32)}


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    for number, (name, shape) in enumerate(MEDIA.items()):
        save_video(folder / name, noise(*shape, 3) >> number, 4)
    for number in range(2):
        Image.fromarray(noise(12, 10 + number, 4)).save(folder / f"{number}.png")
    write_scenes(folder, MEDIA)
    return folder


def write_scenes(folder, names, **prompts):
    subjects = [
        {"references": "0.png", "alternate_references": [["1.png"]], "boxes": {0: [9, 9, 20, 20], 4: [12, 9, 30, 25]}},
        {"references": "1.png", "tracks": [{0: [16, 16], 4: [20, 12]}]},
    ]
    records = ({"prompt": prompts.get(name[0], f"see {name}"), "video": name, "subjects": subjects} for name in names)
    (folder / "scenes.jsonl").write_text("\n".join(map(json.dumps, records)))


def sweep_of(data, *overrides, store="store", base=QUICK):
    own = ["frames=5", "data=scenes", f"data.path={data}/scenes.jsonl", f"store={data.parent / store}"]
    recipe = plan([*base, *own, *overrides], Ingredients(CATALOGUE))
    return Sweep([Entry(recipe, data.parent / "board")], CATALOGUE, console())


def run(job, task=ALONE):
    job.folder.path.mkdir(parents=True, exist_ok=True)
    if not job.folder.finished:
        run_stage(job, task)


def first_cache(data, *overrides, **options):
    return next(iter(sweep_of(data, *TWO_STAGES, *overrides, **options).jobs.values()))


def entries(job):
    return {(path.parts[-3], path.name): path.stat().st_mtime_ns for path in job.store.cache.glob("v1/*/*/*.pt")}


def new_entries(job):
    before = entries(job)
    run(job)
    return sorted(kind for (kind, _), _ in entries(job).items() - before.items())


@contextmanager
def without_decoding_or_encoding_text():
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in ((av, "open"), (WordEncoder, "forward"), (UMT5, "load")):
            patch.setattr(owner, name, lambda *_, name=name, **__: pytest.fail(f"training called {name}"))
        yield


def trained(sweep):
    """Each training stage's weights. Those with a cache may neither open a video nor use the text encoder."""
    weights = {}
    for job in sweep.jobs.values():
        if job.cache:
            with without_decoding_or_encoding_text():
                run(job)
        elif job.stage.kind not in ("sample", "score", "score_reward"):
            run(job)
        if job.stage.steps:
            weights[job.stage.name] = load_file(job.folder.result / WEIGHTS)
    return weights


def largest_difference(ours, theirs):
    assert ours.keys() == theirs.keys()
    return max(
        float((tensor - theirs[stage][name]).abs().max()) for stage in ours for name, tensor in ours[stage].items()
    )


EVERYTHING = [
    *(f"stages.{name}.batch=4" for name in ("pretrain", "image", "video", "reward_model", "feedback")),
    *(f"stages.{name}.stills=0.3" for name in ("pretrain", "video", "reward_model")),
    *("dropping.prompt=0.3", "dropping.first_frame=0.3", "augmentation.probability=0.5"),
    *("sampler.steps=2", "sampler.guidance=2", "sampler.negative_prompt=blurred", "optimiser.warmup=0"),
    *("run.validate_steps=9", "run.validate_cases=1", "stages.pairs.scenes=2", "stages.pairs.test_scenes=1"),
]


def test_every_kind_of_stage_trains_from_the_cache_alone_and_to_the_same_weights(data):
    write_scenes(data, [*MEDIA, "0.png"])
    overrides = [*EVERYTHING, "max_steps=4", "buckets.sizes=[[24,40]]"]
    cached, plain = sweep_of(data, *overrides), sweep_of(data, *overrides, "run.cache=false", store="plain")
    ours = trained(cached)
    assert list(ours) == ["pretrain", "image", "video", "reward_model", "feedback"]
    assert {key for key in cached.jobs if not key.startswith("cache_")} == set(plain.jobs)
    assert largest_difference(ours, trained(plain)) == 0


def test_wans_encoders_give_the_same_weights_from_the_cache(data, miniature_wan):
    base = [item for item in QUICK if not item.startswith("backbone.")]
    overrides = [*EVERYTHING, "backbone=wan", f"backbone.source={miniature_wan}", "lirm=none", "supervised=[video]"]
    overrides += ["optimiser.name=adamw", "stages.video.lr=1e-3", "run.micro_batch=1"]
    ours = trained(sweep_of(data, *overrides, base=base))
    assert largest_difference(ours, trained(sweep_of(data, *overrides, "run.cache=false", store="b", base=base))) == 0


def test_buckets_from_the_cache_resume_on_two_zero3_ranks_as_on_one(data):
    write_scenes(data, [*MEDIA, "0.png"])
    own = ["lirm=none", "buckets={sizes:[[24,40],[40,24]],frames:[3]}", "stages.video.steps=6", "run.workers=1"]
    *earlier, job = list(sweep_of(data, *own, base=[*ranks.SMALL, ranks.SHAPE]).jobs.values())[:4]
    for other in earlier:
        run(other)
    sharded = ranks.varied(job, data / "sharded", "zero3")
    sharded.store.cache.symlink_to(job.store.cache)
    assert ranks.attempt(sharded, 1, [ranks.StopAt(2)]) == ["killed"]
    assert ranks.distance(ranks.trained(job, 1, [ranks.Watch()]), ranks.trained(sharded, 2)) < 1e-5
    assert len({watched["noisy"].shape for watched in ranks.Watch.kept(job)["passes"]}) == 5


def test_a_change_rebuilds_just_the_entries_that_it_touches(data):
    write_scenes(data, ["a.mp4", "b.mp4"])
    assert new_entries(first_cache(data)) == ["latents"] * 2 + ["text"] * 3
    assert new_entries(first_cache(data, "seed=1")) == []
    write_scenes(data, ["a.mp4", "b.mp4"], a="another caption")
    assert new_entries(first_cache(data)) == ["text"]
    save_video(data / "b.mp4", 255 - noise(5, 32, 48, 3), 4)
    assert new_entries(first_cache(data)) == ["latents"]
    assert new_entries(first_cache(data, "width=48")) == ["latents"] * 2
    assert new_entries(first_cache(data, "backbone.codec.gain=2")) == ["latents"] * 2
    assert new_entries(first_cache(data, "backbone.shape.text_length=9")) == ["text"] * 3


def test_new_encoder_weights_in_the_same_folder_give_new_entries_and_a_new_stage(data, miniature_wan):
    write_scenes(data, ["a.mp4"])
    wan, base = shutil.copytree(miniature_wan, data / "wan"), [o for o in QUICK if not o.startswith("backbone.")]

    def stages():
        return list(sweep_of(data, *TWO_STAGES, "backbone=wan", f"backbone.source={wan}", base=base).jobs.values())

    filling, training, *_ = stages()
    run(filling)
    (file,) = wan.glob("vae/*.safetensors")
    save_file({name: tensor * 1.01 for name, tensor in load_file(file).items()}, file)
    refilling, retraining, *_ = stages()
    assert new_entries(refilling) == ["latents"] and retraining.stage.key != training.stage.key


def test_rows_share_a_caching_stage_and_the_built_in_world_has_none(data):
    def caches(sweep):
        return [key for key, job in sweep.jobs.items() if job.array]

    assert len(ours := caches(sweep_of(data, *TWO_STAGES))) == 2
    assert ours == caches(sweep_of(data, *TWO_STAGES, "rope=dual_per_image", "mot=shared", "stages.video.lr=0.1"))
    recipe = plan([*QUICK, f"store={data}/world"], Ingredients(CATALOGUE))
    assert not caches(Sweep([Entry(recipe, data)], CATALOGUE, console())) and not (data / "world").exists()


def test_tasks_share_the_work_and_a_lost_entry_is_made_again(data):
    filling, training, *_ = sweep_of(data, *TWO_STAGES).jobs.values()
    run(filling, Ranks("cpu", 2, rank=1))
    assert not filling.folder.finished
    run(filling, Ranks("cpu", 2, rank=0))
    lost = next(filling.store.cache.glob("v1/latents/*/*.pt"))
    lost.write_bytes(lost.read_bytes()[:500])
    with pytest.raises(InputError, match="cache entry is missing or damaged; the same command"):
        run(training)
    assert new_entries(filling) == ["latents"]
    run(training)


@pytest.mark.filterwarnings("ignore::datamodules.scene_files.SetAside")
def test_a_clip_that_breaks_midway_is_set_aside_with_or_without_the_cache_unless_most_do(data):
    damage(data / "b.mp4")
    sweep = sweep_of(data, *TWO_STAGES)
    ours = trained(sweep)
    assert largest_difference(ours, trained(sweep_of(data, *TWO_STAGES, "run.cache=false", store="plain"))) == 0
    (line,) = (next(iter(sweep.jobs.values())).folder.result / "set_aside.txt").read_text().splitlines()
    assert "scene 'scenes_1': video: " in line and "b.mp4" in line
    write_scenes(data, ["b.mp4", "b.mp4", "a.mp4"])
    with pytest.raises(InputError, match=r"most of the data is unusable \(16 of 24 tried\), as in .*b.mp4"):
        run(first_cache(data))


def test_a_disk_that_fails_stops_the_stage_and_sets_nothing_aside(data, monkeypatch):
    job = first_cache(data)

    def unplugged(*_, **__):
        for name in MEDIA:
            (data / name).unlink(missing_ok=True)
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(av, "open", unplugged)
    with pytest.raises(InputError, match="no such file"):
        run(job)
    assert not list(job.store.cache.glob("v1/*/*/*.txt"))


def test_one_failed_read_sets_nothing_aside(data, monkeypatch):
    job, real = first_cache(data), av.open

    def once(*_, **__):
        monkeypatch.setattr(av, "open", real)
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(av, "open", once)
    run(job)
    assert av.open is real and not (job.folder.result / "set_aside.txt").read_text()


def test_text_from_a_gpu_is_stored_in_half_the_space_and_unchanged(tmp_path):
    text = torch.cat([torch.randn(1, 3, 8).bfloat16().float(), torch.zeros(1, 7, 8)], dim=1)
    cache = Cache(tmp_path, "", "", tmp_path / "receipt", replace(CONDITIONER, text_encoder=lambda _: text))
    vectors = cache.read(cache.text("a dog"))["vectors"]
    assert (vectors.dtype, vectors.shape) == (torch.bfloat16, (3, 8))
    assert torch.equal(CachedText(replace(cache, conditioner=None), 8)(["a dog"]), text)
