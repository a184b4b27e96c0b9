"""`omnishuttle COMMAND [hydra overrides]`. PyTorch is imported only once a command has work to do."""

import re
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, NoReturn

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, flag_override
from rich.console import Console

from components.errors import InputError
from omnishuttle.catalogue import CONF, Catalogue

USAGE = """\
usage: omnishuttle COMMAND [key=value ...]

  train      run a recipe             omnishuttle train experiment=unified out=outputs/first
  ablate     run a paper's table      omnishuttle ablate table=omni_components seeds=[0,1,2]
  generate   make videos              omnishuttle generate model=outputs/first/model scenes=park.yaml out=videos
  inspect    see what a model gets    omnishuttle inspect scenes=park.yaml out=looked_at
  evaluate   score videos             omnishuttle evaluate scenes=park.yaml videos=videos out=scores
  study      ask people to compare    omnishuttle study scenes=park.yaml videos=[ours,theirs] out=study
  curate     make training scenes     omnishuttle curate source=raw_videos out=curated
  calibrate  find two RoPE indices    omnishuttle calibrate model=dreamvideo_omni_sft.safetensors scenes=clips.jsonl

COMMAND --help lists its groups and settings, and --cfg job prints its config.
-m sweeps:                            omnishuttle train -m rope=dual,temporal_concat ccl=none,stop_gradient
hydra/launcher=slurm runs train, ablate or curate on a cluster; dry_run=true shows a plan and its memory first.
--config-dir DIR adds your own options and tables.
"""
ON_CLUSTER = ("train", "ablate", "curate")
HERE = "hydra._internal.core_plugins.basic_launcher.BasicLauncher"
SLURM = "hydra_plugins.hydra_submitit_launcher.submitit_launcher.SlurmLauncher"


