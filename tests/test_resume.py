"""Stopping a stage at any moment, and going on under any strategy."""

import json
import random
import resource
import shutil
import threading
import time
from dataclasses import replace

import pytest
import torch
from ranks import Probe, StopAt, Watch, attempt, die, distance, job_of, last_checkpoint, scalars, trained, varied
from safetensors.torch import load_file

import callbacks.validation
from callbacks.checkpoints import Checkpoints, last_step, saved
from callbacks.snapshot import Snapshot
from components.errors import InputError

TEN_STEPS = ("stages.video.steps=10", "ema=0.8", "run.save_steps=9")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("uninterrupted")


@pytest.fixture(scope="module")
def whole(store):
    job = job_of("video", store, *TEN_STEPS)
    trained(job)
    return job


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_ten_steps_equal_three_and_seven(optimiser, store, whole, tmp_path):
    job = job_of("video", store, *TEN_STEPS, "run={micro_batch:2,workers:2}")
    settings = job.settings | {"optimisation": job.settings["optimisation"] | {"name": optimiser}}
    job = replace(job, stage=replace(job.stage, settings=settings))
    straight, resumed = varied(job, tmp_path / "straight"), varied(job, tmp_path / "resumed")
    assert attempt(resumed, 1, [StopAt(3)]) == ["killed"]
    assert last_step(resumed.folder.checkpoints) == 3

    assert distance(trained(straight, 1, [Watch()]), trained(resumed, 1, [Watch()])) == 0
    assert distance(last_checkpoint(straight), last_checkpoint(resumed)) == 0
    assert {key.split("/")[0] for key in last_checkpoint(resumed)} == {"weight", "exp_avg", "exp_avg_sq", "ema"}
    for one, other in zip(Watch.kept(straight)["passes"][6:], Watch.kept(resumed)["passes"], strict=True):
        assert all(one[name] == other[name] for name in ("step", "ids", "lr"))
        assert all(torch.equal(one[name], other[name]) for name in ("noisy", "timestep"))


def test_a_run_goes_from_one_rank_through_every_strategy_and_back(whole, tmp_path):
    legs = [("auto", 1, 1), ("zero3", 2, 3), ("zero2", 2, 5), ("ddp", 2, 6), ("zero3_offload", 2, 8)]
    for strategy, ranks, step in legs:
        job = varied(whole, tmp_path, strategy)
        assert attempt(job, ranks, [StopAt(step)]) == ["killed"] * ranks
        assert last_step(job.folder.checkpoints) == step
    assert [path.name for path in sorted(job.folder.checkpoints.iterdir())] == ["step_00000006", "step_00000008"]
    job = varied(whole, tmp_path)
    difference = distance(trained(whole), trained(job))
    print(f"through every strategy: {difference:.1e}")
    assert difference < 1e-5
    straight = last_checkpoint(whole)
    torch.testing.assert_close(last_checkpoint(job), straight, atol=1e-5, rtol=0)
    norms, expected = scalars(job, "gradient_norm"), scalars(whole, "gradient_norm")
    assert norms[10] == pytest.approx(expected[10], rel=1e-4)


def test_a_stage_stopped_after_its_last_step_exports_what_it_trained(whole, tmp_path):
    job = varied(whole, tmp_path)
    assert attempt(job, 1, [StopAt(10)]) == ["killed"]
    assert distance(trained(whole), trained(varied(whole, tmp_path, "zero3"), 2)) == 0


class KillAtRandom(Probe):
    """Times one step and its save, and dies some way into the next step or the next save."""

    def __init__(self, share, in_save):
        self.share, self.in_save, self.duration = share, in_save, None

    def prepare(self):
        save = Checkpoints.save

        def timed(checkpoints, trainer, module):
            self.begin(self.in_save)
            save(checkpoints, trainer, module)
            self.end(self.in_save)

        Checkpoints.save = timed

    def begin(self, chosen):
        self.start = time.perf_counter() if chosen else getattr(self, "start", None)
        if chosen and self.duration is not None:
            threading.Timer(self.share * self.duration, die).start()

    def end(self, chosen):
        if chosen and self.duration is not None:
            threading.Event().wait()
        if chosen:
            self.duration = time.perf_counter() - self.start

    def on_train_batch_start(self, *_):
        self.begin(not self.in_save)

    def after_step(self, trainer, module):
        self.end(not self.in_save)


