"""DAVIS 2017: folders of frames, and of masks whose values number the objects."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from components.errors import InputError
from components.files import atomic_path
from components.pictures import from_image
from datamodules.importers.entries import Entry, Fields, Workspace
from datamodules.importers.frames import cut_out, reference_sets
from datamodules.importers.paths import IMAGES, Origin, children, having
from datamodules.limits import MAX_CLIP_PIXELS, MAX_SUBJECTS
from datamodules.media import read_image, write_video
from datamodules.media.images import check_pixels
from datamodules.reading import reading
from datamodules.text import text_lines

FPS = 24  # the layout gives none
VOID = 255


def recognises(path: Path) -> bool:
    return (_root(path) / "JPEGImages").is_dir() and (_root(path) / "ImageSets").is_dir()


def davis(origin: Origin) -> Iterator[Entry]:
    if not recognises(origin.path):
        raise InputError(f"{origin.path}: is not a DAVIS folder, which holds ImageSets and JPEGImages")
    root = _root(origin.path)
    frames = _first([root / "JPEGImages" / name for name in ("480p", "Full-Resolution")])
    masks = _first([root / name / frames.name for name in ("Annotations", "Annotations_unsupervised")])
    splits = [origin.path] if origin.path != root else having([".txt"], children(root / "ImageSets" / "2017"))
    tags: dict[str, list[str]] = {}
    for split in splits:
        for _, name in text_lines(split):
            tags.setdefault(name, []).append(split.stem)
    for name, own in tags.items():
        yield Entry(name, f"{root}: sequence {name!r}", partial(_fields, frames / name, masks / name, own))


def _root(path: Path) -> Path:
    return path.parents[2] if path.parent.parent.name == "ImageSets" and path.is_file() else path


def _first(folders: list[Path]) -> Path:
    return next(filter(Path.is_dir, folders), folders[0])


def _fields(frame_folder: Path, mask_folder: Path, tags: list[str], workspace: Workspace) -> Fields:
    frames = having(IMAGES, children(frame_folder))
    if not frames:
        raise InputError(f"{frame_folder}: holds no frames")
    size = _encode(frames, workspace.path("video.mp4"))
    masks = {file.stem: file for file in having([".png"], children(mask_folder))} if mask_folder.is_dir() else {}
    annotated = [(frame, masks[frame.stem]) for frame in frames if frame.stem in masks]
    subjects = []
    if annotated:
        first = _numbers(annotated[0][1], size)
        numbers = [number for number in np.unique(first).tolist() if 0 < number < VOID]
        if len(numbers) > MAX_SUBJECTS:
            raise InputError(f"{annotated[0][1]}: has {len(numbers)} objects; the limit is {MAX_SUBJECTS}")
        if len(annotated) == len(frames):
            subjects = [_followed(number, [mask for _, mask in annotated], size, workspace) for number in numbers]
        else:
            picture = read_image(annotated[0][0])
            subjects = [reference_sets(workspace, n, [cut_out(picture, first == k)]) for n, k in enumerate(numbers)]
    video = workspace.path("video.mp4")
    return {"video": video, "size": size, "subjects": subjects, "tags": tags, "source": frame_folder.name}


def _encode(frames: list[Path], video: Path) -> tuple[int, int]:
    """The frames' size. An odd side is stretched by a pixel, which H.264 needs and which annotations follow."""
    width, height = size = read_image(frames[0]).size
    if len(frames) * width * height > MAX_CLIP_PIXELS:
        raise InputError(f"{len(frames)} frames of {width}x{height} pass the limit of {MAX_CLIP_PIXELS:,} pixels")
    even = (width + width % 2, height + height % 2)
    pixels = torch.empty(len(frames), 3, even[1], even[0], dtype=torch.uint8)
    for index, file in enumerate(frames):
        image = read_image(file)
        if image.size != size:
            raise InputError(f"{file}: is {image.width}x{image.height}, but the first frame is {width}x{height}")
        pixels[index] = from_image(image.convert("RGB").resize(even))
    write_video(video, pixels, FPS)
    return size


def _numbers(file: Path, size: tuple[int, int]) -> np.ndarray:
    failures = (ValueError, SyntaxError, Image.DecompressionBombError)
    with reading(file, "a PNG", *failures), Image.open(file, formats=["PNG"]) as image:
        check_pixels(*image.size)
        if image.mode not in ("P", "L"):
            raise InputError(f"is {image.mode}, so it has lost its object numbers; use the original palette image")
        if image.size != size:
            raise InputError(f"is {image.width}x{image.height}, but its frame is {size[0]}x{size[1]}")
        return np.asarray(image)


def _followed(number: int, masks: list[Path], size: tuple[int, int], workspace: Workspace) -> Fields:
    folder, boxes = workspace.path(f"masks_{number}"), {}
    with atomic_path(folder) as draft:
        draft.mkdir()
        for index, file in enumerate(masks):
            mask = Image.fromarray(_numbers(file, size) == number)
            mask.save(draft / f"{index:05d}.png")
            boxes[index] = mask.getbbox()
    return {"masks": folder, "boxes": boxes}
