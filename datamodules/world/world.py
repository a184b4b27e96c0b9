"""The built-in world as a data set."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from components.clip import CAMERA, Clip, ClipSubject
from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from components.seeding import generator_at
from datamodules.source import Source
from datamodules.world.identity import draw_identity
from datamodules.world.painting import paint_references, paint_video
from datamodules.world.palette import HUES, STYLE_DOMAINS, STYLES
from datamodules.world.script import Script, draw_script

VERSION = 1  # raise it with any change to what the world draws
SMALLEST = 32


class World(Source):
    """`restyled` and `in_halves` are the shares of clips whose references are in other styles, and with a subject
    that is shown only across two partial references. The "test" split alone has the held-out identities."""

    def __init__(
        self, format: ClipFormat, geometry: Geometry, split: str, size: int, restyled: float, in_halves: float = 0.25
    ) -> None:
        super().__init__(format, geometry)
        if min(format.height, format.width) < SMALLEST:
            raise InputError(f"the built-in world needs at least {SMALLEST} pixels a side")
        self.split, self.size, self.restyled, self.in_halves = split, size, restyled, in_halves

    def __len__(self) -> int:
        return self.size

    def fingerprint(self) -> str:
        return f"world {VERSION} {self.split} {self.size} {self.restyled} {self.in_halves}"

    def script(self, index: int) -> Script:
        return draw_script(generator_at("script", self.split, index), self.format, held_out=self.split == "test")

    def clip(self, index: int, variant: int | None = None) -> Clip:
        script, random = self.script(index), generator_at("references", self.split, index)
        video, owners = paint_video(script, self.format)
        restyled = random.random() < self.restyled
        halved = random.integers(len(script.actors)) if random.random() < self.in_halves else None
        subjects = []
        for number, actor in enumerate(script.actors):
            styles = [style for style in STYLES if (style != actor.style) == restyled]
            sets = [
                paint_references(random, actor.identity, styles[choice], self.format, number == halved)
                for choice in random.integers(len(styles), size=2)
            ]
            boxes, masks = torch.from_numpy(actor.boxes).float(), torch.from_numpy(owners == number)
            subjects.append(ClipSubject(actor.identity.shape, STYLE_DOMAINS[actor.style], sets, boxes, masks))

        points = np.stack([*(actor.marker for actor in script.actors), *script.pebbles])
        track_owners = np.array([*range(len(subjects)), *[CAMERA] * len(script.pebbles)])
        visible = owners[np.arange(len(owners)), points[..., 1], points[..., 0]] == track_owners[:, None]
        return Clip(
            id=f"{self.split}_{index:04d}",
            prompt=script.prompt,
            format=self.format,
            video=video,
            subjects=subjects,
            tracks=torch.from_numpy(np.where(visible[..., None], points + 0.5, np.nan)).float(),
            track_owners=torch.from_numpy(track_owners),
            tags=("cross_domain" if restyled else "in_domain", *(() if halved is None else ("partial",))),
        )

    def without(self, index: int, clip: Clip, subject: int) -> Tensor:
        script = self.script(index)
        others = script.actors[:subject] + script.actors[subject + 1 :]
        return paint_video(replace(script, actors=others), self.format)[0]

    def replaced(self, index: int, clip: Clip, subject: int, random: np.random.Generator) -> Tensor:
        """The outsider has the same shape, style and motion, so that only the references give it away."""
        script = self.script(index)
        actors, own = list(script.actors), script.actors[subject].identity
        body = int(random.choice([hue for hue in range(len(HUES)) if hue != own.body]))
        trim = int(random.choice([hue for hue in range(len(HUES)) if hue != body]))
        actors[subject] = replace(actors[subject], identity=draw_identity(random, own.shape, body, trim, own.held_out))
        return paint_video(replace(script, actors=actors), self.format)[0]
