"""Small lossless videos with known content, written without the code under test."""

from fractions import Fraction

import av
import numpy as np

from datamodules.media.sources import open_source, read_frames


def read_video(path):
    """Every frame, through the product's reader."""
    source = open_source(path)
    return read_frames(source, range(len(source.times)), source.size)


def save_video(path, frames, fps=16, *, milliseconds=None, codec="libx264rgb", options=None, setup=None):
    """Write uint8 [T, H, W, 3]. `milliseconds` gives each frame its own time; `setup` can flag the stream."""
    lossless = codec == "libx264rgb"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, Fraction(fps), {"qp": "0", "g": "8"} if lossless else options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.thread_count = "rgb24" if lossless else "yuv420p", 1
        tick = stream.codec_context.time_base = Fraction(1, 1000) if milliseconds else 1 / Fraction(fps)
        if setup:
            setup(stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = milliseconds[index] if milliseconds else index, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def boxed_frames(boxes, width, height):
    """Black frames, each with one white box."""
    frames = np.zeros((len(boxes), height, width, 3), np.uint8)
    for frame, (x0, y0, x1, y1) in zip(frames, boxes, strict=True):
        frame[y0:y1, x0:x1] = 255
    return frames


def numbered_frames(count, side=32):
    """Grey frames whose level is four times their index."""
    return np.stack([np.full((side, side, 3), 4 * index, np.uint8) for index in range(count)])


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def damage(path):
    """Leaves the container and the first frame whole, so that only decoding shows it."""
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[2]
        with path.open("r+b") as file:
            file.seek(packet.pos)
            file.write(b"\xff" * packet.size)
