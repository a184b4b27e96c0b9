"""Looking over the scenes and the folders before anything is scored."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from components.errors import InputError
from components.metrics.base import CaseMetric
from components.metrics.finding import search_name
from datamodules.media import Source, open_source
from datamodules.progress import tracked
from datamodules.reading import located
from datamodules.scenes import Scene, check_files
from omnishuttle.evaluation.cases import Case
from omnishuttle.evaluation.settings import Method
from omnishuttle.evaluation.timing import USUAL_FPS, frame_step

WARNINGS = {
    "unread": "{method}: no readable video for {cases}.",
    "short": "{method}: the videos end before {cases}, and the rest takes the worst values. "
    "If no more was asked for, give frames=.",
    "brief": "{method}: the videos of {cases} are under half as long as its longest. The scenes state no length, "
    "so to count the rest as missing, give frames=.",
    "long": "{method}: the videos go on past the last boxes and tracks of {cases}, which are then held. "
    "To score no further, give frames=.",
    "narrow": "{method}: the videos have another shape than {cases}, and boxes and tracks that a centre crop loses "
    "take the worst values. Give the height= and width= that were asked for, or list the method in stretched=.",
    "clock": "{method}: frame numbers are taken as the videos' own, at another rate than 16 fps, in {cases}. "
    "If they count at another rate, give fps=.",
    "size": "{method}: coordinates are taken as the videos' own pixels in {cases}. "
    "If they refer to another size, give height= and width=.",
}


@dataclass
class Survey:
    typical: dict[str, Source] = field(default_factory=dict)  # by method: stands in for the shape of a missing video
    notes: list[str] = field(default_factory=list)


def survey(scenes: Sequence[Scene], methods: Sequence[Method]) -> Survey:
    result, flagged = Survey(), defaultdict(list)
    lengths: dict[str, dict[str, int]] = defaultdict(dict)  # by method, of the scenes that owe none
    for scene in tracked(scenes, "Checking files"):
        check_files(scene)
        case, guesses = Case(scene), defaultdict(set)
        for method in methods:
            try:
                video = open_source(method.video(scene.id))
            except InputError:
                flagged[method.name, "unread"].append(scene.id)
                continue
            with located(method.video(scene.id)):
                time = case.timeline(video, method.asked)
            result.typical.setdefault(method.name, video)
            annotated, rate = case.last is not None, 1 / frame_step(video.times)
            no_clock = annotated and case.times is None and not method.asked.fps
            no_size = annotated and not (case.picture or method.asked.size)
            flags = {
                "short": time.short,
                "long": case.last
                and case.times is None
                and not method.asked.frames
                and time.positions[-1] > case.last + 1,
                "narrow": annotated and case.narrow(video, method.asked),
                "clock": no_clock and round(rate) != USUAL_FPS,
                "size": no_size,
            }
            for kind in filter(flags.get, flags):
                flagged[method.name, kind].append(scene.id)
            if (no_clock or (method.asked.frames and not method.asked.fps)) and len(video.times) > 1:
                guesses["frame rate", "fps="].add(f"{rate:.0f} fps")
            if not (case.last or method.asked.frames):
                lengths[method.name][scene.id] = len(video.times)
            if no_size:
                guesses["size", "height= and width="].add("{}x{}".format(*video.size))
        for (what, setting), seen in guesses.items():
            if len(seen) > 1:
                found = " and ".join(sorted(seen))
                raise InputError(f"{scene.where}: states no {what}, and its videos have {found}; give {setting}")
    for method in methods:
        if method.name not in result.typical:
            raise InputError(f"videos={method.folder}: has no readable video of any scene, such as {scenes[0].id}.mp4")
        longest = max(lengths[method.name].values(), default=0)
        if brief := [name for name, length in lengths[method.name].items() if 2 * length < longest]:
            flagged[method.name, "brief"] = brief
    result.notes = [WARNINGS[kind].format(method=name, cases=some(ids)) for (name, kind), ids in flagged.items()]
    return result


def unfindable(scenes: Sequence[Scene], metrics: Mapping[str, CaseMetric]) -> list[str]:
    """Notes on subjects that a detector is not told of, or cannot look for."""
    detectors = [m.detector for m in metrics.values() if hasattr(getattr(m, "detector", None), "knows")]
    subjects = [s for scene in scenes for s in scene.subjects if s.domain != "background" and (s.references or s.boxes)]
    names = {search_name(subject.name, subject.domain) for subject in subjects}
    unknown = sorted(name for name in names if not all(detector.knows(name) for detector in detectors))  # type: ignore
    notes = []
    if detectors and any(search_name(subject.name, subject.domain) != subject.name for subject in subjects):
        notes.append("Subjects without a name are looked for as 'person' if they are human, or else as 'object'.")
    if unknown:
        notes.append(f"The detector cannot look for {some(unknown, 'name')}, so those subjects are always missed.")
    return notes


def some(names: Sequence[str], noun: str = "scene") -> str:
    return f"{len(names)} {noun}{'s' * (len(names) > 1)} ({', '.join(names[:3])}{', ...' * (len(names) > 3)})"
