"""Finding named things in images."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import box_convert, nms
from torchvision.transforms.functional import pil_to_tensor

from components.perception.base import Model, ModelError
from components.perception.roles import Detections, Images, JointEmbedder
from components.pictures import to_image
from components.weights.repository import anchored

# What follows one of these words describes the thing, as in "man with a dog".
QUALIFIER = re.compile(r" (?:in|on|at|with|of|from|near|by|behind|that|who|which|wearing|holding|riding) .*")
CLIP_SCALE = 100  # from CLIP's cosines to its logits


def in_pixels(boxes: Tensor, image: Tensor) -> Tensor:
    """Centres and sizes, in shares of the image -> corners inside it."""
    height, width = image.shape[-2:]
    return box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1) * torch.tensor([width, height, width, height])


def words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


@dataclass(kw_only=True, eq=False)
class QueryDetector(Model):
    """A transformer that proposes a fixed number of boxes, some of them for one object."""

    threshold: float
    overlap: float = 0.7  # the IoU above which two boxes are taken for one object
    batch: int = 4

    @abstractmethod
    def propose(self, pictures: list[Any], names: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Boxes [B, Q, 4] as centre and size, in shares of the image, and their scores [B, Q, names]."""

    @torch.no_grad()
    def __call__(self, images: Images, names: Sequence[str]) -> list[Detections]:
        if not any(map(self.knows, names)):
            return [Detections(torch.empty(0, 4), torch.empty(0, len(names))) for _ in images]
        found = []
        for batch in self.batches(images):
            boxes, scores = (part.float().cpu() for part in self.propose([*map(to_image, batch)], names))
            found += [self.select(*parts) for parts in zip(batch, boxes, scores, strict=True)]
        return found

    def knows(self, name: str) -> bool:
        return bool(words(name))

    def mentioned(self, text: str) -> list[str]:
        return []

    def select(self, image: Tensor, boxes: Tensor, scores: Tensor) -> Detections:
        boxes, scores = in_pixels(boxes, image), scores * (scores >= self.threshold)
        candidate = scores.any(1) & (boxes[:, 2:] > boxes[:, :2]).all(1)
        boxes, scores = boxes[candidate], scores[candidate]
        kept = nms(boxes, scores.amax(1), self.overlap)
        return Detections(boxes[kept], scores[kept])


@dataclass(kw_only=True, eq=False)
class GroundingDino(QueryDetector):
    """A name's score is that of its best token. The library's own labels can merge two names, so they are not used."""

    def load(self) -> Any:
        from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

        model = self.pretrained(AutoModelForZeroShotObjectDetection)
        return model, AutoProcessor.from_pretrained(anchored(self.weights))

    def propose(self, pictures: list[Any], names: Sequence[str]) -> tuple[Tensor, Tensor]:
        model, processor = self.network
        phrases = list(dict.fromkeys(filter(None, map(words, names))))
        text = " ".join(f"{phrase}." for phrase in phrases)
        inputs = processor(images=pictures, text=[text] * len(pictures), return_tensors="pt").to(self.place)
        tokens = inputs.input_ids[0]
        if len(tokens) > model.config.max_text_len:
            raise ModelError(f"the subjects' names take {len(tokens)} tokens; the limit is {model.config.max_text_len}")
        stops = tokens == processor.tokenizer.convert_tokens_to_ids(".")
        owners = stops.cumsum(0).masked_fill(stops, -1)  # each token's phrase
        owners[0] = owners[-1] = -1
        output = model(**inputs)
        by_token = output.logits[..., : len(tokens)].sigmoid()
        by_phrase = {phrase: (by_token * (owners == n)).amax(-1) for n, phrase in enumerate(phrases)}
        nothing = torch.zeros_like(by_token[..., 0])
        return output.pred_boxes, torch.stack([by_phrase.get(words(name), nothing) for name in names], dim=-1)


@dataclass(kw_only=True, eq=False)
class Detr(QueryDetector):
    """A name counts as the class that it ends in, so a red car is any car. Other names are never found.

    DETR boxes an object in an unusual view well, but misnames it. So `namer` also sorts each box into DETR's classes,
    and the surer of the two counts.
    """

    synonyms: dict[str, list[str]] = field(default_factory=dict)  # by class
    namer: JointEmbedder | None = None  # a CLIP
    needs = "timm"

    def load(self) -> Any:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        model = self.pretrained(AutoModelForObjectDetection)
        return model, AutoImageProcessor.from_pretrained(anchored(self.weights))

    @cached_property
    def labels(self) -> dict[str, int]:
        return {words(label): n for n, label in self.network[0].config.id2label.items() if label != "N/A"}

    @cached_property
    def classes(self) -> dict[str, int]:
        return self.labels | {word: n for label, n in self.labels.items() for word in self.synonyms.get(label, [])}

    @cached_property
    def label_embeddings(self) -> Tensor:
        assert self.namer
        return self.namer.text([f"a photo of a {label}." for label in self.labels])

    @property
    def pattern(self) -> str:
        return rf"\b({'|'.join(sorted(self.classes, key=len, reverse=True))})(?:s|(?<=[hsx])es)?\b"

    def class_of(self, name: str) -> int | None:
        match = re.search(f"{self.pattern}$", QUALIFIER.sub("", words(name)))
        return self.classes[match[1]] if match else None

    def mentioned(self, text: str) -> list[str]:
        """The first word for each class."""
        return [*{self.classes[name]: name for name in reversed(re.findall(self.pattern, words(text)))}.values()][::-1]

    def knows(self, name: str) -> bool:
        return self.class_of(name) is not None

    def propose(self, pictures: list[Any], names: Sequence[str]) -> tuple[Tensor, Tensor]:
        model, processor = self.network
        output = model(**processor(images=pictures, return_tensors="pt").to(self.place))
        boxes, by_class = output.pred_boxes.cpu(), output.logits.softmax(-1).cpu()
        if self.namer:
            by_class = by_class.maximum(self.second_opinion(pictures, boxes, by_class))
        nothing = torch.zeros_like(by_class[..., 0])
        scores = [nothing if number is None else by_class[..., number] for number in map(self.class_of, names)]
        return boxes, torch.stack(scores, dim=-1)

    def second_opinion(self, pictures: list[Any], boxes: Tensor, by_class: Tensor) -> Tensor:
        """[B, Q, classes]: DETR's chance that a box holds any object, shared among the classes by `namer`."""
        assert self.namer
        images, objectness = [*map(pil_to_tensor, pictures)], 1 - by_class[..., -1]
        crops, result = {}, torch.zeros_like(by_class)
        for index, query in (objectness >= self.threshold).nonzero().tolist():
            x0, y0, x1, y1 = in_pixels(boxes[index, query], images[index]).long().tolist()
            if x1 > x0 and y1 > y0:
                crops[index, query] = images[index][:, y0:y1, x0:x1]
        if crops:
            shares = (CLIP_SCALE * self.namer(list(crops.values())) @ self.label_embeddings.T).softmax(-1)
            for place, own in zip(crops, shares, strict=True):
                result[place][list(self.labels.values())] = objectness[place] * own
        return result
