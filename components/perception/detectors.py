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

from components.perception.base import Model, ModelError, picture
from components.perception.roles import Detections, Images
from components.weights.repository import anchored

# What follows one of these words describes the thing, as in "man with a dog".
QUALIFIER = re.compile(r" (?:in|on|at|with|of|from|near|by|behind|that|who|which|wearing|holding|riding) .*")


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
            boxes, scores = (part.float().cpu() for part in self.propose([*map(picture, batch)], names))
            found += [self.select(*parts) for parts in zip(batch, boxes, scores, strict=True)]
        return found

    def knows(self, name: str) -> bool:
        return bool(words(name))

    def mentioned(self, text: str) -> list[str]:
        return []

    def select(self, image: Tensor, boxes: Tensor, scores: Tensor) -> Detections:
        height, width = image.shape[-2:]
        scores = scores * (scores >= self.threshold)
        boxes = box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1) * torch.tensor([width, height, width, height])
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
    """A name counts as the class that it ends in, so a red car is any car. Other names are never found."""

    synonyms: dict[str, list[str]] = field(default_factory=dict)  # by class
    needs = "timm"

    def load(self) -> Any:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        model = self.pretrained(AutoModelForObjectDetection)
        return model, AutoImageProcessor.from_pretrained(anchored(self.weights))

    @cached_property
    def classes(self) -> dict[str, int]:
        classes = {words(label): n for n, label in self.network[0].config.id2label.items() if label != "N/A"}
        return classes | {word: n for label, n in classes.items() for word in self.synonyms.get(label, [])}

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
        by_class = output.logits.softmax(-1)
        nothing = torch.zeros_like(by_class[..., 0])
        scores = [nothing if number is None else by_class[..., number] for number in map(self.class_of, names)]
        return output.pred_boxes, torch.stack(scores, dim=-1)
