"""What each kind of model is asked.

An image is uint8 [3, h, w], or [4, h, w] with its colour already on white; images in one call may differ in size. A
video is uint8 [T, 3, h, w]. Coordinates are pixels, with (0, 0) at the top left corner of the top left pixel, and a box
is x0, y0, x1, y1. Inputs may be on any device and of any length; results are on the CPU.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

Images = Sequence[Tensor] | Tensor


class Detections(NamedTuple):
    boxes: Tensor  # [K, 4], inside the image, one per object, most confident first
    scores: Tensor  # [K, names], up to 1; 0 where the box is no candidate for that name


class Faces(NamedTuple):
    boxes: Tensor  # [K, 4]
    embeddings: Tensor  # [K, D], of unit length


class Tracks(NamedTuple):
    points: Tensor  # [N, T, 2], always finite: a lost point has the tracker's last guess
    visible: Tensor  # bool [N, T]


class Embedder(Protocol):
    def __call__(self, images: list[Tensor]) -> Tensor:
        """[images, D]. The neural ones give unit length."""


class JointEmbedder(Embedder, Protocol):
    def text(self, texts: Sequence[str]) -> Tensor:
        """[texts, D], of unit length, in the images' space."""


class FaceFinder(Protocol):
    def __call__(self, images: Images) -> list[Faces]: ...


class ObjectDetector(Protocol):
    def __call__(self, images: Images, names: Sequence[str]) -> list[Detections]: ...

    def knows(self, name: str) -> bool:
        """False for a name that it cannot look for, and so never finds."""

    def mentioned(self, text: str) -> list[str]:
        """The names of its classes that a text holds. A detector with an open vocabulary has none."""


class Segmenter(Protocol):
    def __call__(self, images: Images, boxes: Sequence[Tensor] | Tensor) -> list[Tensor]:
        """Each image's boxes [K, 4] -> its masks, bool [K, h, w]. A NaN box gives an empty mask."""

    def follow(self, video: Tensor, boxes: Tensor, frame: int = 0) -> Tensor:
        """What boxes [M, 4] hold in `frame`, in every frame: bool [M, T, h, w]."""


class Tracker(Protocol):
    def __call__(self, video: Tensor, queries: Tensor) -> Tensor:
        """Points [N, 2] of the first frame, followed to [N, T, 2]."""


class PointTracker(Tracker, Protocol):
    def follow(self, video: Tensor, queries: Tensor) -> Tracks: ...


class Flow(Protocol):
    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        """Frames [B, 3, h, w], twice -> how far each pixel of `first` moves, [B, 2, h, w] as x, y."""


class VisionLanguageModel(Protocol):
    """The images are shown in order, then the prompt. A request that fails raises `ModelError`."""

    def __call__(self, images: Images, prompt: str, max_tokens: int = 256) -> str: ...

    def choose(self, images: Images, prompt: str, options: Sequence[str]) -> str:
        """One of `options`, which the prompt must offer. A reply that is none of them raises `ModelError`."""


class Rater(Protocol):
    def __call__(self, images: Images) -> Tensor:
        """[images], from about 1 to 10."""


class QualityRater(Protocol):
    def __call__(self, videos: Sequence[Tensor]) -> Tensor:
        """Videos of a few frames each -> [videos], from 0 (bad) to 1 (excellent)."""


class Editor(Protocol):
    def __call__(self, image: Tensor, instruction: str) -> Tensor:
        """An RGB image, whose size the editor chooses. The same inputs give the same image."""
