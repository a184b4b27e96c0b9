"""Curation as a job array on a real SLURM. Run by `make test-cluster`."""

import os
from collections import Counter

from commands import CLUSTER, commands, until
from painted import COLOURS, film, rightwards, shot
from test_sweep import jobs_in, slurm

NAMES = [*(f"early_{n}" for n in range(4)), *(f"late_{n}" for n in range(3))]


def test_a_killed_array_continues_with_more_tasks_and_gives_the_scenes_of_one_process(tmp_path):
    assert "TEST_CLUSTER" in os.environ, "this cancels jobs, so it runs only under `make test-cluster`"
    for number, name in enumerate(NAMES):
        film(tmp_path / "raw" / f"{name}.mkv", shot(13, {COLOURS[number % 3]: rightwards}, light=70 + number))
    (tmp_path / "raw" / "ruined.mp4").write_bytes(b"not a video")
    (closed := tmp_path / "closed").touch()
    line = ["curate", "source=raw", "skip=[motion,movers]", "+steps.gate._target_=hazards.Gate", "previews=1"]
    notes = tmp_path / "seen.txt"

    def seen():
        return [note.split() for note in notes.read_text().splitlines()] if notes.exists() else []

    with commands(tmp_path) as start:
        first = start("first", *line, "out=out", *CLUSTER, "hydra.launcher.array_parallelism=2")
        first.until(lambda: {"late_0", "late_1"} <= dict(seen()).keys(), "both tasks to wait")
        (array,) = jobs_in(first, "submitted")
        slurm("scancel", array)
        first.expect(1)
        assert f"SLURM job {array} was cancelled" in first.output and not (tmp_path / "out" / "scenes.jsonl").exists()
        assert dict(seen()) == {name: str(number % 2) for number, name in enumerate(NAMES[:6])}

        closed.unlink()
        again = start("again", *line, "out=out", *CLUSTER, "hydra.launcher.array_parallelism=3")
        again.expect(0)
        until(lambda: not slurm("squeue", "--noheader"), "an empty queue")
        assert Counter(name for name, _ in seen()) == Counter([*NAMES, "late_0", "late_1"]), "only those in hand repeat"
        start("plain", *line, "out=plain").expect(0)

    assert "1 set aside" in again.output and "ruined.mp4" in (tmp_path / "out" / "dropped.csv").read_text("utf-8")
    ours, theirs = ((tmp_path / out / "scenes.jsonl").read_text().splitlines() for out in ("out", "plain"))
    assert ours == theirs and len(ours) == len(NAMES)
