"""From `metrics=` and `perception=` to metric objects, for `evaluate`, for training and for Python."""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from components.errors import InputError
from components.metrics.base import CaseMetric
from components.perception import Perception
from omnishuttle.catalogue import Catalogue
from omnishuttle.evaluation.provenance import contents

Configs = dict[str, dict[str, Any]]  # metric name -> its class and arguments, with its models' configs in place


def chosen_metrics(config: Mapping[str, Any]) -> tuple[Configs, list[str]]:
    """The metrics of a composed config, and notes on those that are left out or renamed."""
    if not config.get("perception"):
        raise InputError("metrics: choose their models too, with perception=paper or perception=light")
    perception, configs, notes = Perception(config["perception"]), {}, []
    for name, entry in config["metrics"].items():
        if not isinstance(entry, dict) or "_target_" not in entry:
            raise InputError(f"metrics.{name}: is no metric; choose them as in metrics=[r_dino,miou]")
        own = dict(entry)
        optional, roles = own.pop("optional", False), own.pop("models", {})
        lacks = [f"a model for perception/{role}" for role in roles.values() if not perception.has(role)]
        lacks += [f"metrics.{name}.folder=DIR"] if own.get("folder", "") is None else []
        if lacks and not optional:
            raise InputError(f"{name} needs {' and '.join(lacks)}")
        if lacks:
            notes.append(f"{name} is left out: it needs {' and '.join(lacks)}.")
            continue
        if any(getattr(getattr(perception, role), "stand_in", False) for role in roles.values()):
            notes.append(f"{name} is called {name}_stand_in, since its model is not on the scale of the paper's.")
            name += "_stand_in"
        if config.get("sample_frames") and "frames" in own:
            own["frames"] = config["sample_frames"]
        configs[name] = own | {argument: config["perception"][role] for argument, role in roles.items()}
    return configs, notes


def build_metrics(configs: Configs, device: str | None = None) -> dict[str, CaseMetric]:
    """Models with equal configs are one object, so they load once, and metrics share what they find."""
    builder, metrics = Perception({}, device), {}
    for name, config in configs.items():
        metric = builder.build({key: value for key, value in config.items() if key != "contents"}, f"metrics.{name}")
        if not isinstance(metric, CaseMetric):
            raise InputError(f"metrics.{name}: its _target_ must be a CaseMetric")
        metrics[name] = metric
    return metrics


def with_chosen_metrics(config: dict[str, Any]) -> dict[str, Any]:
    """A training config whose data is also scored by `metrics=`."""
    if not config.get("metrics"):
        return config
    configs, notes = chosen_metrics(config)
    for note in notes:
        _tell_once(note)
    ranker = build_metrics(configs).get(config["data"]["rank_by"])
    if ranker is not None and not ranker.higher_is_better:
        raise InputError(f"data.rank_by={config['data']['rank_by']}: choose a metric for which higher is better")
    marked = {name: own | {"contents": contents(own)} for name, own in configs.items()}  # for the stages' keys
    return {**config, "data": {**config["data"], "metrics": config["data"]["metrics"] | marked}}


@cache
def _tell_once(note: str) -> None:
    print(note, file=sys.stderr)


def load_metrics(
    metrics: str | Sequence[str], perception: str = "paper", overrides: Sequence[str] = (), device: str | None = None
) -> dict[str, CaseMetric]:
    """The metrics that `evaluate` would use. `overrides` are as on its command line. Models load on first use."""
    names = ",".join([metrics] if isinstance(metrics, str) else metrics)
    choices = [f"metrics=[{names}]", f"perception={perception}", *overrides]
    config = Catalogue().compose("evaluate", choices, only=("metrics", "perception", "sample_frames"))[0]
    configs, notes = chosen_metrics(config)
    for note in notes:
        _tell_once(note)
    return build_metrics(configs, device)
