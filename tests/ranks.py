"""Running real training stages of a very small model, on one rank or several.

One process imports DeepSpeed and peft, and forks every rank, so that a stage costs about a second.
"""

import gc
import importlib
import math
import multiprocessing
import os
import signal
import socket
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache

import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from callbacks.checkpoints import saved
from callbacks.monitor import AfterStep
from lightning_modules.strategies.state import local, whole_shape
from omnishuttle.catalogue import Catalogue
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.job import WEIGHTS, Job
from omnishuttle.stages.local import PROCESSES
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.recipe import plan
from omnishuttle.stages.stage import Store
from omnishuttle.stages.training import train

CATALOGUE = Catalogue()
INGREDIENTS = Ingredients(CATALOGUE)
SHAPE = "backbone.shape={width:24,ffn_width:24,heads:2,depth:2,text_width:16,time_width:16}"
# A large eps keeps Adam from hiding a wrongly scaled gradient, and from blowing up the rounding of a zero one.
SMALL = [
    "experiment=unified",
    "scale=tiny",
    "height=32",
    "width=32",
    "frames=5",
    "precision=fp32",
    "optimiser={name:adamw,betas:[0.9,0.95],eps:1e-2,warmup:2,cooldown:0.5,clip:1.0}",
    "noise={shift:5.0,lowest:0.0}",
    "sampler={solver:euler,steps:3,shift:3.0,guidance:1.0}",
    "dropping={prompt:0.2,references:0.3,boxes:0.4,tracks:0.4,first_frame:0.1}",
    "supervised=[video]",
    "stages.pretrain={steps:3,batch:4,lr:1e-2,stills:0.0}",
    "stages.video={steps:4,batch:4,lr:1e-2,weight_decay:0.01,stills:0.0,motion:true,cross_pair:true}",
    "stages.video.freeze=[blocks.*.cross_attn.*]",
    "stages.reward_model={steps:3,batch:4,lr:1e-2,backbone_lr:3e-3}",
    "stages.reward_model.mixture={replaced:1,drifting:1,pasted:1,generated:0}",
    "stages.feedback={steps:3,batch:4,lr:1e-2,reward_weight:1.0,rollout_steps:3,rollout_guidance:2.0,last_steps:null}",
    "test={cases:1,shown:0,probes:false}",
    "run={accelerator:cpu,micro_batch:4,workers:0,checkpoint_blocks:false,log_steps:1}",
    "run={save_minutes:60,save_steps:null,validate_steps:null,validate_cases:3}",
]
PRELOADED = [
    "lightning_modules.strategies.engine",
    "deepspeed.compile.backend",
    "deepspeed.ops.op_builder.all_ops",
    "torch.utils.cpp_extension",
    "datamodules.world.world",
    "peft",
]
ZERO = {"stage": 3, "offload": False, "bucket": 2000, "kept_whole": 0}
STRATEGIES = {
    "auto": {"name": "auto"},
    "ddp": {"name": "ddp"},
    "zero2": {"name": "zero2", **ZERO, "stage": 2},
    "zero3": {"name": "zero3", **ZERO},
    "zero3_small_kept_whole": {"name": "zero3", **ZERO, "kept_whole": 200},
    "zero3_offload": {"name": "zero3_offload", **ZERO, "offload": True},
}


class Probe(AfterStep):
    """Watches or disturbs a rank from inside its process."""

    def prepare(self):
        """Called before the stage builds anything."""

    def after_step(self, trainer, module):
        pass

    def keep(self, value):
        torch.save(value, self.folder / f"{type(self).__name__}_{self.rank}.pt")

    @classmethod
    def kept(cls, job, rank=0):
        return torch.load(job.folder.path / f"{cls.__name__}_{rank}.pt", weights_only=False)


class StopAt(Probe):
    """Saves and dies, as a pre-empted job does."""

    def __init__(self, step):
        self.step = step

    def after_step(self, trainer, module):
        if module.step == self.step:
            self.checkpoints.save(trainer, module)
            self.checkpoints.save(trainer, module)
            die()


