"""Stopping a command that runs on this machine."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from cluster.commands import commands, saved_steps, steps_done, until


def processes_of(command):
    """All that live in its session, whoever their parents now are."""
    found = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session = file.read_text().rpartition(")")[2].split()[:4]
            found += [file.parent.name] * (int(session) == command.pid and state != "Z")
    return found


def test_sigterm_and_ctrl_c_each_save_and_leave_no_process_and_the_command_continues(tmp_path):
    slow, saved = tmp_path / "slow", 0
    slow.touch()
    line = ["train", "store=store", "run.devices=2", "data.videos.originals._target_=hazards.Slow"]
    stops = {"sigterm": lambda pid: os.kill(pid, signal.SIGTERM), "ctrl_c": lambda pid: os.killpg(pid, signal.SIGINT)}

    def stepped():
        return next((stage for stage in tmp_path.glob("store/video-*") if steps_done(stage)), None)

    with commands(tmp_path) as start:
        for name, stop in stops.items():
            command = start(name, *line, SLOW_WHILE=str(slow))
            stage = command.until(stepped, "a step")
            assert steps_done(stage) > saved and len(processes_of(command)) > 3
            stop(command.pid)
            command.expect(130)
            until(lambda command=command: not processes_of(command), "its processes to end")
            assert "Traceback" not in command.output and not (stage / "error.txt").exists()
            assert (f"resume at step {saved}" in command.output) == bool(saved)
            assert (saved := saved_steps(stage)[-1]) >= steps_done(stage)
            (stage / "progress.json").unlink()
