"""`omnishuttle inspect`: what a model would be given, as files that a person can open."""

import json
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from components.clip import CAMERA, Clip
from components.errors import InputError
from components.files import atomic_path
from components.geometry import ClipFormat, Geometry
from components.pictures import to_image
from datamodules.drawing import PANEL_COLOUR, backdrop, controlled_frame, reference_panel
from datamodules.progress import tracked
from datamodules.scenes import check_files, load_scenes, prepare
from datamodules.scenes.preparation import check_format
from datamodules.scenes.schema import VERSION

MANIFEST = ".inspected"  # in each scene's folder: the files that were written there, and so may be replaced
SHEET_FRAMES, SHEET_COLUMNS, SHEET_TILE = 11, 4, 480


def inspect_scenes(scenes: Path, out: Path, format: ClipFormat, geometry: Geometry) -> None:
    """Write `out/<id>/` for every scene. No folder appears or is replaced until all of them are ready."""
    check_format(format, geometry)
    loaded = load_scenes(scenes)
    try:
        for scene in tracked(loaded, "Checking"):
            check_files(scene)
            _check_replaceable(out / scene.id)
        with ExitStack() as drafts:
            for scene in tracked(loaded, "Inspecting"):
                clip = prepare(scene, format, geometry)
                _write(clip, drafts.enter_context(atomic_path(out / scene.id)))
    except OSError as error:
        raise InputError(f"out={out}: cannot be written ({error.strerror or error})") from None


def _check_replaceable(folder: Path) -> None:
    if folder.is_symlink() or folder.is_file():
        raise InputError(f"{folder}: exists, and inspect did not write it; choose another out=")
    manifest = folder / MANIFEST
    ours = {MANIFEST, *manifest.read_text("utf-8", "replace").splitlines()} if manifest.is_file() else set()
    if foreign := [name for name in _files(folder) if name not in ours and Path(name).name != ".DS_Store"]:
        raise InputError(f"{folder}: holds {foreign[0]!r}, which inspect did not write; move it or choose another out=")


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def _write(clip: Clip, folder: Path) -> None:
    """The scene file has no `video`, so that its keys count output frames."""
    folder.mkdir()
    record: dict[str, Any] = {"version": VERSION, "id": clip.id, "prompt": clip.prompt, "tags": clip.tags}
    if clip.video is not None:
        _write_frames(clip.video, folder / "frames")
    if clip.first_frame is not None:
        record["first_frame"] = "first_frame.png"
        to_image(clip.first_frame).save(folder / record["first_frame"])
    record["size"] = [clip.format.width, clip.format.height]
    record["subjects"] = [_write_subject(clip, index, folder) for index in range(len(clip.subjects))]
    record["camera"] = _tracks(clip, CAMERA)
    (folder / "scene.json").write_text(json.dumps(record, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
    _contact_sheet(clip).save(folder / "contact_sheet.png")
    (folder / MANIFEST).write_text("\n".join(_files(folder)) + "\n", encoding="utf-8")


def _write_subject(clip: Clip, index: int, folder: Path) -> dict[str, Any]:
    subject = clip.subjects[index]
    record: dict[str, Any] = {"name": subject.name, "domain": subject.domain}
    sets: list[list[str]] = []
    for images in subject.reference_sets:
        first = sum(map(len, sets))
        sets.append([f"reference_{index}_{first + n}.png" for n in range(len(images))])
        for name, image in zip(sets[-1], images, strict=True):
            to_image(image).save(folder / name)
    record.update(references=sets[0] if sets else [], alternate_references=sets[1:])
    if subject.boxes is not None:
        record["boxes"] = _keys(subject.boxes)
    if subject.masks is not None:
        record["masks"] = f"masks_{index}"
        _write_frames(subject.masks, folder / record["masks"])
    return record | _tracks(clip, index)


def _write_frames(frames: Tensor, folder: Path) -> None:
    folder.mkdir()
    for index, frame in enumerate(frames):
        image = Image.fromarray(frame.numpy()).convert("L") if frame.dtype == torch.bool else to_image(frame)
        image.save(folder / f"{index:04d}.png", compress_level=1)


def _tracks(clip: Clip, owner: int) -> dict[str, Any]:
    numbers = [number for number, holder in enumerate(clip.track_owners.tolist()) if holder == owner]
    return {"tracks": [_keys(clip.tracks[number]) for number in numbers], "track_numbers": numbers}


def _keys(values: Tensor) -> dict[int, list[float] | None]:
    """Going through text gives the shortest decimal that reads back as the same float32."""
    rows = enumerate(values.numpy())
    return {frame: None if math.isnan(row[0]) else [float(str(value)) for value in row] for frame, row in rows}


def _contact_sheet(clip: Clip) -> Image.Image:
    """The references, then evenly spaced frames with the controls on them."""
    format, blank = clip.format, backdrop(clip)
    tiles = []
    for index in torch.linspace(0, format.frames - 1, min(format.frames, SHEET_FRAMES)).round().int().tolist():
        tile = controlled_frame(blank if clip.video is None else clip.video[index], clip, index)
        tile.thumbnail((SHEET_TILE, SHEET_TILE))
        ImageDraw.Draw(tile).text((4, 2), str(index), fill="white", stroke_width=1, stroke_fill="black", font_size=14)
        tiles.append(tile)
    tiles.insert(0, reference_panel(clip, tiles[0].size))
    width, height, columns = tiles[0].width + 4, tiles[0].height + 4, min(len(tiles), SHEET_COLUMNS)
    sheet = Image.new("RGB", (columns * width, math.ceil(len(tiles) / columns) * height), PANEL_COLOUR)
    for position, tile in enumerate(tiles):
        row, column = divmod(position, columns)
        sheet.paste(tile, (column * width + 2, row * height + 2))
    return sheet