class ExpandHere(Callback):
    """Has Hydra expand a sweep in this process, whatever the launcher. It is stages that become jobs, not runs."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        with flag_override(config.hydra, ["readonly", "struct"], False):
            config.hydra.launcher = {"_target_": HERE}


class Call(NamedTuple):
    overrides: list[str]
    catalogue: Catalogue
    label: str  # what sets this job apart in a sweep; empty if there is no sweep
    slurm: dict[str, Any] | None = None  # the launcher's settings

    def config(self, name: str) -> dict[str, Any]:
        config = self.catalogue.compose(name, self.overrides)[0]
        return {**config, "out": str(Path(str(config["out"])).expanduser() / self.label)}


def train(calls: Sequence[Call]) -> bool:
    for call in calls:
        call.config("train")
    from omnishuttle import training

    runs = [(call.label, call.overrides) for call in calls]
    return training.train(runs, calls[0].catalogue, Console(), calls[0].slurm)


def ablate(calls: Sequence[Call]) -> bool:
    if len(calls) > 1:
        raise InputError("ablate is a sweep already; give lists, as in table=[a,b] seeds=[0,1,2], without -m")
    (call,) = calls
    own = call.catalogue.compose("ablate", call.overrides, only=("table", "seeds", "out", "dry_run"))[0]
    from omnishuttle import ablation

    return ablation.ablate(own, call.overrides, call.catalogue, Console(), call.slurm)


def generate(calls: Sequence[Call]) -> bool:
    configs = [call.config("generate") for call in calls]
    from omnishuttle.generation import generate_scenes

    for config in configs:
        generate_scenes(config, calls[0].catalogue)
    return True


def inspect(calls: Sequence[Call]) -> bool:
    configs = [call.config("inspect") for call in calls]
    from components.geometry import ClipFormat, Geometry
    from omnishuttle.inspection import inspect_scenes

    for config in configs:
        format = ClipFormat(*(config[name] for name in ("height", "width", "frames", "fps")))
        inspect_scenes(
            Path(str(config["scenes"])).expanduser(), Path(config["out"]), format, Geometry(**config["geometry"])
        )
    return True


def calibrate(calls: Sequence[Call]) -> bool:
    configs = [call.config("calibrate") for call in calls]
    from omnishuttle import calibration

    for config in configs:
        calibration.calibrate(config, calls[0].catalogue, Console())
    return True


def run_each(command: str, module: str, calls: Sequence[Call]) -> bool:
    """Call the module's function of the command's name once for each job of a sweep, even after one has failed."""
    configs = [call.config(command) for call in calls]
    run = getattr(import_module(f"omnishuttle.{module}"), command)
    launcher = {"slurm": calls[0].slurm} if command in ON_CLUSTER else {}
    outcomes = [run(config, calls[0].catalogue, Console(), **launcher) for config in configs]
    return all(outcomes)


COMMANDS: dict[str, Callable[[Sequence[Call]], bool]] = {
    **{command.__name__: command for command in (train, ablate, generate, inspect, calibrate)},
    "evaluate": partial(run_each, "evaluate", "evaluation"),
    "study": partial(run_each, "study", "studies"),
    "curate": partial(run_each, "curate", "curation"),
}


def slurm_settings(command: str, launcher: dict[str, Any]) -> dict[str, Any] | None:
    if launcher["_target_"] == HERE:
        return None
    if launcher["_target_"] != SLURM:
        raise InputError("hydra/launcher: choose slurm, or leave it out to run on this machine")
    if command not in ON_CLUSTER:
        raise InputError(f"hydra/launcher: only {', '.join(ON_CLUSTER)} submit jobs; start {command} with srun")
    return launcher


def collect_calls(command: str) -> list[Call]:
    """Let Hydra read the command line and expand a sweep. The jobs are run afterwards, together, so they can share."""
    found: list[tuple[list[str], Catalogue]] = []
    launchers: list[Any] = []

    @hydra.main(config_path=str(CONF), config_name=command, version_base="1.3")
    def note(_: object) -> None:
        state = HydraConfig.get()
        own = [s for s in state.runtime.config_sources if s.provider not in ("hydra", "main", "schema")]
        catalogue = Catalogue(tuple(f"{source.schema}://{source.path}" for source in own))
        found.append(([*state.overrides.task], catalogue))
        launchers.append(OmegaConf.to_container(state.launcher, resolve=True))

    with TemporaryDirectory() as scratch:  # for the notes that Hydra keeps on a sweep
        OmegaConf.register_new_resolver("scratch", lambda: scratch, replace=True)
        note()
    shared = set.intersection(*(set(overrides) for overrides, _ in found)) if found else set()
    labels = [re.sub(r"[^\w.=,+-]+", "_", ",".join(o for o in overrides if o not in shared)) for overrides, _ in found]
    if len(set(labels)) < len(labels):
        labels = [f"{number}_{label}" for number, label in enumerate(labels)]
    slurm = slurm_settings(command, launchers[0]) if launchers else None
    return [
        Call(overrides, catalogue, label, slurm) for (overrides, catalogue), label in zip(found, labels, strict=True)
    ]


def help_for(command: str) -> str:
    """Hydra's own help takes three times as long, and lists every command's groups."""
    catalogue = Catalogue()
    config, choices = catalogue.unresolved(command)
    groups = [f"  {group}: {', '.join(catalogue.names(group))}" for group in sorted(choices) if "hydra" not in group]
    lines = [f"usage: omnishuttle {command} [group=option ...] [key=value ...]", *groups, "", OmegaConf.to_yaml(config)]
    return "\n".join(lines)


def overrides_first(words: Sequence[str]) -> list[str]:
    """Hydra refuses overrides that stand on both sides of a flag."""

    def is_override(before: str, word: str) -> bool:
        return before not in ("--config-dir", "-cd") and bool(re.match(r"~|[^-].*=", word))

    return [word for _, word in sorted(pairwise(["", *words]), key=lambda pair: not is_override(*pair))]


def fail(message: str, code: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(code)


def main() -> None:
    command = sys.argv.pop(1) if len(sys.argv) > 1 else "--help"
    if command in ("-h", "--help"):
        print(USAGE, end="")
        return
    if command not in COMMANDS:
        fail(f"error: there is no command {command!r}; there are {', '.join(COMMANDS)}", 2)
    if sys.argv[1:] in (["-h"], ["--help"]):
        print(help_for(command), end="")
        return
    sys.argv[1:] = overrides_first(sys.argv[1:])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        calls = collect_calls(command)
        succeeded = not calls or COMMANDS[command](calls)
    except InputError as error:
        fail(f"error: {error}", 2)
    except KeyboardInterrupt:
        fail("stopped; the same command continues from here", 130)
    sys.exit(0 if succeeded else 1)
