"""From clips to supervised training batches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from components.clip import Clip
from components.inputs import Collator, Inputs, stack_boxes, stack_padded
from components.seeding import derive_seed, generator_at
from datamodules.augmentation import ReferenceAugmentation
from datamodules.mixture import Draws
from datamodules.source import Source
from datamodules.track_sampling import TrackSampling


@dataclass(frozen=True)
class Dropping:
    """How often each condition is withheld, each on its own."""

    prompt: float = 0.0
    references: float = 0.0
    boxes: float = 0.0
    tracks: float = 0.0
    first_frame: float = 0.0  # how often the whole first frame takes the references' place


class Example(NamedTuple):
    truth: Clip
    shown: Clip  # with what the model is given
    other: Clip | None  # the same with other reference sets, if any subject has one
    seed: int
    cross_pair: bool  # whether its step has CCL
    video: Tensor  # the target, in pixels or as latents


class Batch(NamedTuple):
    ids: list[str]
    seeds: list[int]
    video: Tensor  # uint8 [B, T, 3, height, width], or float latents [B, C, F, H, W] from a cache
    boxes: Tensor  # [B, M, T, 4]: the true ones, which weigh the loss even when they are withheld
    inputs: Inputs
    other: Inputs | None  # for CCL. The step alone decides whether it is None, so that ranks agree.
    has_other: Tensor  # bool [B]


@dataclass(frozen=True)
class Examples:
    """Sample n of a stage, where n is `step * global batch + slot`.

    Each kind of draw has a generator of its own, so that rows that differ in one setting share all other draws.
    """

    mixture: Draws[Source]
    seed: int
    collator: Collator = field(default_factory=Collator)
    dropping: Dropping = field(default_factory=Dropping)
    augmentation: ReferenceAugmentation = field(default_factory=ReferenceAugmentation)
    track_sampling: TrackSampling = field(default_factory=TrackSampling)
    cross_pair: bool = False
    cross_pair_stills: bool = True  # whether the steps that take single frames have CCL too

    def __getitem__(self, number: int) -> Example:
        seed = derive_seed(self.seed, number)
        source, index = self.mixture[number]
        clip, video, first_frame = source.target(index, seed)
        drop, random = self.dropping, generator_at(seed, "dropping")
        chances = (drop.prompt, drop.references, drop.boxes, drop.tracks, drop.first_frame)
        no_prompt, no_references, no_boxes, no_tracks, from_first_frame = random.random(5) < chances
        from_first_frame &= first_frame is not None

        chosen = torch.from_numpy(self.track_sampling(clip, generator_at(seed, "tracks")))[: 0 if no_tracks else None]
        subjects = [
            replace(
                subject,
                boxes=None if no_boxes else subject.boxes,
                reference_sets=[subject.reference_sets[n] for n in random.permutation(len(subject.reference_sets))]
                * (not (no_references or from_first_frame)),
            )
            for subject in clip.subjects
        ]
        given = replace(
            clip,
            prompt="" if no_prompt else clip.prompt,
            first_frame=first_frame if from_first_frame else None,
            subjects=subjects,
            tracks=clip.tracks[chosen],
            track_owners=clip.track_owners[chosen],
        )
        cross_pair = self.cross_pair and (self.cross_pair_stills or source.format.frames > 1)
        paired = cross_pair and any(len(subject.reference_sets) > 1 for subject in subjects)
        shown = self.with_set(given, 0, generator_at(seed, "augmentation", 0))
        other = self.with_set(given, 1, generator_at(seed, "augmentation", 1)) if paired else None
        return Example(clip, shown, other, seed, cross_pair, video)

    def with_set(self, clip: Clip, which: int, random: np.random.Generator) -> Clip:
        """Give each subject that one of its sets, or its only one, augmented."""
        subjects = [
            replace(
                subject,
                reference_sets=[
                    [self.augmentation(image, random) for image in images]
                    for images in subject.reference_sets[: which + 1][-1:]
                ],
            )
            for subject in clip.subjects
        ]
        return replace(clip, subjects=subjects)

    def collate(self, examples: Sequence[Example]) -> Batch:
        truths, seeds = [example.truth for example in examples], [example.seed for example in examples]
        bare = [Clip(clip.id, "", clip.format) for clip in truths]
        others = [example.other or clip for example, clip in zip(examples, bare, strict=True)]
        return Batch(
            ids=[clip.id for clip in truths],
            seeds=seeds,
            video=stack_padded([example.video for example in examples], 0),
            boxes=stack_boxes(truths),
            inputs=self.collator([example.shown for example in examples], seeds),
            other=self.collator(others, seeds) if examples[0].cross_pair else None,
            has_other=torch.tensor([example.other is not None for example in examples]),
        )
