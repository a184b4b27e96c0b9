"""Two ranks under real DeepSpeed, against one plain process."""

from dataclasses import replace

import pytest
import torch
from ranks import CATALOGUE, Probe, Watch, attempt, distance, job_of, recipe, scalars, trained, varied
from safetensors.torch import load_file

from callbacks.checkpoints import last_step
from components.conditioner import Conditioner
from components.conditions import NOBODY, Conditions
from components.errors import InputError
from components.generator import Generator
from components.lirm import LIRM, ReferenceAsKeyValue
from components.sampling import Experts, Sampler
from components.wan.shape import WanShape
from datamodules.examples import Examples
from lightning_modules.objective import draw_sigmas
from omnishuttle.pipeline import Pipeline
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.job import WEIGHTS

ONE_AT_A_TIME = {"micro_batch": 1, "checkpoint_blocks": True}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("plain")


def plain(name, store, *overrides):
    job = job_of(name, store, *overrides)
    trained(job)
    return job


def with_parents(name, store, *overrides):
    job = job_of(name, store, *overrides)
    for parent in job.stage.parents.values():
        trained(replace(job, stage=parent))
    return job


def assert_same_training(job, other, probes=()):
    """Adam and clipping would both hide a gradient of the wrong size, so its norm is compared too."""
    difference = distance(trained(job), trained(other, 2, probes))
    print(f"{job.stage.name} under {other.strategy['name']}: {difference:.1e}")
    assert difference < 1e-5
    for name in ("gradient_norm", "loss_total"):
        assert scalars(other, name) == pytest.approx(scalars(job, name), rel=1e-4)


@pytest.fixture(scope="module")
def supervised(store, tmp_path_factory):
    job = plain("video", store)
    sharded = varied(job, tmp_path_factory.mktemp("zero3"), "zero3", **ONE_AT_A_TIME)
    trained(sharded, 2, [Watch()])
    return job, sharded


def side_by_side(job):
    return list(zip(*(Watch.kept(job, rank)["passes"] for rank in range(2)), strict=True))


def references(one_pass):
    return int((one_pass["conditions"].reference_subjects != NOBODY).sum())


def test_supervised_training_is_the_same_under_zero3(supervised):
    job, sharded = supervised
    assert_same_training(job, sharded)
    assert max(scalars(job, "loss_ccl").values()) > 0
    assert max(scalars(job, "gradient_norm").values()) > job.settings["optimisation"]["clip"]
    base, final = load_file(job.result_of("base") / WEIGHTS), trained(sharded)
    moved = {name for name in base if not torch.equal(base[name], final[name])}
    assert moved == {name for name in base if ".cross_attn." not in name}


