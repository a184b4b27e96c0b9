"""From a composed config to its graph of stages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from components.errors import InputError
from datamodules.preferences.edited import EDITS
from datamodules.scenes.preparation import check_format
from omnishuttle.catalogue import Option, as_option
from omnishuttle.evaluation.choosing import with_chosen_metrics
from omnishuttle.models.spec import PLAIN_WAN, ModelSpec
from omnishuttle.stages.checks import check_buckets, check_config, check_stage
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.stage import Stage, Store
from omnishuttle.stages.starting import adopted, place_of

OPTIMISED = ("steps", "lr", "backbone_lr", "weight_decay", "train", "freeze")


@dataclass(frozen=True)
class Recipe:
    """One run: what it trains and what it reports."""

    config: dict[str, Any]
    choices: dict[str, str]
    spec: ModelSpec
    generator: list[Stage]  # the last training stage of each expert; empty if the run stops at the reward model
    scores: list[Stage]
    validation: dict[str, Any]

    @property
    def stages(self) -> list[Stage]:
        return list({stage.key: stage for score in self.scores for stage in score.lineage()}.values())

    @property
    def scale(self) -> str:
        """What its scores are scores of."""
        data = self.config["data"]
        seen = any(entry.get("path", 0) == data["test"].get("path") for entry in data["videos"].values())
        return f"{data['label']}{' (the training clips)' * seen}, {self.choices['backbone']} backbone"

    @property
    def strategy(self) -> Option:
        return as_option(self.choices["strategy"], self.config["strategy"])


def network(spec: ModelSpec) -> dict[str, Any]:
    """The part of a model that training reads."""
    return spec.model_dump(mode="json", exclude={"sampler", "version"})


class Planner:
    def __init__(self, config: dict[str, Any], choices: dict[str, str], ingredients: Ingredients) -> None:
        ingredients = replace(ingredients, store=Store.of(config))
        self.config, self.choices, self.ingredients = config, choices, ingredients
        self.spec = ingredients.model(config, choices)
        check_config(config, choices, self.spec, ingredients.catalogue)
        check_format(self.spec.format, ingredients.geometry(self.spec))
        check_buckets(config, self.spec.format, ingredients.geometry(self.spec))
        self.test = ingredients.source(config["data"]["test"], self.spec, training=False)

    def recipe(self) -> Recipe:
        config, stop = self.config, self.config["stop_after"]
        chain = config["supervised"]
        chain = chain[: chain.index(stop) + 1] if stop in chain else chain
        generator = [self.fine_tuned(chain, expert) for expert in range(1 if self.spec.boundary is None else 2)]
        scores = []
        if self.choices["lirm"] != "none" and stop not in config["supervised"]:
            rewarded = config["stages"]["feedback"]["reward_weight"] != 0
            reward_model = self.reward_model(generator[0]) if rewarded or stop else None
            scores += [self.reward_scores(reward_model)] if reward_model else []
            generator = [] if stop else [self.feedback(generator[0], reward_model)]
        if generator:
            scores += [self.scores(generator, probe) for probe in (None, *self.probes())]
        validation = {"test": self.test, "sampler": config["sampler"], "metrics": config["data"]["metrics"]}
        recipe = Recipe(config, self.choices, self.spec, generator, scores, validation)
        for stage in recipe.stages:
            self.ingredients.once(stage.key, lambda stage=stage: check_stage(stage, self.ingredients.catalogue))
        return recipe

    def stage(self, name: str, kind: str, settings: dict[str, Any], parents: dict[str, Stage] | None = None) -> Stage:
        code = self.ingredients.code(settings)
        return Stage(name, kind, settings | ({"code": code} if code else {}), parents or {})

    def training(self, name: str, spec: ModelSpec) -> dict[str, Any]:
        """What all kinds of training stage have."""
        config, own = self.config, self.config["stages"][name]
        optimisation = {**config["optimiser"], **{key: own[key] for key in OPTIMISED if key in own}}
        if config["max_steps"] is not None:
            optimisation["steps"] = min(own["steps"], config["max_steps"])
        encoders = self.ingredients.encoders(spec)
        return {
            **({"encoders": encoders} if encoders else {}),
            "model": network(spec),
            "seed": config["seed"],
            "draws": name,
            "batch": own["batch"],
            "precision": config["precision"],
            "optimisation": optimisation,
        }

    def data(self, name: str) -> dict[str, Any]:
        data, buckets = self.ingredients.mixture(self.config, name, self.spec), self.config["buckets"]
        if not any(buckets.values()):
            return {"data": data}
        if not any("index" in entry for entry in data.values()):
            raise InputError(f"buckets: they sort the clips of scenes files, and data.{name} has none")
        return {"data": data, "buckets": buckets}

    def supervised(self, name: str, expert: int = 0) -> dict[str, Any]:
        config, own, spec = self.config, self.config["stages"][name], self.spec
        dropping, ccl = dict(config["dropping"]), as_option(self.choices["ccl"], config["ccl"])
        if not own["motion"]:
            dropping |= {"boxes": 1, "tracks": 1}
        chosen = {key: config[key] for key in ("ema", "lora") if config[key] is not None}
        return self.training(name, spec) | {
            **chosen,
            **self.data(own["data"]),
            "stills": own["stills"],
            "noise": self.noise(expert),
            "box_weight": config["box_weight"],
            "dropping": dropping,
            "augmentation": config["augmentation"],
            "track_sampling": config["track_sampling"] if spec.tracks and own["motion"] else {},
            "ccl": ccl if own["cross_pair"] else {"name": "none"},
            "cross_pair": own["cross_pair"],
        }

    def noise(self, expert: int) -> dict[str, float]:
        boundary, noise = self.spec.boundary, self.config["noise"]
        if boundary is None:
            return noise
        return {**noise, "lowest": boundary} if expert == 0 else {**noise, "highest": boundary}

    def from_base(self, name: str, kind: str, settings: dict[str, Any], expert: int, **parents: Stage) -> Stage:
        """A stage that starts from `init`, or else from plain Wan: the backbone's or the pre-training stage's."""
        if place := place_of(self.config):
            start = {"init": self.ingredients.init(place, self.spec), "expert": expert}
            return self.stage(name, kind, settings | start, parents)
        source = self.config["backbone"]["source"]
        if source is None:
            return self.stage(name, kind, settings, {"base": self.pretrained(expert), **parents})
        return self.stage(
            name, kind, {**settings, "base": self.ingredients.base(source, self.spec), "expert": expert}, parents
        )

    def pretrained(self, expert: int) -> Stage:
        config = self.config
        settings = self.training("pretrain", self.spec.model_copy(update=PLAIN_WAN)) | {
            **self.data(config["stages"]["pretrain"]["data"]),
            "stills": config["stages"]["pretrain"]["stills"],
            "noise": self.noise(expert),
            "local_heads": config["stages"]["pretrain"]["local_heads"],
            "box_weight": 0,
            "dropping": {"prompt": config["dropping"]["prompt"], "references": 1, "boxes": 1, "tracks": 1},
            "augmentation": {},
            "track_sampling": {},
            "ccl": {"name": "none"},
        }
        return self.stage(self.named("pretrain", expert), "supervised", settings)

    def named(self, name: str, expert: int) -> str:
        return name if self.spec.boundary is None else f"{name}_{('high', 'low')[expert]}_noise"

    def fine_tuned(self, chain: list[str], expert: int) -> Stage:
        name, settings = self.named(chain[-1], expert), self.supervised(chain[-1], expert)
        if len(chain) == 1:
            return self.from_base(name, "supervised", settings, expert)
        return self.stage(name, "supervised", settings, {"generator": self.fine_tuned(chain[:-1], expert)})

    def reward_model(self, generator: Stage) -> Stage:
        config, own, data = self.config, self.config["stages"]["reward_model"], generator.settings["data"]
        mixture = {
            kind: weight for kind, weight in own["mixture"].items() if weight and (kind != "labelled" or own[kind])
        }
        plain = self.spec.model_copy(update={**PLAIN_WAN, "reference_fit": self.spec.reference_fit})
        settings = self.training("reward_model", plain) | {
            "lirm": as_option(self.choices["lirm"], config["lirm"]),
            "noise": {"shift": own["shift"]},
            "stills": own["stills"],
            "data": data,
            "mixture": dict(sorted(mixture.items())),
            "labelled": self.labelled(own["labelled"]),
        }
        for kind in mixture.keys() & EDITS:
            for entry in (*data.values(), self.test):
                self.ingredients.try_edit(entry, self.spec, kind)
        parents = {"pairs": self.pairs(generator)} if "generated" in mixture else {}
        return self.from_base("reward_model", "reward_model", settings, 0, **parents)

    def labelled(self, path: str | None) -> dict[str, Any] | None:
        entry = {"_target_": "datamodules.preferences.labelled.LabelledPairs", "path": path}
        return self.ingredients.source(entry, self.spec, training=False) if path else None

    def few(self, count: int) -> int:
        """A trial of a few steps must not wait for thousands of sampled videos."""
        steps = self.config["max_steps"]
        return count if steps is None else min(count, 2 * steps)

    def pairs(self, generator: Stage) -> Stage:
        data = self.config["data"]
        if data["rank_by"] not in data["metrics"]:
            raise InputError(f"data.rank_by={data['rank_by']}: choose one of {', '.join(data['metrics'])}")
        own = self.config["stages"]["pairs"]
        settings = self.sampling() | own | {count: self.few(own[count]) for count in ("scenes", "test_scenes")}
        settings |= {"data": generator.settings["data"], "metric": data["metrics"][data["rank_by"]]}
        return self.stage("pairs", "pairs", settings, {"expert_0": generator})

    def reward_scores(self, reward_model: Stage) -> Stage:
        own = self.config["stages"]["reward_model"]
        pairs, labelled = self.few(own["test_pairs"]), self.labelled(own["labelled_test"])
        settings = {"test": self.test, "pairs": pairs, "labelled": labelled}
        settings["edits"] = [kind for kind in EDITS if own["mixture"].get(kind)]
        return self.stage("reward_scores", "score_reward", settings, {"reward_model": reward_model})

    def feedback(self, generator: Stage, reward_model: Stage | None) -> Stage:
        """Without a reward model it is the control: the same samples and steps, supervised only."""
        own, settings = self.config["stages"]["feedback"], self.supervised("feedback")
        if reward_model is None:
            return self.stage("further", "supervised", settings, {"generator": generator})
        sampler = replace(self.spec.sampler, steps=own["rollout_steps"], guidance=own["rollout_guidance"])
        settings |= {"reward_weight": own["reward_weight"], "rollout": vars(sampler), "last_steps": own["last_steps"]}
        return self.stage("feedback", "feedback", settings, {"generator": generator, "reward_model": reward_model})

    def sampling(self) -> dict[str, Any]:
        config = self.config
        return {"model": network(self.spec), "sampler": config["sampler"], "test": self.test, "seed": config["seed"]}

    def probes(self) -> list[str]:
        wanted = self.config["data"]["probes"] if self.config["test"]["probes"] else []
        return [probe for probe in wanted if probe != "without_tracks" or self.spec.tracks]

    def scores(self, generator: list[Stage], probe: str | None) -> Stage:
        config, data, suffix = self.config, self.config["data"], f"_{probe}" if probe else ""
        settings = self.sampling() | {"cases": config["test"]["cases"], "probe": probe}
        samples = self.stage(
            f"samples{suffix}", "sample", settings, {f"expert_{n}": s for n, s in enumerate(generator)}
        )
        names = [data["probes"][probe]] if probe else data["metrics"]
        metrics = {f"{name}{suffix}": data["metrics"][name] for name in names}
        shown = 0 if probe else config["test"]["shown"]
        return self.stage(f"scores{suffix}", "score", {"metrics": metrics, "shown": shown}, {"samples": samples})


def plan(overrides: Sequence[str], ingredients: Ingredients) -> Recipe:
    """The recipe that `omnishuttle train` would run with these overrides, checked."""
    config, choices = ingredients.catalogue.compose("train", overrides)
    if place := place_of(config):
        config, choices = adopted(ingredients.starting_model(place), config, choices, overrides, ingredients.catalogue)
    return Planner(with_chosen_metrics(config), choices, ingredients).recipe()
