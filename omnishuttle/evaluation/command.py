"""The steps of `evaluate`. Nothing is scored or written until the input is checked."""

import gc
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch
from rich.console import Console

from components.errors import InputError
from components.perception import Perception
from datamodules.fingerprints import digest_of
from datamodules.progress import tracked
from datamodules.scenes import Scene, load_scenes
from omnishuttle.evaluation.cases import Case
from omnishuttle.evaluation.choosing import build_metrics, chosen_metrics
from omnishuttle.evaluation.edits import make_edits, needing_edits, read_edits
from omnishuttle.evaluation.provenance import describe
from omnishuttle.evaluation.results import Evaluation, check_out, claim
from omnishuttle.evaluation.scorer import Result, Scorer
from omnishuttle.evaluation.settings import Settings
from omnishuttle.evaluation.survey import survey, unfindable
from omnishuttle.models.placement import resolve_device
from omnishuttle.report.escaping import one_line
from omnishuttle.saying import say

SOFTWARE = ("omnishuttle", "torch", "transformers", "timm", "open_clip_torch", "opencv-python-headless", "av")


def run(settings: Settings, config: dict[str, Any], console: Console) -> bool:
    out, device = settings.out, str(resolve_device(config["device"]))
    check_out(out)
    if not config.get("metrics"):
        raise InputError("metrics: name at least one, as in metrics=[r_dino,miou]")
    edited = config["metrics"].get("edit_clip", {})
    editing = edited.get("folder", "") is None and Perception(config["perception"]).has("editor")
    if editing:
        config = {**config, "metrics": {**config["metrics"], "edit_clip": {**edited, "folder": str(out / "edited")}}}
    configs, notes = chosen_metrics(config)
    metrics, scenes = build_metrics(configs, device), load_scenes(settings.scenes)
    found = survey(scenes, settings.methods)
    crossing = needing_edits(scenes, edited.get("skip_tag")) if "edit_clip" in configs else []
    for scene in [] if editing else tracked(crossing, "Checking edited references"):
        read_edits(Path(str(edited["folder"])).expanduser(), scene)
    notes += found.notes + unfindable(scenes, metrics)
    say(console, *map(one_line, notes), style="yellow")

    try:
        claim(out)
        editor = edit(config, device, crossing, out / "edited") if editing else {}
        described = {name: describe(own) for name, own in configs.items()}
        scorer = Scorer(metrics, {name: digest_of(own) for name, own in described.items()}, found.typical, out / "kept")
        results: list[Result] = []
        for number, scene in enumerate(tracked(scenes, "Scoring")):
            case = Case(scene)
            for method in settings.methods:
                results += scorer(case, method, number < settings.shown)
        for name, own in described.items():
            own["higher_is_better"] = metrics[name].higher_is_better
            own["models"] |= editor if name == "edit_clip" else {}
        if not results:
            raise InputError(f"{settings.scenes}: no scene asks for anything that {', '.join(metrics)} can measure")
        Evaluation(settings, scenes, described, results, scorer.previews, notes).write(
            {**software(), "device": device}, console
        )
    except torch.OutOfMemoryError:
        raise InputError(f"{device} ran out of memory; run again with fewer metrics, and then with all") from None
    except OSError as error:
        raise InputError(f"{error.filename or out}: {error.strerror or error}") from None
    failed = sum(result.problem is not None for result in results)
    counts = f"computed {len(results) - failed - scorer.reused}, kept from earlier {scorer.reused}, failed {failed}"
    say(console, one_line(f"Scores: {counts}. Open {out / 'report.html'}"))
    return not failed


def edit(config: dict[str, Any], device: str, scenes: list[Scene], folder: Path) -> dict[str, Any]:
    """The editor is let go before any other model loads, since it fills most of a GPU. Gives its description."""
    perception = Perception(config["perception"], device)
    make_edits(perception.editor, scenes, folder)
    description = perception.describe("editor")
    del perception
    gc.collect()
    torch.cuda.empty_cache()
    return description


def software() -> dict[str, str]:
    versions = {}
    for name in SOFTWARE:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
