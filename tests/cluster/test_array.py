"""Caching as a job array on a real SLURM. Run by `make test-cluster`."""

import json
import os

from commands import CLUSTER, commands, until
from safetensors.numpy import load_file
from test_sweep import SUBMITTED, is_requeued, job, jobs_in, restart, slurm

from tests.footage import damage, noise, save_video

SCENES = [
    *("data=scenes", "data.path=scenes.jsonl", "data.videos.scenes._target_=hazards.SlowScenes"),
    *("stages.video.steps=4", "stages.video.batch=128", "run.micro_batch=64", "run.workers=0"),
]


def test_an_array_is_adopted_survives_pre_emption_and_gives_the_weights_of_a_run_without_a_cache(tmp_path):
    assert "TEST_CLUSTER" in os.environ, "this pre-empts jobs, so it runs only under `make test-cluster`"
    with (tmp_path / "scenes.jsonl").open("w") as file:
        for number in range(8):
            save_video(tmp_path / f"{number}.mp4", noise(9, 32, 32, 3) >> number, 4)
            print(json.dumps({"prompt": f"clip {number}", "video": f"{number}.mp4"}), file=file)
    damage(tmp_path / "7.mp4")
    (slow := tmp_path / "slow").touch()
    line = ["train", *SCENES, "out=out", "store=store", *CLUSTER]
    with commands(tmp_path) as start:
        killed = start("killed", *line, SLOW_WHILE=str(slow))
        killed.until(lambda: SUBMITTED in killed.output, "submitting")
        killed.kill()
        ((array, key),) = (item for item in jobs_in(killed, "submitted").items() if item[1].startswith("cache_video"))
        again, stage, tasks = start("again", *line), tmp_path / "store/cache" / key, [f"{array}_{n}" for n in (0, 1)]

        def both_have_done_some():
            done = [int(path.stem) for path in stage.glob("checkpoints/*.jsonl") if path.stat().st_size]
            return {item % 2 for item in done} == {0, 1}

        again.until(both_have_done_some, "an item of each task")
        urgent = slurm("sbatch", "--parsable", "-p", "high", "-n", "2", "-o", os.devnull, "--wrap", "true").strip()
        again.until(lambda: all(is_requeued(task, 1) for task in tasks), "the requeue after pre-emption")
        slow.unlink()
        until(lambda: job(urgent)["JobState"] == "COMPLETED", "the urgent job")
        for task in tasks:
            restart(task)
        again.expect(0)
        start("plain", "train", *SCENES, "out=plain", "store=elsewhere", "run.cache=false").expect(0)

    assert array in jobs_in(again, "found") and not jobs_in(again, "submitted")
    filled = (tmp_path / "filled.txt").read_text().split()
    assert len(set(filled)) == 512 and len(filled) < 512 + 16, "only items in hand or set aside are tried twice"
    assert "1 set aside" in again.output and "7.mp4" in again.output
    ours, theirs = (load_file(tmp_path / out / "model/transformer.safetensors") for out in ("out", "plain"))
    assert all((ours[name] == theirs[name]).all() for name in theirs)
