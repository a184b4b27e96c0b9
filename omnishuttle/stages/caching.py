"""The stage that encodes, before a training stage, the very samples that it will draw."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from components.clip import Clip
from components.seeding import derive_seed
from datamodules.cache import Cache, packed, unpacked
from datamodules.fingerprints import digest_of
from datamodules.mixture import Draws
from datamodules.preferences.cached import CachedPairs
from datamodules.scene_files import SceneFiles, SetAside
from datamodules.shards import Unusable
from omnishuttle.models.spec import ENCODERS, PLAIN_WAN
from omnishuttle.own_code import own_code
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.job import Array, Job
from omnishuttle.stages.preferences import pair_examples
from omnishuttle.stages.stage import VERSIONS, Stage, determinants

DRAWN_BY = ("seed", "draws", "batch", "data", "stills", "buckets", "encoders", "mixture", "labelled")
EXTENT = ("samples", "prompts", "test", "cases")
SAMPLES_PER_TASK = 256


def with_cache(job: Job) -> list[Job]:
    """The job, after the one that fills its cache if it trains on scenes files alone.

    That stage reads nothing of the transformer's options, so the rows of a table share it, as do two experts.
    """
    stage, settings = job.stage, job.settings
    wanted = stage.steps and job.run["cache"] and not job.folder.finished
    if not wanted or not all("index" in entry for entry in settings["data"].values()):
        return [job]
    samplers = filter(None, (job.validation["sampler"], settings.get("rollout")))
    own: dict[str, Any] = {key: settings[key] for key in DRAWN_BY if key in settings} | {
        "model": {**settings["model"], **PLAIN_WAN},
        "samples": stage.steps * settings["batch"],
        "pairs_version": VERSIONS["reward_model"] if stage.kind == "reward_model" else None,
        "prompts": sorted({"", *(sampler["negative_prompt"] for sampler in samplers)}),
        "test": job.validation["test"],
        "cases": job.validation_cases,
    }
    if code := own_code([own, job.catalogue.entries(own["model"], ENCODERS)]):
        own["code"] = code
    parents = {role: parent for role, parent in stage.parents.items() if role == "pairs"}
    filling = replace(job, stage=Stage(f"cache_{settings['draws']}", "cache", own, parents), boards=[])
    array = Array(own["samples"], partial(Filler.on, filling), SAMPLES_PER_TASK)
    return [replace(filling, array=array), replace(job, cache=filling.stage)]


def cache_of(job: Job, stage: Stage) -> Cache:
    model, weights = stage.settings["model"], stage.settings.get("encoders", {})
    code = stage.settings.get("code", {}).values()
    codec, text = (digest_of(determinants(model[group]), weights.get(group), *code) for group in ENCODERS)
    return Cache(job.store.cache, codec, text, job.store[stage].path)


def draws_name(stage: Stage) -> str:
    """What decides a caching stage's sample n."""
    return digest_of({key: value for key, value in stage.identity.items() if key not in EXTENT})


def assembly_of(job: Job) -> Assembly:
    """A training stage's, which reads its cache if it has one."""
    return Assembly(job.settings, job.catalogue, cache_of(job, job.cache) if job.cache else None)


def validation_clips(assembly: Assembly, test: dict[str, Any], cases: int) -> list[Clip]:
    source, cache = assembly.source(test), assembly.cache
    if cache is None:
        return [source.clip(case) for case in range(min(cases, len(source)))]

    def stored(case: int) -> Path:
        key = (test["fingerprint"], vars(source.format), case)
        return cache.ensure("clips", key, lambda: packed(source.clip(case)))

    return [unpacked(cache.read(stored(case))) for case in range(min(cases, len(source)))]


@dataclass(frozen=True)
class Filler:
    """Item n makes the entries of sample n. The first also makes those that belong to no sample."""

    assembly: Assembly
    cache: Cache
    fill: Callable[[int], object]

    @classmethod
    def on(cls, job: Job, device: torch.device) -> "Filler":
        conditioner = Assembly(job.settings, job.catalogue).conditioner
        conditioner.to(device)
        cache = replace(cache_of(job, job.stage), conditioner=conditioner, device=device)
        assembly = Assembly(job.settings, job.catalogue, cache)
        if "mixture" in job.settings:
            return cls(assembly, cache, CachedPairs(pair_examples(job, assembly), cache, draws_name(job.stage)).fill)
        return cls(assembly, cache, partial(fill_target, assembly.draws(), assembly.seed))

    def __call__(self, number: int) -> None:
        settings = self.assembly.settings
        if number == 0:
            clips = validation_clips(self.assembly, settings["test"], settings["cases"]) if settings["cases"] else []
            for prompt in (*settings["prompts"], *(clip.prompt for clip in clips)):
                self.cache.text(prompt)
        self.fill(number)


def fill_target(draws: Draws, seed: int, number: int) -> None:
    """A sample whose own clip does not decode is listed as set aside, once its substitute is cached."""
    source, index = draws[number]
    assert isinstance(source, SceneFiles)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SetAside)
        source.fill(index, derive_seed(seed, number))
    if causes := [str(warning.message) for warning in caught if warning.category is SetAside]:
        raise Unusable(causes[0])
