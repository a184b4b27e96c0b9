"""Writing the page. Its names and orders come from the system's randomness, so no seed can give them away."""

import secrets
from collections import Counter
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.console import Console

from components.errors import InputError
from components.files import atomic_path, write_text
from datamodules.drawing import CAMERA_COLOUR, colour_of
from datamodules.fingerprints import content_hash, digest_of, scene_fingerprint
from datamodules.media import read_image, write_video
from datamodules.progress import tracked
from datamodules.scenes import load_scenes
from omnishuttle.report.escaping import one_line
from omnishuttle.saying import say
from omnishuttle.studies.key import KEY, MEDIA, PAGE, Key, Question, read_key
from omnishuttle.studies.lineup import Lineup, has, line_up
from omnishuttle.studies.settings import Design

PICTURE_SIDE = 768


def make_page(design: Design, console: Console) -> None:
    """The key is written first and the page last, so a run that was stopped continues, and shows no half study."""
    scenes = load_scenes(design.scenes)
    asked = [scene for scene in scenes if any(has(scene, own.needs) for own in design.criteria.values())]
    if not asked:
        raise InputError(f"{design.scenes}: no scene has what the criteria need")
    lineups = {scene.id: line_up(scene, design) for scene in tracked(asked, "Checking files")}
    key, folder = _key(design, lineups), design.out / PAGE
    questions = [
        _question(name, question, lineups[question.scene], folder)
        for name, question in tracked(sorted(key.questions.items()), "Making the page")
    ]
    criteria = {name: own.model_dump(exclude={"needs"}) for name, own in key.criteria.items()}
    study = {
        "id": key.study,
        "task": key.task,
        "perPerson": key.per_person,
        "criteria": criteria,
        "questions": questions,
    }
    templates = Environment(loader=PackageLoader("omnishuttle.studies"), undefined=StrictUndefined, autoescape=True)
    write_text(folder / "index.html", templates.get_template("page.html.jinja").render(study=study))

    changes = Counter(change for lineup in lineups.values() for change in lineup.changes)
    lines = [
        f"{method}: {n} of {len(asked)} videos were {how} to match the others." for (method, how), n in changes.items()
    ]
    if len(asked) < len(scenes):
        lines.append(f"{len(scenes) - len(asked)} scenes lack what the criteria need, and were left out.")
    lines.append(
        f"Hand out {folder}, and keep {design.out / KEY} to yourself. Then add answers= to tally what returns."
    )
    say(console, *map(one_line, lines))


def _key(design: Design, lineups: dict[str, Lineup]) -> Key:
    """An existing key is never replaced, since answers mean nothing without it."""
    contents = [
        (scene_fingerprint(own.scene), {m: content_hash(f) for m, f in own.files.items()}) for own in lineups.values()
    ]
    made_from = digest_of(design.model_dump(exclude={"out", "scenes", "methods"}), contents)
    if (design.out / KEY).exists():
        if (key := read_key(design.out)).made_from != made_from:
            raise InputError(
                f"out={design.out}: holds a study of other scenes, videos or settings; choose another out="
            )
        return key
    if (design.out / PAGE).exists():
        raise InputError(f"out={design.out}: has a {PAGE} folder but no {KEY}; choose another out=")
    questions = {
        _token(): Question(
            scene=lineup.scene.id,
            prompt=lineup.scene.prompt,
            subjects=[
                subject.model_dump(mode="json", include={"name", "domain", "references"})
                for subject in lineup.scene.subjects
                if subject.references
            ],
            criteria=[name for name, own in design.criteria.items() if has(lineup.scene, own.needs)],
            videos={_token(): method for method in design.methods},
        )
        for lineup in lineups.values()
    }
    shared = {name: getattr(design, name) for name in ("task", "per_person", "criteria")}
    key = Key(study=_token(), made_from=made_from, methods=[*design.methods], questions=questions, **shared)
    key.save(design.out)
    return key


def _token() -> str:
    return secrets.token_hex(8)


def _question(name: str, question: Question, lineup: Lineup, folder: Path) -> dict[str, Any]:
    """Videos are encoded anew, to drop their metadata, and in their names' order, so file times tell nothing."""
    scene, videos, controls = lineup.scene, sorted(question.videos), None
    for video in videos:
        if not (file := folder / MEDIA / f"{video}.mp4").exists():
            write_video(file, lineup.video(question.videos[video]), lineup.format.fps)
    if lineup.clock:
        controls = f"{MEDIA}/{name}.mp4"
        if not (folder / controls).exists():
            write_video(folder / controls, lineup.controls(), lineup.clock)
    given = [(scene.first_frame, "first frame", CAMERA_COLOUR)] if scene.first_frame else []
    given += [(file, s.name, colour_of(n)) for n, s in enumerate(scene.subjects) for file in s.references]
    pictures = []
    for number, (file, label, colour) in enumerate(given):
        pictures.append({"file": f"{MEDIA}/{name}_{number}.jpg", "label": label, "colour": colour})
        image = read_image(file).convert("RGB")
        image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        with atomic_path(folder / pictures[-1]["file"]) as draft:
            image.save(draft, quality=95, comment="")
    return {
        "id": name,
        "prompt": question.prompt,
        "criteria": question.criteria,
        "pictures": pictures,
        "controls": controls,
        "videos": [{"id": video, "file": f"{MEDIA}/{video}.mp4"} for video in videos],
    }
