"""Refusing senseless settings before any weights load."""

from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from components.inputs import Collator
from components.lirm import PAIR_LOSSES
from datamodules.preferences.edited import EDITS
from datamodules.reading import located
from datamodules.scenes.messages import validated
from datamodules.scenes.preparation import check_format
from datamodules.shapes import Shapes
from omnishuttle.catalogue import Catalogue, as_option
from omnishuttle.models.spec import ModelSpec
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.stage import Stage

RESERVED = ("pretrain", "pairs", "reward_model", "feedback")
Chance = Field(0.0, ge=0, le=1)


class Numbers(BaseModel):
    """The ranges of the config's numbers. Fields that are not named here are checked by whatever they are given to."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class StageNumbers(Numbers):
    steps: PositiveInt = 1
    batch: PositiveInt = 1
    lr: PositiveFloat = 1
    backbone_lr: NonNegativeFloat = 1
    weight_decay: NonNegativeFloat = 0
    train: list[str] = []
    freeze: list[str] = []
    stills: float = Chance
    cross_pair: Literal[True, False, "videos"] = False
    scenes: PositiveInt = 1
    test_scenes: PositiveInt = 1
    samples: int = Field(2, ge=2)
    margin: PositiveFloat = 1
    test_pairs: PositiveInt = 1
    mixture: dict[str, NonNegativeFloat] = {}
    reward_weight: NonNegativeFloat = 0
    last_steps: PositiveInt | None = None


class DroppingNumbers(Numbers):
    prompt: float = Chance
    references: float = Chance
    boxes: float = Chance
    tracks: float = Chance
    first_frame: float = Chance


class NoiseNumbers(Numbers):
    shift: PositiveFloat
    lowest: float = Field(ge=0, lt=1)


class TestNumbers(Numbers):
    cases: PositiveInt
    shown: NonNegativeInt


class RunNumbers(Numbers):
    cache: bool
    gpu_gb: PositiveFloat
    keep_share: float = Chance
    compile: bool
    micro_batch: PositiveInt
    workers: NonNegativeInt
    save_minutes: NonNegativeFloat
    save_steps: PositiveInt | None
    log_steps: PositiveInt
    validate_steps: PositiveInt | None
    validate_cases: PositiveInt


class ZeroNumbers(Numbers):
    stage: Literal[2, 3]
    offload: bool
    bucket: PositiveInt
    kept_whole: NonNegativeInt = 0


class LoraNumbers(Numbers):
    model_config = ConfigDict(extra="forbid")

    rank: PositiveInt
    alpha: PositiveFloat | None = None
    targets: list[str] = Field(["*"], min_length=1)


class OptimiserNumbers(Numbers):
    clip: PositiveFloat  # PyTorch would zero every gradient at 0, and DeepSpeed would not clip


class BucketNumbers(Numbers):
    sizes: list[Annotated[list[PositiveInt], Field(min_length=2, max_length=2)]]
    frames: list[Annotated[int, Field(gt=1)]]


class ConfigNumbers(Numbers):
    buckets: BucketNumbers
    ema: float | None = Field(gt=0, lt=1)
    lora: LoraNumbers | None
    optimiser: OptimiserNumbers
    seed: NonNegativeInt
    max_steps: PositiveInt | None
    box_weight: NonNegativeFloat
    supervised: list[str] = Field(min_length=1)
    stages: dict[str, StageNumbers]
    dropping: DroppingNumbers
    noise: NoiseNumbers
    test: TestNumbers
    run: RunNumbers


def check_config(config: dict[str, Any], choices: dict[str, str], spec: ModelSpec, catalogue: Catalogue) -> None:
    validated(ConfigNumbers, config, Path())
    Collator(spec.reference_fit)
    for group, values in config.items():
        own = values.get("_target_") if isinstance(values, dict) and group in choices else None
        if own and own != catalogue.entry(group, choices[group]).get("_target_"):
            raise InputError(f"{group}._target_: a model folder keeps option names, so give your class an option file")
    catalogue.factory("ccl", as_option(choices["ccl"], config["ccl"]))
    check_strategy(config, choices, catalogue)
    if config["precision"] not in ("fp32", "bf16"):
        raise InputError(f"precision={config['precision']}: choose fp32 or bf16")
    for name in config["supervised"]:
        if name not in config["stages"] or name in RESERVED:
            raise InputError(f"supervised: {name!r} is not a supervised stage under `stages`")
    rewards = choices["lirm"] != "none"
    if config["stop_after"] not in (None, *config["supervised"], *(["reward_model"] if rewards else [])):
        raise InputError(f"stop_after={config['stop_after']}: this recipe has no such stage")
    if rewards:
        check_rewards(config, spec)
    if reason := senseless(config, choices, spec):
        raise InputError(reason)


def check_buckets(config: dict[str, Any], own: ClipFormat, geometry: Geometry) -> None:
    aspects: dict[float, tuple[int, int]] = {}
    with located("buckets"):
        for format in Shapes(**config["buckets"]).formats(own):
            check_format(format, geometry)
            if format.frames > own.frames:
                raise InputError(f"a length of {format.frames} is above frames={own.frames}, which is the longest")
            size = (format.width, format.height)
            if (first := aspects.setdefault(format.width / format.height, size)) != size:
                raise InputError(f"{list(size)} has the aspect of {list(first)}, so no clip would take it")


def check_strategy(config: dict[str, Any], choices: dict[str, str], catalogue: Catalogue) -> None:
    name = choices["strategy"]
    catalogue.factory("strategy", as_option(name, config["strategy"]))
    if "stage" not in config["strategy"]:
        return
    with located("strategy"):
        validated(ZeroNumbers, config["strategy"], Path())
    if config["strategy"]["offload"] and config["strategy"]["stage"] != 3:
        raise InputError("strategy.offload: only ZeRO-3 offloads; use strategy=zero3_offload")
    if config["run"]["compile"] and config["strategy"]["stage"] == 3:
        raise InputError("run.compile: ZeRO-3 gathers weights inside each block, which defeats it; use strategy=zero2")
    if config["optimiser"]["name"] == "muon":
        raise InputError(
            f"strategy={name} gives the optimiser flat shards, and Muon needs whole matrices; add optimiser.name=adamw"
        )


def check_rewards(config: dict[str, Any], spec: ModelSpec) -> None:
    own = config["stages"]["reward_model"]
    if config["lirm"]["loss"] not in PAIR_LOSSES:
        raise InputError(f"lirm.loss={config['lirm']['loss']}: choose {' or '.join(PAIR_LOSSES)}")
    if unknown := set(own["mixture"]) - {*EDITS, "generated", "labelled"}:
        raise InputError(f"stages.reward_model.mixture: there is no kind of pair called {unknown.pop()!r}")
    if not any(weight for kind, weight in own["mixture"].items() if kind != "labelled" or own["labelled"]):
        raise InputError("stages.reward_model.mixture: no kind of pair has any weight")
    if spec.boundary is not None:
        raise InputError(
            "the reward stages take a one-transformer backbone, as a rollout would need both experts; use lirm=none"
        )


def senseless(config: dict[str, Any], choices: dict[str, str], spec: ModelSpec) -> str | None:
    """Why this combination would train something other than it says, if it would."""
    stages = [config["stages"][name] for name in config["supervised"]]
    has_motion = choices["injection"] != "none" or spec.tracks
    no_references = config["dropping"]["references"] == 1 or spec.layout.get("slots") == 0
    if choices["binding"] != "none" and not has_motion:
        return f"binding={choices['binding']} ties references to boxes and tracks, but injection=none and tracks=false"
    if has_motion and not any(stage["motion"] for stage in stages):
        return "the model takes boxes or tracks, but no supervised stage has motion=true to teach it them"
    if choices["ccl"] != "none" and not any(stage["cross_pair"] for stage in stages):
        return f"ccl={choices['ccl']} would do nothing: no supervised stage has cross_pair=true"
    for group in ("ccl", "lirm"):
        if no_references and choices[group] != "none":
            return f"{group}={choices[group]} works on references, and this run never gives any"
    if spec.sampler.guidance != 1 and not config["dropping"]["prompt"] and config["backbone"]["source"] is None:
        return "guidance needs a model that has also seen no prompt, but dropping.prompt=0"
    if float(spec.sampler.schedule().sigmas[-2]) < config["noise"]["lowest"] if config["noise"]["lowest"] else False:
        return f"the sampler's last step is below noise.lowest={config['noise']['lowest']}, where nothing is trained"
    return None


def check_stage(stage: Stage, catalogue: Catalogue) -> None:
    """Build a training stage on the meta device, which tries every option, value and freezing pattern."""
    if not stage.steps:
        return
    assembly = Assembly(stage.settings, catalogue)
    with located(f"stage {stage.name}"), torch.device("meta"):
        network = assembly.reward_network() if stage.kind == "reward_model" else assembly.transformer()
        assembly.optimisation().freeze_rest(network)
        if lora := assembly.lora():
            lora.layers(network)