def test_a_rank_keeps_half_of_each_parameter(supervised):
    for rank in range(2):
        assert all(own == -(-whole // 2) for own, whole in Watch.kept(supervised[1], rank)["sizes"])


def test_ranks_get_different_samples_noise_timesteps_and_streams(supervised):
    pairs = side_by_side(supervised[1])
    for one, other in pairs:
        assert one["ids"] != other["ids"] and one["timestep"] != other["timestep"]
    assert any(len({references(one), references(other)} - {0}) == 2 for one, other in pairs)
    for present in (
        references,
        lambda seen: seen["conditions"].track_subjects.numel(),
        lambda seen: seen["conditions"].box_masks.sum(),
    ):
        assert any(bool(present(one)) != bool(present(other)) for one, other in pairs)

    assembly = Assembly(supervised[0].settings, CATALOGUE)
    noises = []
    for number, seen in enumerate(pairs[0]):
        clean = assembly.conditioner.encode_video(assembly.examples()[number].truth.video[None])
        sigma = seen["timestep"] / 1000
        noises.append(((seen["noisy"] - (1 - sigma) * clean) / sigma).flatten())
    assert all(abs(noise.std() - 1) < 0.05 for noise in noises)
    assert abs(torch.corrcoef(torch.stack(noises))[0, 1]) < 0.05


@pytest.mark.parametrize("name", ["pretrain", "reward_model"])
def test_a_model_from_scratch_and_the_reward_model_are_the_same_under_zero3(name, store, tmp_path):
    job = plain(name, store)
    assert_same_training(job, varied(job, tmp_path, "zero3", checkpoint_blocks=True))


def test_reward_feedback_is_the_same_under_zero3(store, tmp_path):
    job = plain("feedback", store, "stages.feedback.batch=2", "dropping.references=0.5")
    sharded = varied(job, tmp_path, "zero3", **ONE_AT_A_TIME)
    assert_same_training(job, sharded, [Watch()])
    assert any(scalars(job, "reward").values())
    assert any(bool(references(one)) != bool(references(other)) for one, other in side_by_side(sharded))


@pytest.mark.parametrize(("name", "strategy"), [("reward_model", "zero2"), ("feedback", "ddp")])
def test_the_reward_stages_are_the_same_under_other_strategies(name, strategy, store, tmp_path):
    job = plain(name, store, "stages.feedback.batch=2", "dropping.references=0.5")
    assert_same_training(job, varied(job, tmp_path, strategy, **ONE_AT_A_TIME))


@pytest.mark.parametrize("kind", [LIRM, ReferenceAsKeyValue])
def test_the_reward_model_reaches_every_parameter_with_no_references(kind):
    model = kind(WanShape(width=24, ffn_width=24, heads=2, depth=1, channels=4, text_width=8), blocks=1)
    video = torch.randn(1, 4, 2, 4, 4)
    reward = model(video[None], torch.tensor([500.0]), Conditions.of_text(torch.randn(1, 2, 8), video))
    gradients = torch.autograd.grad(reward.sum(), list(model.parameters()))
    assert reward.isfinite().all() and all(gradient.isfinite().all() for gradient in gradients)


class Unrounded(Probe):
    """Gives every clip a track at x = 517, in the data loader, and follows it and the timestep."""

    def prepare(self):
        collate, cells, self.seen_values = Examples.collate, Conditioner.track_cells, {}

        def with_track(examples, chosen):
            batch = collate(examples, chosen)
            tracks = torch.full((len(chosen), 1, batch.video.shape[1], 2), 517.0)
            owners = torch.zeros(len(chosen), 1, dtype=torch.long)
            return batch._replace(inputs=batch.inputs._replace(tracks=tracks, track_subjects=owners))

        def noting_x(conditioner, inputs):
            self.seen_values["x"] = float(inputs.tracks.max())
            return cells(conditioner, inputs)

        Examples.collate, Conditioner.track_cells = with_track, noting_x

    def on_train_start(self, trainer, module):
        note, model = self.seen_values.update, module.model
        model.register_forward_pre_hook(lambda _, given: note(t=float(given[1][0])))
        model.time_embedding.register_forward_hook(lambda _, given, output: note(time=output.dtype))
        model.blocks[0].ffn.register_forward_hook(lambda _, given, output: note(activations=output.dtype))

    def after_step(self, trainer, module):
        self.keep(self.seen_values)


@pytest.mark.parametrize(("strategy", "ranks"), [("auto", 1), ("zero3", 2)])
def test_bf16_rounds_neither_timesteps_nor_coordinates_nor_updates(strategy, ranks, store, tmp_path):
    job = with_parents("video", store, "stages.video={steps:1,batch:2,lr:1e-5}")
    settings = job.settings | {"precision": "bf16", "noise": {"shift": 1.0, "lowest": 0.8745, "highest": 0.8745}}
    job = varied(replace(job, stage=replace(job.stage, settings=settings)), tmp_path, strategy, **ONE_AT_A_TIME)
    final = trained(job, ranks, [Unrounded()])
    assert Unrounded.kept(job) == {"t": 874.5, "x": 517, "time": torch.float32, "activations": torch.bfloat16}
    base, name = load_file(job.result_of("base") / WEIGHTS), "blocks.0.ffn.0.weight"
    assert 0 < (final[name] - base[name]).abs().max() < 2e-5  # far below what bf16 resolves


class BadLatent(Probe):
    def on_train_batch_start(self, trainer, module, batch, index):
        if self.rank == 1 and module.step == 1:
            self.keep(batch.ids[0])
            encode = Conditioner.encode_video
            Conditioner.encode_video = lambda conditioner, video: encode(conditioner, video) * torch.nan


class BadGradient(Probe):
    def on_before_backward(self, trainer, module, loss):
        if self.rank == trainer.world_size - 1 and module.step == 1:
            loss.register_hook(lambda gradient: gradient * torch.inf)


def test_a_bad_latent_on_one_rank_stops_both_and_is_named(store, tmp_path):
    job = varied(with_parents("video", store, "stages.video.batch=2"), tmp_path, "zero3", save_steps=1)
    errors = attempt(job, 2, [BadLatent()])
    assert errors == [f"the loss of {BadLatent.kept(job, 1)} is not finite at step 1; no weight was changed"] * 2
    assert last_step(job.folder.checkpoints) == 1


@pytest.mark.parametrize(("strategy", "ranks"), [("auto", 1), ("zero2", 2), ("zero3", 2)])
def test_a_bad_gradient_stops_every_rank(strategy, ranks, store, tmp_path):
    job = varied(with_parents("video", store, "stages.video.batch=2"), tmp_path, strategy, save_steps=1)
    errors = attempt(job, ranks, [BadGradient()])
    assert errors == ["the gradient is not finite at step 1; no weight was changed"] * ranks
    assert last_step(job.folder.checkpoints) == 1


class Sampled(Probe):
    def prepare(self):
        sample, self.latents = Generator.sample, []

        def noting(generator, clips, seeds, *rest):
            self.latents.append((seeds[0], sample(generator, clips, seeds, *rest)))
            self.keep(self.latents)
            return self.latents[-1][1]

        Generator.sample = noting


@pytest.mark.parametrize("ema", ["null", "0.5"])
def test_sharded_validation_follows_the_weights_that_are_exported(ema, store, tmp_path):
    overrides = ("stages.video={steps:2,batch:2,lr:0.1}", "sampler.steps=1", f"ema={ema}")
    job = plain("video", store, *overrides)
    sharded = varied(job, tmp_path, "zero3_small_kept_whole", validate_steps=1, validate_cases=3)
    assert_same_training(job, sharded, [Sampled()])

    generator = Pipeline.from_pretrained(sharded.folder.result, device="cpu").generator
    source = Assembly(job.settings, CATALOGUE).source(job.validation["test"])
    first, second = (Sampled.kept(sharded, rank) for rank in range(2))
    before, after = dict(first[:2] + second[:2]), dict(first[2:] + second[2:])
    assert after.keys() == {0, 1, 2}
    for case, latents in after.items():
        assert (latents - before[case]).abs().max() > 1e-2
        torch.testing.assert_close(latents, generator.sample([source.clip(case)], [case]), atol=1e-5, rtol=0)


@pytest.mark.parametrize("shift", [5.0, 12.0])
def test_each_expert_trains_on_the_range_that_the_sampler_gives_it(shift):
    planned = recipe("backbone.boundary=0.875", "lirm=none", f"noise.shift={shift}")
    experts, steps = Experts([], planned.spec.boundary), Sampler("euler", 40, shift, 1.0).schedule().timesteps
    for stage, high in zip(planned.generator, (True, False), strict=True):
        drawn = 1000 * draw_sigmas(Assembly(stage.settings, CATALOGUE).levels, range(10_000), torch.device("cpu"))
        assert {experts.is_high_noise(timestep) for timestep in drawn.tolist()} == {high}
        low, top = (875, 1000) if high else (0, 875)
        assert drawn.min() < low + 5 and drawn.max() > top - 5
        assert all((drawn - step).abs().min() < 2 for step in steps if experts.is_high_noise(step) == high)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (("strategy=zero2", "optimiser.name=muon"), "Muon needs whole matrices; add optimiser.name=adamw"),
        (("strategy=zero3_offload", "optimiser.name=muon"), "Muon needs whole matrices"),
        (("strategy=zero3", "strategy.stage=1"), "strategy: stage: must be 2 or 3"),
    ],
)
def test_a_senseless_strategy_is_refused_when_planning(overrides, message):
    with pytest.raises(InputError, match=message):
        recipe(*overrides)


def test_the_strategy_is_no_part_of_a_key():
    keys = [[stage.key for stage in recipe(*overrides).stages] for overrides in ((), ("strategy=zero3_offload",))]
    assert keys[0] == keys[1]
