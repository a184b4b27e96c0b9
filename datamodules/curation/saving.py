"""A finished draft as a scene record and its files. The scene names its part of the source, which is not copied."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from datamodules.curation.draft import Draft, Figure
from datamodules.media.sources import Span
from datamodules.scenes import Scene

Record = dict[str, Any]


def part_of(scene: Scene, span: Span) -> Span:
    """`span` counts from the scene's first frame, and the result from its file's."""
    offset = scene.span[0] if scene.span else 0
    return offset + span[0], offset + span[1]


class Saver:
    """Dense arrays have a row for every source frame, and only the frames shown were annotated."""

    def __init__(self, draft: Draft, shown: list[int], times: np.ndarray, folder: Path, named_as: Path) -> None:
        self.draft, self.folder, self.named_as = draft, folder, named_as
        self.span, self.keys = (shown[0], shown[-1] + 1), [frame - shown[0] for frame in shown]
        self.places = np.interp(times[slice(*self.span)], draft.times, np.arange(len(shown)))

    def scene(self) -> Record:
        draft, scene = self.draft, self.draft.scene
        record = scene.model_dump(mode="json", exclude_defaults=True, exclude={"first_frame"} if self.span[0] else None)
        camera = {**record.get("camera", {}), **self.tracks(draft.camera, "camera")}
        made = {
            "span": None if draft.still and not scene.span else part_of(scene, self.span),
            "size": draft.video.shape[:1:-1],
            "subjects": [self.subject(figure, str(number)) for number, figure in enumerate(draft.figures)],
            "camera": camera,
            "model_labelled": {**scene.model_labelled, **draft.labelled},
        }
        return {"version": scene.version, **record, "prompt": draft.prompt, **present(made)}

    def subject(self, figure: Figure, name: str) -> Record:
        record = figure.given.model_dump(mode="json", exclude_defaults=True, exclude={"mask_colour"})
        record |= present({"name": figure.name, "domain": figure.domain})
        if sets := [[self.image(image, f"{name}_reference_{n}.png")] for n, image in enumerate(figure.references)]:
            record |= present({"references": sets[0], "alternate_references": sets[1:]})
        if figure.boxes is not None:
            boxes = figure.boxes.double().round(decimals=2)
            values = [box.tolist() if (box[2:] > box[:2]).all() else None for box in boxes]
            record["boxes"] = dict(zip(self.keys, values, strict=True))
        if figure.masks is not None:
            record["masks"] = self.array(figure.masks.numpy()[self.places.round().astype(int)], f"{name}_masks.npz")
        return record | self.tracks(figure.tracks, name)

    def tracks(self, tracks: Tensor | None, name: str) -> Record:
        if tracks is None or not len(tracks):
            return {}
        before, after = (tracks.numpy()[:, side(self.places).astype(int)] for side in (np.floor, np.ceil))
        dense = before + (after - before) * (self.places % 1)[:, None]
        return {"tracks": self.array(dense.astype(np.float32), f"{name}_tracks.npz")}

    def array(self, values: np.ndarray, name: str) -> str:
        np.savez_compressed(self.folder / name, values)
        return (self.named_as / name).as_posix()

    def image(self, pixels: Tensor, name: str) -> str:
        Image.fromarray(pixels.permute(1, 2, 0).contiguous().numpy()).save(self.folder / name)
        return (self.named_as / name).as_posix()


def present(fields: Record) -> Record:
    return {name: value for name, value in fields.items() if value}