class Watch(Probe):
    """What the generator is given in each pass with gradient, and the learning rate."""

    def on_train_start(self, trainer, module):
        self.passes = []
        self.sizes = [(local(p).numel(), math.prod(whole_shape(p))) for p in module.parameters()]

        def record(_, arguments):
            if torch.is_grad_enabled():
                self.passes[-1] |= dict(zip(("noisy", "timestep", "conditions"), arguments, strict=True))

        module.model.register_forward_pre_hook(record)

    def on_train_batch_start(self, trainer, module, batch, index):
        self.passes.append({"step": module.step, "ids": batch.ids, "lr": trainer.optimizers[0].param_groups[0]["lr"]})

    def after_step(self, trainer, module):
        self.keep({"passes": self.passes, "sizes": self.sizes})


def die():
    os.killpg(0, signal.SIGKILL)


@cache
def recipe(*overrides, shape=SHAPE):
    return plan([*SMALL, *[shape] * bool(shape), *overrides], INGREDIENTS)


def job_of(name, store, *overrides, shape=SHAPE):
    planned = recipe(*overrides, shape=shape)
    (stage,) = [stage for stage in planned.stages if stage.name == name]
    return Job(stage, Store(store), CATALOGUE, planned.config["run"], planned.strategy, planned.validation)


def varied(job, store, strategy="auto", **run):
    """The same stage in another store, which shares the first one's parents."""
    other = replace(job, store=replace(job.store, path=store), strategy=STRATEGIES[strategy], run=job.run | run)
    store.mkdir(parents=True, exist_ok=True)
    for parent in job.stage.parents.values():
        if not other.store[parent].path.exists():
            other.store[parent].path.symlink_to(job.store[parent].path)
    return other


def import_engines():
    os.environ["DS_ACCELERATOR"] = "cpu"
    for name in PRELOADED:
        importlib.import_module(name)
    CATALOGUE.names("strategy")  # loads Hydra's plugins
    gc.freeze()  # DeepSpeed collects garbage a dozen times as it starts


@cache
def forker():
    return ProcessPoolExecutor(1, PROCESSES, initializer=import_engines)


def run_rank(job, ranks, port, probes):
    os.setpgid(0, 0)  # so that a kill takes its data workers too
    os.environ.update(RANK=str(ranks.rank), LOCAL_RANK=str(ranks.rank), WORLD_SIZE=str(ranks.count), NODE_RANK="0")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    for probe in probes:
        probe.folder, probe.rank = job.folder.path, ranks.rank
        probe.prepare()

    def extra(checkpoints):
        for probe in probes:
            probe.checkpoints = checkpoints
        return list(probes)

    try:
        train(job, ranks, job.folder.path / "draft", extra)
    except Exception as error:
        (job.folder.path / f"error_{ranks.rank}").write_text(str(error))
        raise


def run_ranks(job, count, probes):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    start = multiprocessing.get_context("fork").Process
    processes = [start(target=run_rank, args=(job, Ranks("cpu", count, 1, n), port, probes)) for n in range(count)]
    for process in processes:
        process.start()
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline and any(process.is_alive() for process in processes):
        if any(process.exitcode == -signal.SIGKILL for process in processes):
            break
        time.sleep(0.01)
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
    return [process.exitcode for process in processes]


def attempt(job, count=1, probes=()):
    """Each rank's error, or None; "killed" if it left none."""
    folder = job.folder.path
    (folder / "draft").mkdir(parents=True, exist_ok=True)
    for old in folder.glob("error_*"):
        old.unlink()
    codes = forker().submit(run_ranks, job, count, probes).result()
    if not any(codes):
        (folder / "draft").rename(job.folder.result)
    files = [folder / f"error_{rank}" for rank in range(count)]
    return [
        file.read_text() if file.exists() else "killed" if code else None
        for file, code in zip(files, codes, strict=True)
    ]


def trained(job, count=1, probes=()):
    """The stage's exported weights. It is run first if need be, and before it its parents, on one rank."""
    for parent in job.stage.parents.values():
        if not job.store[parent].finished:
            trained(replace(job, stage=parent))
    if not job.folder.finished:
        assert attempt(job, count, probes) == [None] * count
    return load_file(job.folder.result / WEIGHTS)


def distance(one, other):
    assert one.keys() == other.keys()
    return max(float((one[name] - other[name]).abs().max()) for name in one)


def last_checkpoint(job):
    return {
        k: v for file in saved(job.folder.checkpoints)[-1].glob("*.safetensors") for k, v in load_file(file).items()
    }


def scalars(job, name):
    events = EventAccumulator(str(job.folder.events)).Reload()
    return {event.step: event.value for event in events.Scalars(f"{job.stage.name}/{name}")}
