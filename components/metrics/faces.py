"""Face-S (DreamVideo-Omni, IV-A)."""

import torch
from torch import Tensor

from components.metrics.base import BoundedMetric, Score
from components.metrics.finding import expected, frames_with, match, over_subjects
from components.metrics.perception import cosines
from components.metrics.viewing import Viewing
from components.perception.roles import FaceFinder


class FaceSimilarity(BoundedMetric):
    """Cosine between a subject's face and the best of a frame's faces, one to one. With no face left it scores 0."""

    def __init__(self, faces: FaceFinder, frames: int | None = None) -> None:
        super().__init__(frames)
        self.faces = faces

    def wanted(self, viewing: Viewing) -> dict[int, Tensor]:
        """For each subject whose references show a face, the mean over them of the largest face."""

        def find() -> dict[int, Tensor]:
            means: dict[int, Tensor] = {}
            for index, subject in enumerate(viewing.clip.subjects):
                if subject.reference_sets and subject.domain not in ("object", "background"):
                    largest = [
                        found.embeddings[(found.boxes[:, 2:] - found.boxes[:, :2]).prod(1).argmax()]
                        for found in self.faces(subject.reference_sets[0])
                        if len(found.boxes)
                    ]
                    means |= {index: torch.stack(largest).mean(0)} if largest else {}
            return means

        return viewing.of_scene.once(("faces", id(self.faces)), find)

    def due(self, viewing: Viewing) -> Tensor:
        return expected(viewing.clip, self.wanted(viewing).__contains__)

    def asks(self, viewing: Viewing) -> int:
        return int(self.due(viewing).sum())

    def measure(self, viewing: Viewing) -> Score:
        due, wanted, values = self.due(viewing), self.wanted(viewing), []
        frames = frames_with(viewing, due, self.frames)
        seen = viewing.of_video.each(
            ("faces", id(self.faces)), frames, lambda new: self.faces([viewing.video[frame] for frame in new])
        )
        for frame, found in zip(frames, seen, strict=True):
            likeness = torch.zeros(len(found.boxes), due.shape[1])
            if len(likeness):
                likeness[:, list(wanted)] = cosines(found.embeddings, torch.stack(list(wanted.values())))
            pairs = match(likeness, due[frame].expand_as(likeness))
            values.append({owner: float(likeness[face, owner]) for owner, face in pairs.items()})
        return over_subjects(due[frames], values, self.worst(viewing))
