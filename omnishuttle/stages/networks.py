"""The networks that a training stage starts from, with their weights."""

from typing import Any

import torch
from torch import nn

from components.seeding import derive_seed
from components.wan.initialisation import start_local
from components.weights import Checkpoint, load_weights, open_wan
from lightning_modules.optimisation import is_block_matrix
from lightning_modules.strategies.state import editing, writing
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.job import WEIGHTS, Job
from omnishuttle.stages.starting import WanPart, open_init


def init_checkpoint(job: Job) -> Checkpoint:
    return open_init(job.settings["init"]).checkpoints[job.settings["expert"]]


def base_checkpoint(job: Job) -> Checkpoint:
    if "init" in job.settings:
        whole = init_checkpoint(job)
        return WanPart(whole.repository, whole.files, whole.foreign)
    if "base" in job.stage.parents:
        return Checkpoint.of_file(job.result_of("base") / WEIGHTS)
    return open_wan(job.settings["base"]["source"]).checkpoints[job.settings["expert"]]


def starting_generator(job: Job, assembly: Assembly) -> nn.Module:
    torch.manual_seed(derive_seed(job.settings["seed"], "weights"))
    transformer = assembly.transformer()
    if "generator" in job.stage.parents:
        load_weights(transformer, Checkpoint.of_file(job.result_of("generator") / WEIGHTS), writing=writing)
    elif "init" in job.settings:
        load_weights(transformer, init_checkpoint(job), writing=writing)
    elif "base" in job.stage.parents or "base" in job.settings:
        load_weights(transformer, base_checkpoint(job), as_base=True, writing=writing)
    else:
        with editing(p for name, p in transformer.named_parameters() if not is_block_matrix(name, p)):
            start_local(transformer, job.settings["local_heads"])
    return transformer


def starting_reward_model(job: Job, assembly: Assembly) -> nn.Module:
    torch.manual_seed(derive_seed(job.settings["seed"], "reward weights"))
    network: Any = assembly.reward_network()
    load_weights(network.backbone, base_checkpoint(job), as_base=True, writing=writing)
    return network


def trained_reward_model(job: Job) -> nn.Module:
    network = Assembly(job.stage.parents["reward_model"].settings, job.catalogue).reward_network()
    load_weights(network, Checkpoint.of_file(job.result_of("reward_model") / WEIGHTS), writing=writing)
    return network
