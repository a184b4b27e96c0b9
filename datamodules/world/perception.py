"""The world's analytic detector, tracker, embedder and judge."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from components.canvas import bounds_of
from components.clip import Clip
from datamodules.world.palette import HUES, MARKER, PEBBLE, STYLE_DOMAINS, STYLES, SUBJECT_COLOURS, nearest_entries

FEWEST_PIXELS = 8


class ColourDetector:
    """Finds a subject as the largest connected patch of its two hues, in any tone."""

    def __call__(self, video: Tensor, clip: Clip) -> Tensor:
        assert clip.video is not None
        entries, truth = nearest_entries(video).numpy(), nearest_entries(clip.video).numpy()
        boxes = torch.full((len(clip.subjects), len(video), 4), torch.nan)
        for row, subject in zip(boxes, clip.subjects, strict=True):
            own = truth[np.asarray(subject.masks)]
            coloured = np.isin(entries // 3, own[own < SUBJECT_COLOURS] // 3)
            for frame, pixels in enumerate(coloured):
                patches = ndimage.label(pixels | (entries[frame] == MARKER))[0]
                sizes = np.bincount(patches[pixels], minlength=1)
                if sizes.max() >= FEWEST_PIXELS:
                    row[frame] = torch.tensor(bounds_of(pixels & (patches == sizes.argmax())))
        return boxes


class PatchTracker:
    """Follows the patch around each query from frame to frame. Markers and pebbles weigh more than plain colour."""

    def __init__(self, side: int = 5, reach: int = 5) -> None:
        self.side, self.reach = side, reach

    def __call__(self, video: Tensor, queries: Tensor) -> Tensor:
        entries, (height, width) = nearest_entries(video)[:, None], video.shape[-2:]
        features = torch.cat([entries == MARKER, entries == PEBBLE, video / 255 * 0.3], dim=1)
        patches = F.unfold(F.pad(features, [self.side // 2] * 4, mode="replicate"), self.side).transpose(1, 2)
        pixels = torch.cartesian_prod(torch.arange(height), torch.arange(width)).flip(1)
        start = torch.minimum(queries.long(), pixels[-1])
        templates, path = patches[0, start[:, 1] * width + start[:, 0]], [start]
        for candidates in patches[1:]:
            steps = (pixels - path[-1][:, None]).float()
            cost = torch.cdist(templates, candidates).square() + 0.01 * steps.norm(dim=-1)
            path.append(pixels[cost.masked_fill(steps.abs().amax(-1) > self.reach, torch.inf).argmin(1)])
        return torch.stack(path, dim=1) + (queries - start)[:, None]


class HueEmbedder:
    """Describes a picture by how much of each hue it has, whatever the style."""

    def __call__(self, images: list[Tensor]) -> Tensor:
        counts = [nearest_entries(image[:3]).flatten().bincount(minlength=SUBJECT_COLOURS) for image in images]
        return torch.stack([count[:SUBJECT_COLOURS].view(len(HUES), 3).sum(1) for count in counts]).float()


class StyleJudge:
    """Names the domain whose style explains the most subject pixels in the boxes."""

    def __call__(self, video: Tensor, boxes: Tensor) -> str | None:
        counts = torch.zeros(2, 3)  # by the parity of the row, and by tone
        for entries, (x0, y0, x1, y1) in zip(nearest_entries(video), boxes.nan_to_num().long().tolist(), strict=True):
            for parity in (0, 1):
                crop = entries[y0 + (y0 + parity) % 2 : y1 : 2, x0:x1]
                counts[parity] += (crop[crop < SUBJECT_COLOURS] % 3).bincount(minlength=3)
        if not counts.any():
            return None
        return STYLE_DOMAINS[max(STYLES, key=lambda style: float(counts[(0, 1), STYLES[style]].sum()))]
