"""Writing H.264 that a browser plays in the right colours, with the same bytes for the same frames."""

from fractions import Fraction
from pathlib import Path

import av
import torch
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from torch import Tensor

from components.errors import InputError
from components.files import atomic_path
from components.pictures import to_array
from datamodules.media.video import opened

BT709 = 1  # FFmpeg's number for the matrix, the primaries and the transfer curve alike
CONVERSION = Interpolation.AREA.value | Interpolation.ACCURATE_RND.value | Interpolation.FULL_CHR_H_INP.value
# x264's output depends on its thread count and, through the macroblock tree, on the processor.
ENCODER = {"crf": "12", "threads": "1", "x264-params": "mbtree=0:bframes=0"}
CONTAINER = {"movflags": "+faststart", "fflags": "+bitexact"}


def write_video(path: Path, frames: Tensor, fps: float, comment: str = "") -> None:
    """Write uint8 [T, 3, H, W] as an MP4 file, which appears whole or not at all."""
    if frames.dtype != torch.uint8 or frames.ndim != 4 or frames.shape[1] != 3 or not frames.numel():
        raise ValueError(f"expected uint8 frames [T, 3, H, W], got {frames.dtype} {list(frames.shape)}")
    height, width = frames.shape[2:]
    if height % 2 or width % 2:
        raise InputError(f"{path}: H.264 for browsers needs even sides, not {width}x{height}")
    rate, converter = Fraction(fps).limit_denominator(10_000), VideoReformatter()
    with atomic_path(path) as draft, av.open(str(draft.absolute()), "w", "mp4", CONTAINER) as container:
        if comment:
            container.metadata["comment"] = comment
        stream = container.add_stream("libx264", rate, ENCODER)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.colorspace = stream.color_primaries = stream.color_trc = BT709
        stream.color_range = ColorRange.MPEG
        for index, pixels in enumerate(frames):
            rgb = av.VideoFrame.from_ndarray(to_array(pixels), format="rgb24")
            frame = converter.reformat(
                rgb,
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=CONVERSION,
            )
            frame.pts, frame.time_base = index, 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def video_comment(path: Path) -> str | None:
    """The comment that `write_video` stored. None if there is none, or if the file is no readable video."""
    try:
        with opened(path) as (container, _):
            return container.metadata.get("comment")
    except InputError:
        return None
