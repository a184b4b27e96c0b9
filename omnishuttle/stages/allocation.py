"""From hydra-submitit-launcher's settings to the ranks of a stage, and to what its job asks SLURM for."""

import re
from dataclasses import dataclass, replace
from typing import Any

from components.errors import InputError
from datamodules.shards import SHARDS
from omnishuttle.stages.job import Array
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.stage import Stage

GRES_GPUS = re.compile(r"(?<![^,])(gpu(?::[^:,]*[^\d:,][^:,]*)?)(?::(\d+))?(?![^,])")  # as in gpu:8 or gpu:h100:8
LEAST = {
    **dict.fromkeys(("nodes", "tasks_per_node", "timeout_min", "signal_delay_s", "cpus_per_task"), 1),
    "array_parallelism": 1,
    "gpus_per_node": 0,
}
PASSED_ON = (
    *("partition", "qos", "account", "comment", "constraint", "exclude", "setup", "signal_delay_s"),
    *("cpus_per_task", "cpus_per_gpu", "mem_per_gpu", "mem_per_cpu"),
)
OURS = ("job-name", "nodes", "ntasks", "ntasks-per-node", "gpus", "gpus-per-node", "gpus-per-task", "gres", "array")


@dataclass(frozen=True)
class Allocation:
    """The login node need have no GPU, so nothing here looks at this machine."""

    settings: dict[str, Any]  # `hydra.launcher`

    def __post_init__(self) -> None:
        settings = self.settings
        for key, least in LEAST.items():
            if settings[key] is not None and settings[key] < least:
                raise InputError(f"hydra.launcher.{key}={settings[key]}: must be {least} or more")
        if settings["signal_delay_s"] >= 60 * settings["timeout_min"]:
            raise InputError(f"hydra.launcher.signal_delay_s={settings['signal_delay_s']}: is not within timeout_min")
        if settings["gpus_per_task"] is not None:
            raise InputError("hydra.launcher.gpus_per_task: would hide a node's other GPUs; use gpus_per_node")
        if self.gpus and settings["tasks_per_node"] not in (1, self.gpus):
            raise InputError("hydra.launcher.tasks_per_node: each GPU gets one task; for CPUs, add gpus_per_node=0")
        if taken := [key for key in self.flags if key in OURS]:
            raise InputError(f"hydra.launcher.additional_parameters: {taken[0]} comes from the launcher's own settings")

    @property
    def flags(self) -> dict[str, Any]:
        return {key.replace("_", "-"): value for key, value in self.settings["additional_parameters"].items()}

    @property
    def gres_gpus(self) -> int:
        return sum(int(count or 1) for _, count in GRES_GPUS.findall(self.settings["gres"] or ""))

    @property
    def gpus(self) -> int:
        return self.gres_gpus or self.settings["gpus_per_node"] or 0

    @property
    def ranks(self) -> Ranks:
        settings = self.settings
        return Ranks("cuda" if self.gpus else "cpu", self.gpus or settings["tasks_per_node"], settings["nodes"])

    def ranks_of(self, stage: Stage) -> Ranks:
        return self.ranks if stage.steps else replace(self.ranks, devices=1, nodes=1)

    def tasks_of(self, array: Array) -> list[Ranks]:
        """Each is a job of its own, with one device."""
        count = max(1, min(self.settings["array_parallelism"], array.items // array.grain, SHARDS))
        return [replace(self.ranks, devices=1, nodes=count, rank=rank) for rank in range(count)]

    def request(self, stage: Stage) -> dict[str, Any]:
        """Parameters for submitit's `SlurmExecutor`."""
        settings, ranks = self.settings, self.ranks_of(stage)
        gres = settings["gres"] if stage.steps else GRES_GPUS.sub(r"\1:1", settings["gres"] or "")
        request = {key: settings[key] for key in PASSED_ON} | {
            "nodes": ranks.nodes,
            "ntasks_per_node": ranks.devices,
            "gpus_per_node": ranks.devices if self.gpus and not self.gres_gpus else None,
            "gres": gres or None,
            "time": settings["timeout_min"],
            "mem": f"{settings['mem_gb']}GB" if settings["mem_gb"] is not None else None,
        }
        if settings["cpus_per_gpu"] is not None:  # the same thing, with a task per GPU, and SLURM refuses both
            request |= {"cpus_per_task": settings["cpus_per_gpu"], "cpus_per_gpu": None}
        return {key: value for key, value in request.items() if value is not None}
