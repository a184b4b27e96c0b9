"""A batch of one: two subjects with boxes and two reference sets each, and 32 tracks."""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.cases import TEXT_TOKENS
from components.clip import CAMERA, Clip, ClipSubject
from components.codecs.base import Codec, TextEncoder
from components.conditioner import Conditioner
from components.geometry import ClipFormat, Geometry
from components.inputs import Collator, stack_boxes
from datamodules.examples import Batch

PROMPT_TOKENS, NEGATIVE_TOKENS = 64, 128


class Pooling(Codec):
    """Has the VAE's shapes at no cost. The peer is handed latents, so encoding is timed on neither side."""

    channels, frame_stride, pixel_stride = 16, 4, 8

    def encode(self, pixels: Tensor) -> Tensor:
        return pixels[:, :1, ::4, ::8, ::8].repeat(1, self.channels, 1, 1, 1)

    def decode(self, latents: Tensor) -> Tensor:
        raise NotImplementedError("the benchmark decodes nothing")


class RandomText(TextEncoder):
    width = 4096

    def forward(self, prompts: Sequence[str]) -> Tensor:
        length = PROMPT_TOKENS if prompts[0] else NEGATIVE_TOKENS
        return F.pad(torch.randn(len(prompts), length, self.width), (0, 0, 0, TEXT_TOKENS - length))


CONDITIONER = Conditioner(Pooling(), RandomText(), Geometry())


def batch_of(format: ClipFormat, subjects: int, tracks: int, device: str) -> Batch:
    """Cut-outs fill their images, upright at 2:3 and wide at 4:3 in turn, so they take the canvas's whole height."""
    torch.manual_seed(0)
    size, time = torch.tensor([format.width, format.height]), torch.linspace(0, 1, format.frames)[:, None]

    def path() -> Tensor:
        return torch.lerp(torch.rand(2), torch.rand(2), time) * size

    def subject(number: int) -> ClipSubject:
        cutout = torch.randint(200, (4, 600, (400, 800)[number % 2]), dtype=torch.uint8).index_fill(
            0, torch.tensor(3), 255
        )
        corner = path() * 0.6
        return ClipSubject("subject", "object", [[cutout]], torch.cat([corner, corner + 0.4 * size], dim=1))

    clip = Clip("clip", "a prompt", format, subjects=[subject(number) for number in range(subjects)])
    if tracks:
        paths = torch.stack([path() for _ in range(tracks)])
        clip = replace(clip, tracks=paths, track_owners=torch.full((tracks,), CAMERA))
    inputs = Collator()([clip], [0]).to(torch.device(device))
    video = torch.randint(256, (1, format.frames, 3, format.height, format.width), dtype=torch.uint8, device=device)
    return Batch(["clip"], [0], video, stack_boxes([clip]).to(device), inputs, inputs, torch.ones(1, device=device) > 0)
