"""What a recipe's finished stages come to: scores, videos and a TensorBoard run."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from components.files import atomic_path
from components.metrics.scoring import Cases, means
from omnishuttle.stages.job import TIMING
from omnishuttle.stages.sampling import read_scores
from omnishuttle.stages.sweep import Entry

SHOWN_GROUPS = ("experiment", "backbone", "mot", "rope", "ccl", "binding", "injection", "layout", "lirm", "data")


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, float]
    cases: Cases
    videos: dict[str, Path]
    error: str | None = None

    @classmethod
    def of(cls, entry: Entry, errors: dict[str, str]) -> "Outcome":
        recipe, store = entry.recipe, entry.store
        if failed := [errors[stage.key] for stage in recipe.scores if stage.key in errors]:
            return cls({}, {}, {}, failed[0])
        results = [store[stage].result for stage in recipe.scores]
        cases = {name: values for result in results for name, values in read_scores(result).items()}
        scores = means(cases)
        main = [stage for stage in recipe.stages if stage.settings.get("draws") == recipe.config["supervised"][-1]]
        if main:
            scores |= json.loads((store[main[-1]].result / TIMING).read_bytes())
        return cls(
            scores, cases, {file.stem: file for result in results for file in sorted(result.glob("videos/*.mp4"))}
        )


def write_board(entry: Entry, outcome: Outcome, labels: dict[str, str], metrics: list[str]) -> None:
    """One run that holds every stage's events, and the groups and final scores as HParams.

    TensorBoard takes the HParams columns from whichever run it reads first, so all runs must name the same `metrics`.
    """
    recipe = entry.recipe
    with atomic_path(entry.board) as draft:
        draft.mkdir()
        for stage in recipe.stages:
            for file in entry.store[stage].events.glob("*"):
                shutil.copyfile(file, draft / file.name)
        if outcome.error is None:
            settings = {**labels, "seed": str(recipe.config["seed"]), **{g: recipe.choices[g] for g in SHOWN_GROUPS}}
            with SummaryWriter(str(draft)) as writer:
                for summary in hparams(settings, {f"scores/{name}": 0 for name in metrics}):
                    writer._get_file_writer().add_summary(summary)
                for name, value in outcome.scores.items():
                    writer.add_scalar(f"scores/{name}" if "/" not in name else f"subsets/{name}", value, 0)


def headline(outcomes: list[Outcome]) -> list[str]:
    """The metrics over all cases."""
    return sorted({name for outcome in outcomes for name in outcome.scores if "/" not in name})
