"""Decoding chosen frames of a video, upright and at their real times."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorTrc, Interpolation, VideoReformatter
from PIL import Image

from components.errors import InputError
from datamodules.limits import MAX_SOURCE_FRAMES
from datamodules.media.cover import Cover, Size
from datamodules.media.images import check_pixels, on_white
from datamodules.reading import reading

SCALING = Interpolation.AREA.value | Interpolation.ACCURATE_RND.value | Interpolation.FULL_CHR_H_INT.value
LARGE_FRAME = 2**17  # pixels above which the decoder's scaler saves time
HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ and HLG
HEIC_BRANDS = ("heic", "heix", "mif1")  # FFmpeg would give one tile of such a photo as the whole


@dataclass(frozen=True)
class Video:
    """What a pass over a file's packets tells, without decoding more than one frame."""

    path: Path
    size: Size  # as a player shows it: upright, with square pixels
    times: np.ndarray  # [frames], in seconds from the first frame
    stamps: np.ndarray | None  # [frames], in the stream's ticks; None if frames can only be told apart by counting
    turns: tuple[Image.Transpose, ...]

    def frames(self, indices: Sequence[int], target: Size) -> Iterator[Image.Image]:
        """The frames at ascending `indices`, which may repeat, covering `target`. One source frame is held at once."""
        cover, scaler, mapper, done = Cover(self.size, target), VideoReformatter(), VideoReformatter(), 0
        for index, frame in self._decode(indices[0]):
            if index >= indices[done]:
                image = cover.image(self._upright(frame, scaler, mapper, cover.scale))
                while index >= indices[done]:
                    yield image
                    done += 1
                    if done == len(indices):
                        return
        raise InputError(f"{self.path}: is damaged: frame {indices[done]} of {len(self.times)} does not decode")

    def _decode(self, first: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """Numbered frames, starting no later than `first`."""
        if first and self.stamps is not None:
            with opened(self.path) as (container, stream):
                container.seek(int(self.stamps[first]), stream=stream)
                frames = self._numbered(container, stream)
                landing = next(frames, None)
                if landing and landing[0] <= first:  # containers without an index can overshoot
                    yield landing
                    yield from frames
                    return
        with opened(self.path) as (container, stream):
            yield from self._numbered(container, stream)

    def _numbered(self, container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[int, av.VideoFrame]]:
        stream.thread_type = "AUTO"
        for count, frame in enumerate(container.decode(stream)):
            if self.stamps is None or frame.pts is None:
                yield count, frame
            else:
                yield int(np.searchsorted(self.stamps, frame.pts)), frame

    def _upright(
        self, frame: av.VideoFrame, scaler: VideoReformatter, mapper: VideoReformatter, scale: float
    ) -> Image.Image:
        """Large frames shrink to twice the size needed on their way to RGB, which leaves the exact crop little work."""
        shrink = min(1, 2 * scale) if frame.width * frame.height > LARGE_FRAME else 1
        transparent = frame.format.has_palette or any(part.is_alpha for part in frame.format.components)
        converted = scaler.reformat(
            frame,
            width=max(1, round(frame.width * shrink)),
            height=max(1, round(frame.height * shrink)),
            format="rgba" if transparent else "rgb24",
            src_color_range=frame.color_range,
            interpolation=SCALING,
        )
        if frame.color_trc in HDR:  # from 8-bit RGB: FFmpeg garbles subsampled chroma on its way to deeper RGB
            converted = mapper.reformat(
                converted, dst_color_trc=ColorTrc.BT709, dst_color_primaries=ColorPrimaries.BT709
            )
        image = Image.fromarray(converted.to_ndarray())
        if transparent:
            image = on_white(image).convert("RGB")
        for turn in self.turns:
            image = image.transpose(turn)
        return image


@contextmanager
def opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """A file's main video stream. A playlist posing as a video is kept off the network."""
    with (
        reading(path, "a video", av.FFmpegError),
        av.open(str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="replace") as container,
    ):
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError("holds no video that can be decoded")
        yield container, stream


def probe(path: Path) -> Video:
    """Training opens a file once a sample, so the result is kept until the file changes."""
    with reading(path, "a video"):
        status = path.stat()
    return _probe(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=1024)
def _probe(path: Path, version: tuple[int, ...]) -> Video:
    with opened(path) as (container, stream):
        if container.metadata.get("major_brand") in HEIC_BRANDS:
            raise InputError("is a HEIC photo; export it as JPEG or PNG")
        check_pixels(stream.width, stream.height)
        first, ticks = _scan(container, stream)
        known = np.unique([tick for tick in ticks if tick is not None])
        # AVI stores decoding order only, so the presentation times that FFmpeg gives for it are guesses.
        if len(known) == len(ticks) and first.pts is not None and stream.time_base and container.format.name != "avi":
            stamps = known[known >= first.pts]
            times = (stamps - stamps[0]) * float(stream.time_base)
        else:
            stamps, times = None, np.arange(len(ticks)) / float(stream.guessed_rate or stream.average_rate or 25)
        width, height = max(1, round(first.width * (stream.sample_aspect_ratio or 1))), first.height
        turns = _turns(first)
        size = (height, width) if Image.Transpose.TRANSPOSE in turns else (width, height)
        return Video(path, size, times, stamps, turns)


def _scan(container: InputContainer, stream: av.VideoStream) -> tuple[av.VideoFrame, list[int | None]]:
    """The first frame, and the presentation time of every packet that is shown."""
    first = None
    ticks: list[int | None] = []
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise InputError(f"is damaged or cut short at frame {len(ticks)}")
        if packet.size and not packet.is_discard:
            ticks.append(packet.pts)
        if len(ticks) > MAX_SOURCE_FRAMES:
            raise InputError(f"has more than {MAX_SOURCE_FRAMES:,} frames; cut it into clips")
        if first is None:
            first = next(iter(stream.decode(packet)), None)
    if first is None:
        raise InputError("holds no frame that can be decoded")
    return first, ticks


def _turns(frame: av.VideoFrame) -> tuple[Image.Transpose, ...]:
    """The display matrix sends (x, y) to (ax + cy, bx + dy). An angle alone would miss a front camera's mirroring."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return ()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    sideways = abs(b) > abs(a)
    steps = {
        Image.Transpose.TRANSPOSE: sideways,
        Image.Transpose.FLIP_LEFT_RIGHT: (c if sideways else a) < 0,
        Image.Transpose.FLIP_TOP_BOTTOM: (b if sideways else d) < 0,
    }
    return tuple(step for step, needed in steps.items() if needed)
