"""`omnishuttle generate`: a video for every scene of a file, checked first, resumable, and spread over the GPUs."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any, cast

import torch
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from torch import Tensor

from components.errors import InputError
from components.files import check_folder
from datamodules.media import video_comment
from datamodules.progress import tracked
from datamodules.scenes import Scene, check_files, load_scenes
from omnishuttle.catalogue import Catalogue
from omnishuttle.models.opening import StoredModel, open_model
from omnishuttle.models.placement import resolve_device
from omnishuttle.models.spec import ENCODERS, GROUPS
from omnishuttle.own_code import own_code
from omnishuttle.pipeline import Pipeline, Request, Settings
from omnishuttle.saying import say

STAMP = "omnishuttle 1"  # raise the number when the same request would give another video


@dataclass(frozen=True)
class Job:
    """What every process needs to make its share of the videos."""

    model: StoredModel
    model_fingerprint: str
    catalogue: Catalogue
    offload: bool
    compile: bool
    seed: int
    settings: Settings
    out: Path

    def files(self, scene: Scene) -> tuple[Path, Path]:
        return self.out / f"{scene.id}.mp4", self.out / f"{scene.id}.controls.mp4"

    def stamp(self, request: Request) -> str:
        """It hashes the prepared scene, so it follows what the files hold and not where they are."""
        digest = hashlib.sha256(self.model_fingerprint.encode())
        _feed(digest.update, request)
        return f"{STAMP} {digest.hexdigest()}"

    def make(self, scenes: Sequence[Scene], device: torch.device, on_step: Callable[[], object]) -> None:
        pipeline = Pipeline(self.model, self.catalogue, device, self.offload, self.compile)
        for scene in scenes:
            request = pipeline.request(scene, self.seed, **self.settings)
            try:
                video = pipeline.run(request, on_step)
            except torch.OutOfMemoryError:
                hint = "a smaller height, width or frames" if self.offload else "offload=true, or a smaller video"
                raise InputError(f"{scene.where}: {device} ran out of memory; try {hint}") from None
            except FloatingPointError as error:
                raise InputError(f"{scene.where}: {error}; the weights are damaged, or guidance is too high") from None
            for path, version in zip(self.files(scene), (video, video.with_controls()), strict=True):
                try:
                    version.save(path, self.stamp(request))
                except OSError as error:
                    raise InputError(f"{path}: cannot be written ({error.strerror or error})") from None


def generate_scenes(config: Mapping[str, Any], catalogue: Catalogue) -> None:
    """`config` has the keys of `conf/generate.yaml`. No weights load and nothing is written until all is checked."""
    _check_config(config)
    out, devices = Path(str(config["out"])).expanduser(), _devices(config.get("devices"))
    check_folder(out, "out")
    scenes, console = load_scenes(Path(str(config["scenes"])).expanduser()), Console(stderr=True)
    for scene in tracked(scenes, "Checking files"):
        check_files(scene)
    job = _job(config, catalogue, out)
    checker, pending, steps = Pipeline(job.model, catalogue, "cpu"), [], 0
    inputs = {scene.video.resolve() for scene in scenes if scene.video}
    for scene in tracked(scenes, "Checking scenes"):
        request = checker.request(scene, job.seed, **job.settings)
        stamp, overwrite = job.stamp(request), bool(config.get("overwrite"))
        finished = [_is_finished(path, stamp, inputs, overwrite) for path in job.files(scene)]
        if not all(finished):
            pending.append(scene)
            steps += request.sampler.steps

    if pending:
        devices, columns = devices[: len(pending)], (*Progress.get_default_columns(), TimeElapsedColumn())
        with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
            task = progress.add_task("Generating", total=steps)
            if len(devices) == 1:
                job.make(pending, devices[0], lambda: progress.advance(task))
            else:
                _spread(job, pending, devices, lambda: progress.advance(task))
    say(console, f"{out}: generated {len(pending)}, already finished {len(scenes) - len(pending)}")


def _check_config(config: Mapping[str, Any]) -> None:
    for key in ("model", "scenes", "out"):
        if config.get(key) in (None, "", "???"):
            raise InputError(f"{key}= is required, as in: omnishuttle generate model=PATH scenes=FILE out=DIR")
    for key in ("offload", "compile", "overwrite", "ignore_unsupported"):
        if not isinstance(config.get(key, False), bool):
            raise InputError(f"{key}={config[key]}: must be true or false")


def _job(config: Mapping[str, Any], catalogue: Catalogue, out: Path) -> Job:
    sources = {key: config.get(key) for key in ("wan", "reference_time", "padding_time")}
    model = open_model(str(config["model"]), **sources)
    described = model.spec.model_dump_json(exclude={"format", "sampler"})  # those two are part of each request
    code = own_code(catalogue.entries(dict(model.spec), [*GROUPS, *ENCODERS]))
    fingerprint = " ".join([described, *code.values(), *(checkpoint.fingerprint() for checkpoint in model.checkpoints)])
    settings = cast(Settings, {key: config.get(key) for key in Settings.__annotations__})
    offload, compile = bool(config.get("offload")), bool(config.get("compile"))
    return Job(model, fingerprint, catalogue, offload, compile, config.get("seed", 0), settings, out)


def _devices(names: Any) -> list[torch.device]:
    if names is None:
        names = list(range(torch.cuda.device_count())) or ["cpu"]
    if names == []:
        raise InputError("devices=[]: name at least one, as in devices=[cuda:0,cuda:1]")
    return [resolve_device(name) for name in (names if isinstance(names, list | tuple) else [names])]


def _is_finished(path: Path, stamp: str, inputs: set[Path], overwrite: bool) -> bool:
    """Whether `path` is already this video. Anything else that is there is refused, unless it may be replaced."""
    if not os.path.lexists(path):
        return False
    if path.is_dir() or path.resolve() in inputs:
        raise InputError(f"{path}: is {'a folder' if path.is_dir() else 'the video of a scene'}; choose another out=")
    comment = video_comment(path) or ""
    if comment != stamp and not overwrite:
        ours = comment.startswith(STAMP.split()[0])
        origin = (
            "came from another model or its code, scene, seed or settings" if ours else "was not written by generate"
        )
        raise InputError(f"{path}: exists, and {origin}; choose another out=, or set overwrite=true")
    return comment == stamp


def _feed(update: Callable[[bytes], object], value: Any) -> None:
    if isinstance(value, Tensor):
        update(f"{value.dtype}{list(value.shape)}".encode())
        update(value.numpy().tobytes())
    elif is_dataclass(value) or isinstance(value, list):
        parts = value if isinstance(value, list) else list(vars(value).values())
        update(f"[{len(parts)}]".encode())
        for part in parts:
            _feed(update, part)
    else:
        update(ascii(value).encode() + b";")


def _spread(job: Job, scenes: list[Scene], devices: list[torch.device], on_step: Callable[[], object]) -> None:
    """A process for each device. If one fails the others are stopped, and the finished videos stay."""
    events = torch.multiprocessing.get_context("spawn").SimpleQueue()
    arguments = (job, scenes, devices, events, torch.get_num_threads())
    workers = torch.multiprocessing.start_processes(_work, arguments, len(devices), join=False)
    try:
        done = False
        while not done:
            done = workers.join(timeout=0.2)
            while not events.empty():
                if problem := events.get():
                    raise InputError(problem)
                on_step()
    except torch.multiprocessing.ProcessExitedException as error:
        cause = error.signal_name or f"exit code {error.exit_code}"
        raise InputError(f"the process on {devices[error.error_index]} ended ({cause}); run again to go on") from None
    finally:
        for process in workers.processes:
            process.terminate()
            process.join()


def _work(
    rank: int, job: Job, scenes: list[Scene], devices: list[torch.device], events: "SimpleQueue[str]", threads: int
) -> None:
    """Sends an empty message after each step, or else a line for the user."""
    torch.set_num_threads(threads)  # on a CPU, the count can change the last bits of a sum
    if devices[rank].type == "cuda":
        torch.cuda.set_device(devices[rank])
    try:
        job.make(scenes[rank :: len(devices)], devices[rank], lambda: events.put(""))
    except InputError as error:
        events.put(str(error))
