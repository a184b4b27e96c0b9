"""OpenS2V-Eval, MSRVTT-Personalization and MoveBench, as scenes whose ids are the benchmarks' names for videos."""

import ast
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from components.errors import InputError
from datamodules.reading import located
from datamodules.scenes.arrays import read_array, read_coordinates
from datamodules.scenes.fields import OneOrMany
from datamodules.scenes.messages import validated
from datamodules.text import text_lines

IN_DOMAIN = "in_domain"  # subjects are to look as they do in their references
PEOPLE = {"man", "woman", "crop_man", "crop_woman"}  # OpenS2V-Eval's folders of people
MSRVTT = {"subject_mode_videos.txt": ("subject", "subject_image"), "face_mode_videos.txt": ("face", "face_crop")}
MOVEBENCH = {"single_track.txt": "single", "multi_track.txt": "multi"}


class OpenS2VCase(BaseModel):
    prompt: str
    img_paths: Annotated[list[str], OneOrMany] = Field(min_length=1)
    class_label: Annotated[list[str], OneOrMany]


def recognises(document: Any) -> bool:
    """Whether a JSON document is one of OpenS2V-Eval's."""
    return isinstance(document, dict) and any(isinstance(v, dict) and "img_paths" in v for v in document.values())


def convert(document: dict[str, Any], file: Path) -> list[dict[str, Any]]:
    records = []
    for name, record in document.items():
        with located(f"{file}: case {name!r}"):
            case = validated(OpenS2VCase, record, file.parent)
            if len(case.class_label) != len(case.img_paths):
                raise InputError(f"class_label: needs one label for each of {len(case.img_paths)} images")
        images = [PureWindowsPath(path) for path in case.img_paths]  # which takes either kind of slash
        subjects = [
            {"name": label, "domain": "human" if PEOPLE & {*image.parts} else None, "references": [image.as_posix()]}
            for image, label in zip(images, case.class_label, strict=True)
        ]
        tags = [name.rsplit("_", 1)[0], IN_DOMAIN]
        records.append({"id": name, "prompt": case.prompt, "subjects": subjects, "tags": tags})
    return records


def read(path: Path) -> list[dict[str, Any]] | None:
    """The cases of a benchmark that comes as text lists, with paths relative to `path`. None for any other file."""
    name = path.name.lower()
    if name in MSRVTT:
        return _msrvtt(path, *MSRVTT[name])
    if name in MOVEBENCH:
        return _movebench(path, MOVEBENCH[name])
    return None


def _msrvtt(path: Path, mode: str, picture: str) -> list[dict[str, Any]]:
    """The lists and crops that the benchmark's own scripts prepare hold all that its pickles do."""
    lists = [path, *(path.with_name(f"{mode}_mode_{n}.txt") for n in ("prompts", f"word_tag_single_{picture}"))]
    clips, prompts, crops = (list(text_lines(file)) for file in lists)
    for file, lines in zip(lists[1:], (prompts, crops), strict=True):
        if len(lines) != len(clips):
            raise InputError(f"{file}: has {len(lines)} lines, but {path.name} has {len(clips)}; they must match")
    records = []
    for (_, clip), (_, prompt), (number, line) in zip(clips, prompts, crops, strict=True):
        with located(f"{lists[2]}: line {number}"):
            tag, crop = _tagged_crop(line)
            if crop.parent.name != clip:
                raise InputError(f"is for clip {crop.parent.name!r}, but {path.name} has {clip!r} in that place")
        subject = {"name": tag, "domain": "human" if mode == "face" else None, "references": [crop.as_posix()]}
        video = crop.with_name("video.mp4").as_posix()
        records.append({"id": clip, "prompt": prompt, "video": video, "subjects": [subject], "tags": [IN_DOMAIN]})
    return records


def _tagged_crop(line: str) -> tuple[str, PureWindowsPath]:
    try:
        ((tag, (crop,)),) = ast.literal_eval(line).items()
        return tag, PureWindowsPath(crop)
    except (SyntaxError, ValueError, TypeError, AttributeError, MemoryError, RecursionError):
        raise InputError("must be one tag with one image, as in {'man': ['data/clip/man.frame2.png']}") from None


def _movebench(path: Path, kind: str) -> list[dict[str, Any]]:
    """The benchmark does not say what a track follows, so its tracks have no subject."""
    records = []
    for number, line in text_lines(path):
        if line.startswith("#"):
            continue
        with located(f"{path}: line {number}"):
            video, comma, prompt = (part.strip() for part in line.partition(","))
            if not (video and comma):
                raise InputError("must be a video's name, a comma and the prompt")
            name, folder = PurePosixPath(video).stem, path.parent / "track" / kind
            points = read_coordinates(folder / f"{name}_tracks.npy", "frames", "tracks", 2)
            visible = read_array(folder / f"{name}_visibility.npy", *points.shape[:2]) > 0.5
        points[~visible] = np.nan
        tracks = [
            {frame: None if np.isnan(x) else [x, y] for frame, (x, y) in enumerate(track)}
            for track in points.swapaxes(0, 1).tolist()
        ]
        first_frame = f"first_frame/{name}.jpg"
        records.append({"id": name, "prompt": prompt, "first_frame": first_frame, "camera": {"tracks": tracks}})
    return records
