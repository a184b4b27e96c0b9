"""Videos of coloured blocks on black, and perception models that read them exactly and count their work."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from components.clip import Clip, ClipSubject
from components.geometry import ClipFormat
from components.perception import Model
from components.perception.roles import Detections, Faces

RED, GREEN, BLUE, YELLOW = (200, 0, 0), (0, 200, 0), (0, 0, 200), (200, 200, 0)
WORK = Counter()  # "Blobs" counts images, "Blobs calls" calls, and "Blobs loads" loads


def film(frames, size=(64, 48)):
    """uint8 [T, 3, h, w] from each frame's (colour, box) pairs."""
    video = torch.zeros(len(frames), 3, size[1], size[0], dtype=torch.uint8)
    for frame, blocks in zip(video, frames, strict=True):
        for colour, (x0, y0, x1, y1) in blocks:
            frame[:, y0:y1, x0:x1] = torch.tensor(colour)[:, None, None]
    return video


def swatch(colour):
    return torch.tensor([*colour, 255], dtype=torch.uint8)[:, None, None].repeat(1, 8, 8)


def block(colour, box=None, frames=2, name="block", domain="other"):
    boxes = None if box is None else torch.tensor([box] * frames, dtype=torch.float32)
    return ClipSubject(name, domain, [[swatch(colour)]], boxes)


def clip_of(*subjects, frames=2, prompt="red", size=(64, 48), **more):
    return Clip("case", prompt, ClipFormat(size[1], size[0], frames, 16), subjects=list(subjects), **more)


def painted(image):
    return (image[:3].amax(0) > 60) & (image[:3].amin(0) < 250)


def blobs(image):
    parts = ndimage.find_objects(ndimage.label(painted(image).numpy())[0])
    return torch.tensor([[x.start, y.start, x.stop, y.stop] for y, x in parts], dtype=torch.float32).view(-1, 4)


def colour(image):
    return torch.nn.functional.normalize(image[:3, painted(image)].float().sum(1), dim=0)


@dataclass(kw_only=True, eq=False)
class Counted(Model):
    weights: str = "exact"

    def load(self):
        WORK[f"{type(self).__name__} loads"] += 1

    def __call__(self, images, *more):
        _ = self.network
        WORK.update({type(self).__name__: len(images), f"{type(self).__name__} calls": 1})
        return self.run(images, *more)


class Blobs(Counted):
    def knows(self, name):
        return "block" in name

    def run(self, images, names):
        known = torch.tensor([float(self.knows(name)) for name in names])
        return [Detections(boxes, known.repeat(len(boxes), 1)) for boxes in map(blobs, images)]


class Colours(Counted):
    def run(self, images):
        return torch.stack([colour(image) for image in images])

    def text(self, texts):
        return torch.tensor([[float(word in text) for word in ("red", "green", "blue")] for text in texts])


class Outlines(Counted):
    def run(self, images, boxes):
        masks = [torch.zeros(len(own), *images[0].shape[1:], dtype=torch.bool) for own in boxes]
        for image, own, result in zip(images, boxes, masks, strict=True):
            for (x0, y0, x1, y1), mask in zip(own.long().tolist(), result, strict=True):
                mask[y0:y1, x0:x1] = image[0, y0:y1, x0:x1] > 60  # it sees only what has red in it
        return masks


class BlobFaces(Counted):
    def run(self, images):
        found = [(image, blobs(image)) for image in images]
        crops = [[colour(image[:, y0:y1, x0:x1]) for x0, y0, x1, y1 in boxes.long()] for image, boxes in found]
        return [
            Faces(boxes, torch.tensor(np.array(own)).view(-1, 3)) for (_, boxes), own in zip(found, crops, strict=True)
        ]


class Redness(Counted):
    """Rates an image, or a short video, by its mean red level over 20."""

    def run(self, images):
        return torch.stack([image[..., 0, :, :].float().mean() / 20 for image in images])


class StandIn(Redness):
    stand_in = True


class Bluing(Counted):
    def run(self, image, instruction):
        return swatch(BLUE)[:3]
