"""What became of the clips: a page, and a few lines for the terminal."""

import shlex
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from rich.console import Console

from components.errors import InputError
from components.files import atomic_path, write_text
from datamodules.curation.holding_out import MULTI, SINGLE, TRAINING
from datamodules.curation.pipeline import FAILED, VERSION, Verdict
from datamodules.drawing import colour_of
from omnishuttle.curation.gathering import Tally
from omnishuttle.curation.previews import preview
from omnishuttle.curation.settings import BENCHMARK, DROPPED, PAGE, PREVIEWS, SCENES, Settings
from omnishuttle.report import escaping
from omnishuttle.saying import say

SIDES = {TRAINING: "Training", SINGLE: "Benchmark, one subject", MULTI: "Benchmark, several subjects"}


class Example(NamedTuple):
    verdict: Verdict
    picture: str | None


def write_page(settings: Settings, tally: Tally, models: list[dict[str, Any]]) -> None:
    examples: dict[str, list[Example]] = {}
    with atomic_path(settings.out / PREVIEWS) as folder:
        folder.mkdir()
        names = (f"{number}.jpg" for number in count())
        for group, verdicts in tally.examples.items():
            examples[group] = []
            for verdict in verdicts[: settings.previews]:
                picture = None
                with suppress(InputError):  # the page then says that there is none
                    if verdict.step != FAILED:
                        preview(verdict.scene, settings.out).save(folder / (name := next(names)), quality=85)
                        picture = f"{PREVIEWS}/{name}"
                examples[group].append(Example(verdict, picture))
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(f"omnishuttle.{package}") for package in ("curation", "report")]),
        autoescape=True,
        finalize=lambda value: escaping.printable(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    values = {"settings": settings, "tally": tally, "examples": examples, "models": models, "sides": SIDES}
    text = environment.get_template("curation.html.jinja").render(values, version=VERSION, colour_of=colour_of)
    write_text(settings.out / PAGE, text)


def print_summary(settings: Settings, tally: Tally, console: Console) -> None:
    out, held = settings.out, tally.kept[SINGLE] + tally.kept[MULTI]
    lines = [f"{tally.clips:>9,} clips"]
    for step, reasons in tally.dropped.items():
        lines += [f"{-number:>9,} {step}: {reason}" for reason, number in reasons.most_common()]
    lines += [
        f"{tally.kept[TRAINING]:>9,} for training, and {held:,} held out",
        f"Look at {out / PAGE}; {DROPPED} gives each drop's reason.",
    ]
    if tally.kept[TRAINING]:
        paths = {"path": out / SCENES} | ({"test_path": out / BENCHMARK} if held else {})
        data = [f"data.{key}={path}" for key, path in paths.items()]
        size = [f"frames={settings.frames}", f"fps={settings.fps:g}"]
        lines.append(f"Then: {shlex.join(['omnishuttle', 'train', 'data=scenes', *data, *size])}")
    else:
        lines.append("Nothing is left to train on.")
    say(console, *map(escaping.printable, lines))
