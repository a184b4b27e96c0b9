"""Running the command line in the background, and waiting on what it does."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).parent
SPECK = ["scale=speck", "experiment=unified", "lirm=none"]
PAINTED = ["perception=painted", "frames=5", "steps.references.least_side=16"]
CLUSTER = [
    "hydra/launcher=slurm",
    *(f"hydra.launcher.{setting}" for setting in ("partition=low", "gpus_per_node=0", "cpus_per_task=1")),
]
PATIENCE = 600


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE} s for {what}"
        time.sleep(0.2)
    return value


def steps_done(stage):
    file = stage / "progress.json"
    return json.loads(file.read_text())["done"] if file.exists() else 0


def saved_steps(stage):
    return sorted(int(path.name.removeprefix("step_")) for path in stage.glob("checkpoints/step_*"))


class Command(subprocess.Popen):
    def __init__(self, folder, name, verb, *overrides, **environment):
        self.log = folder / f"{name}.out"
        paths = os.pathsep.join(map(str, (HERE, HERE.parent, HERE.parents[1])))
        environment = {**os.environ, "PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "COLUMNS": "200", **environment}
        with self.log.open("w") as log:
            small = ["--config-dir", str(HERE / "conf"), *(PAINTED if verb == "curate" else SPECK)]
            line = [sys.executable, "-m", "omnishuttle", verb, *small, *overrides]
            super().__init__(line, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)

    @property
    def output(self):
        return self.log.read_text()

    def until(self, condition, what):
        """Gives up at once if the command has ended."""

        def met():
            ended, value = self.poll() is not None, condition()
            assert value or not ended, f"the command ended before {what}:\n{self.output}"
            return value

        return until(met, what)

    def expect(self, code):
        assert self.wait(PATIENCE) == code, self.output


@contextmanager
def commands(folder):
    """A way to start commands in `folder`. None outlives the block, and a failure shows every log."""
    with ExitStack() as stack:
        # A test run in the background ignores Ctrl-C, and its children would too. SIGTERM must unwind this block.
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))

        def start(*arguments, **environment):
            command = stack.enter_context(Command(folder, *arguments, **environment))
            stack.callback(command.kill)
            return command

        try:
            yield start
        except BaseException:
            for log in sorted([*folder.glob("*.out"), *folder.glob("*/*/log.txt")]):
                print(f"--- {log.relative_to(folder)}\n{log.read_text()[-3000:]}")
            raise