def test_twenty_kills_change_nothing(store, whole, tmp_path):
    straight = job_of("video", store, "stages.video={steps:42,batch:1}", "ema=0.8")
    job, draws, half_written = varied(straight, tmp_path, save_steps=1), random.Random(0), 0
    for kill in range(20):
        before = last_step(job.folder.checkpoints)
        assert attempt(job, 1, [KillAtRandom(draws.random(), in_save=kill % 2 == 1)]) == ["killed"]
        assert last_step(job.folder.checkpoints) > before
        half_written += any(job.folder.checkpoints.glob(".partial-*"))
    assert half_written >= 2
    assert distance(trained(straight), trained(varied(straight, tmp_path))) == 0


class FullDisk(Probe):
    def after_step(self, trainer, module):
        if self.rank == 1:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


class KillWhileWriting(Probe):
    def after_step(self, trainer, module):
        get, calls = Snapshot.get, iter(range(100))
        if self.rank == 1:
            Snapshot.get = lambda snapshot, key: die() if next(calls, None) is None else get(snapshot, key)


def test_a_save_that_fails_on_one_rank_leaves_the_last_good_one(whole, tmp_path):
    job = varied(whole, tmp_path, "zero3", save_steps=1)
    folder = job.folder.checkpoints
    message = f"{folder}: cannot save step 2 (File too large); a new run goes on from step 1"
    assert attempt(job, 2, [FullDisk()]) == [message] * 2
    assert [path.name for path in folder.iterdir()] == ["step_00000001"]
    assert attempt(job, 2, [KillWhileWriting()])[1] == "killed"
    assert last_step(folder) == 2 and any(folder.glob(".partial-*"))
    assert distance(trained(whole), trained(varied(whole, tmp_path))) < 1e-5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "a file is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:-4]), "cannot be read as safetensors"),
    ],
)
def test_a_damaged_checkpoint_is_named(damage, message, whole, tmp_path):
    job = varied(whole, tmp_path)
    shutil.copytree(whole.folder.checkpoints, job.folder.checkpoints)
    (last,) = saved(job.folder.checkpoints)
    damage(last / "0.safetensors")
    (error,) = attempt(job)
    assert str(last) in error and message in error


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "step_00000001").mkdir()
    (tmp_path / "step_00000001/state.json").write_text(json.dumps({"version": 99, "step": 1}))
    with pytest.raises(InputError, match="upgrade OmniShuttle"):
        last_step(tmp_path)


def test_the_average_is_of_the_trained_steps_and_is_what_the_stage_exports(store, whole, tmp_path):
    without = varied(job_of("video", store, "stages.video.steps=3"), tmp_path, save_steps=1)
    third = trained(without)
    first, second = (load_file(path / "0.safetensors") for path in saved(without.folder.checkpoints))
    averaged = job_of("video", store, "stages.video.steps=3", "ema=0.5")
    assert "ema" not in without.stage.identity and averaged.stage.key != without.stage.key
    for name, value in trained(averaged).items():
        steps = [first.get(f"weight/{name}", third[name]), second.get(f"weight/{name}", third[name]), third[name]]
        torch.testing.assert_close(value, (steps[0] + 2 * steps[1] + 4 * steps[2]) / 7)


class FailingScores(Probe):
    def prepare(self):
        callbacks.validation.score_clip = lambda *_: die()


def test_a_failing_validation_loses_no_training(whole, tmp_path):
    job = varied(whole, tmp_path)
    job = replace(job, run=job.run | {"validate_steps": 100})
    assert attempt(job, 1, [FailingScores()]) == ["killed"]
    assert last_step(job.folder.checkpoints) == 10
    assert distance(trained(whole), trained(job)) == 0
