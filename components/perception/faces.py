"""Faces and their ArcFace embeddings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from components.perception.base import Model
from components.perception.roles import Faces, Images
from components.pictures import to_array

WIDTH = 512  # of an ArcFace embedding
MARGIN, GREY = 0.25, 128


@dataclass(kw_only=True, eq=False)
class InsightFace(Model):
    """The library takes one image at a time. It misses a face that fills the picture, so a miss is retried padded."""

    side: int = 640
    threshold: float = 0.5
    needs, extra = "insightface", "faces"

    def load(self) -> Any:
        from insightface.app import FaceAnalysis

        gpu = [("CUDAExecutionProvider", {"device_id": self.place.index or 0})] if self.place.type == "cuda" else []
        providers = [*gpu, "CPUExecutionProvider"]
        analysis = FaceAnalysis(self.weights, allowed_modules=["detection", "recognition"], providers=providers)
        analysis.prepare(ctx_id=0 if gpu else -1, det_thresh=self.threshold, det_size=(self.side, self.side))
        return analysis

    def __call__(self, images: Images) -> list[Faces]:
        return [self.find(np.ascontiguousarray(to_array(image)[..., ::-1])) for image in images]

    def find(self, bgr: np.ndarray) -> Faces:
        faces, top, left = self.network.get(bgr), 0, 0
        if not faces:
            top, left = (int(MARGIN * side) for side in bgr.shape[:2])
            faces = self.network.get(np.pad(bgr, ((top, top), (left, left), (0, 0)), constant_values=GREY))
        if not faces:
            return Faces(torch.empty(0, 4), torch.empty(0, WIDTH))
        boxes = torch.from_numpy(np.stack([face.bbox for face in faces]) - [left, top, left, top])
        return Faces(boxes.float(), torch.from_numpy(np.stack([face.normed_embedding for face in faces])).float())
