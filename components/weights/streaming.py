"""Writing safetensors a tensor at a time. The library's writer wants them all in memory: 57 GB for a 14B model."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from torch import Tensor


def stream_weights(path: Path, shapes: Mapping[str, tuple[int, ...]], tensors: Iterable[Tensor]) -> None:
    """Write `tensors`, which come in the order of `shapes`, as float32. They are on the disk when this returns."""
    entries, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        entries[name] = {"dtype": "F32", "shape": shape, "data_offsets": (start, end)}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for (name, shape), tensor in zip(shapes.items(), tensors, strict=True):
            if tensor.shape != shape:
                raise ValueError(f"{name} is {list(tensor.shape)}, not {list(shape)}")
            file.write(tensor.detach().cpu().float().contiguous().numpy().data)
        file.flush()
        os.fsync(file.fileno())
