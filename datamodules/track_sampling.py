"""Choosing the tracks that a training sample is given (DreamVideo-Omni, III-A2)."""

from dataclasses import dataclass

import numpy as np

from components.clip import CAMERA, Clip


@dataclass(frozen=True)
class TrackSampling:
    object_aware: float = 0.5  # how often tracks come from the subjects only, and not from a grid over the frame
    grid: tuple[int, int] = (4, 32)  # the fewest and most grid cells a side
    least_kept: float = 0.1  # thinning keeps a share drawn between this and 1
    most: int = 256

    def __call__(self, clip: Clip, random: np.random.Generator) -> np.ndarray:
        """Indices of the chosen tracks, in random order, so that a track's code says nothing about its owner."""
        tracks = clip.tracks.numpy()
        visible = np.isfinite(tracks).all(-1)
        order = random.permutation(np.flatnonzero(visible.any(1)))
        if not len(order):
            return order
        on_subjects = order[clip.track_owners.numpy()[order] != CAMERA]
        if random.random() < self.object_aware and len(on_subjects):
            order = on_subjects
        else:
            side = random.integers(self.grid[0], self.grid[1] + 1)
            first = tracks[order, visible[order].argmax(1)] / (clip.format.width, clip.format.height)
            order = order[np.sort(np.unique((first * side).astype(int) @ (1, side), return_index=True)[1])]
        return order[: min(self.most, max(1, round(len(order) * random.uniform(self.least_kept, 1))))]
