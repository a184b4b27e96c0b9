"""One sweep through a real SLURM, with all that can befall it. Run by `make test-cluster`."""

import csv
import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from commands import CLUSTER, commands, saved_steps, steps_done, until
from safetensors.numpy import load_file

ZERO3 = ["strategy=zero3", "strategy.kept_whole=0", "strategy.bucket=10000"]
TWO_RANKS = [
    *CLUSTER,
    *(f"hydra.launcher.{setting}" for setting in ("tasks_per_node=2", "timeout_min=120", "signal_delay_s=1800")),
]
SUBMITTED = "The jobs go on"


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def job(number):
    return dict(re.findall(r"(\S+?)=(\S*)", slurm("scontrol", "--oneliner", "show", "job", number)))


def jobs_in(command, verb):
    return dict(re.findall(rf"^{verb} job (\d+) for (\S+)$", command.output, re.MULTILINE))


def is_requeued(number, times):
    state = job(number)
    return (state["JobState"], state["Restarts"]) == ("PENDING", str(times))


def restart(number, *changes):
    """SLURM holds a requeued job for two minutes, and refuses one that starts in the second in which it ended."""
    slurm("scontrol", "update", f"JobId={number}", *changes, "StartTime=now+3")


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    assert "TEST_CLUSTER" in os.environ, "this cancels and pre-empts jobs, so it runs only under `make test-cluster`"
    folder = tmp_path_factory.mktemp("sweep")
    store, slow = folder / "store", folder / "slow"
    slow.touch()
    sweep = ["ablate", "table=[first,second]", "out=tables", "store=store", *ZERO3, *TWO_RANKS]
    with commands(folder) as start:
        killed = start("killed", *sweep, SLOW_WHILE=str(slow))
        killed.until(lambda: SUBMITTED in killed.output, "submitting")
        killed.kill()
        keys = jobs_in(killed, "submitted")
        pretrain, cancelled, _, _, interrupted, _, _, failing, _, _ = keys
        again = start("again", *sweep)
        slow_data = "data.videos.originals._target_=hazards.Slow"
        other = start("other", "train", "out=other", "store=store", slow_data, *ZERO3, *TWO_RANKS, "--multirun")
        for command in (again, other):
            command.until(lambda command=command: SUBMITTED in command.output, "finding the jobs")

        again.until(lambda: steps_done(store / keys[cancelled]), "a step of the job to cancel")
        slurm("scancel", cancelled)
        shutil.copytree(store / keys[pretrain], folder / "elsewhere" / keys[pretrain])
        undisturbed = start("undisturbed", "train", "out=undisturbed", "store=elsewhere", "run.devices=2", *ZERO3)

        stage = store / keys[interrupted]
        again.until(lambda: steps_done(stage), "a step of the job to pre-empt")
        urgent = slurm("sbatch", "--parsable", "-p", "high", "-n", "2", "-o", os.devnull, "--wrap", "true").strip()
        again.until(lambda: is_requeued(interrupted, 1), "the requeue after pre-emption")
        saves = [saved_steps(stage)]
        until(lambda: job(urgent)["JobState"] == "COMPLETED", "the urgent job")
        restart(interrupted)

        before = (stage / "progress.json").stat().st_mtime_ns
        again.until(lambda: (stage / "progress.json").stat().st_mtime_ns > before, "a step after pre-emption")
        resumed_at = steps_done(stage)
        slurm("scontrol", "update", f"JobId={interrupted}", "TimeLimit=30")  # so the limit's warning is due
        again.until(lambda: is_requeued(interrupted, 2), "the requeue at the time limit")
        saves.append(saved_steps(stage))
        slow.unlink()
        restart(interrupted, "TimeLimit=120")

        again.expect(1)
        other.expect(0)
        undisturbed.expect(0)
        until(lambda: not slurm("squeue", "--noheader"), "an empty queue")
    with (folder / "tables" / "results.csv").open() as file:
        results = {}
        for line in csv.DictReader(file):
            results.setdefault(line["row"], {})[line["metric"]] = float(line["value"])
    return SimpleNamespace(**locals())


def test_a_shared_stage_gets_one_job_and_a_rerun_or_another_command_submits_nothing(story):
    assert [key.partition("-")[0] for key in story.keys.values()] == ["pretrain", *["video", "samples", "scores"] * 3]
    assert not jobs_in(story.again, "submitted") and not jobs_in(story.other, "submitted")
    assert story.interrupted in jobs_in(story.again, "found") and story.interrupted in jobs_in(story.other, "found")
    assert set(slurm("squeue", "--noheader", "--states=all", "--format=%i").split()) == {*story.keys, story.urgent}


def test_only_training_takes_both_ranks(story):
    for number, key in story.keys.items():
        assert job(number)["NumTasks"] == ("2" if key.startswith(("pretrain", "video")) else "1")


def test_pre_emption_and_the_time_limit_each_save_and_requeue(story):
    (first,), (_, second) = story.saves
    assert 0 < first < story.resumed_at <= second < 40
    assert job(story.interrupted)["JobState"] == "COMPLETED"
    log = (story.stage / "log.txt").read_text()
    assert re.findall(r"requeueing job \d+: (.*)", log) == ["pre-empted", "time limit"]


def test_the_interrupted_row_equals_an_uninterrupted_run(story):
    ours, theirs = (load_file(story.folder / out / "model/transformer.safetensors") for out in ("other", "undisturbed"))
    assert ours.keys() == theirs.keys()
    assert all((ours[name] == theirs[name]).all() for name in ours)
    scores = json.loads((story.folder / "undisturbed" / "metrics.json").read_text())
    del scores["seconds_per_step"]
    assert "identity" in scores
    for row in ("Interrupted", "Shared"):
        assert {name: story.results[row][name] for name in scores} == scores


def test_a_cancelled_job_saves_and_stays_cancelled(story):
    state = job(story.cancelled)
    assert (state["JobState"], state["Restarts"]) == ("CANCELLED", "0")
    assert saved_steps(story.store / story.keys[story.cancelled])
    assert story.results["Cancelled"] == {"failed": 1}
    assert f"SLURM job {story.cancelled} was cancelled" in story.again.output


def test_a_failure_on_the_second_rank_fails_the_job_and_is_reported(story):
    state = job(story.failing)
    assert (state["JobState"], state["Restarts"]) == ("FAILED", "0")
    assert story.results["Failing"] == {"failed": 1}
    assert "OSError: the disk is gone" in (story.folder / "tables" / "report.html").read_text()


def test_dependents_of_a_failed_or_cancelled_job_leave_the_queue_without_running(story):
    numbers = list(story.keys)
    for parent in (story.cancelled, story.failing):
        for number in numbers[numbers.index(parent) + 1 :][:2]:
            assert job(number)["JobState"] == "CANCELLED"
            assert not (story.store / story.keys[number] / "log.txt").exists()
