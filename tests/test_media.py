"""Images and videos come in upright and in the right colours, and go out as a browser expects them."""

from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from footage import read_video
from PIL import Image, ImageCms

from components.errors import InputError
from datamodules.media import open_source, read_image, video_comment, write_video
from datamodules.media.sources import read_frames
from tests.footage import noise, numbered_frames, save_video

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (200, 150, 40), (0, 0, 0), (255, 255, 255)]


def as_array(video):
    return video.permute(0, 2, 3, 1).numpy()


def flat_frames(side=32):
    return torch.tensor(COLOURS, dtype=torch.uint8)[:, :, None, None].expand(-1, -1, side, side)


@pytest.mark.parametrize(
    ("orientation", "store"),
    [(2, np.fliplr), (3, lambda a: np.rot90(a, 2)), (6, np.rot90), (8, lambda a: np.rot90(a, 3))],
)
def test_exif_orientation_is_applied(tmp_path, orientation, store):
    upright, exif = noise(6, 10, 3), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(store(upright)).save(tmp_path / "photo.png", exif=exif)
    assert np.array_equal(np.asarray(read_image(tmp_path / "photo.png"))[..., :3], upright)


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_FOR_BLUE = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


@pytest.mark.parametrize(
    ("profile", "expected"),
    [(SRGB, [200, 90, 30]), (RED_FOR_BLUE, [30, 90, 200]), (b"damaged", [200, 90, 30])],
    ids=["srgb", "swapped", "damaged"],
)
def test_a_colour_profile_is_applied_and_transparency_is_kept(tmp_path, profile, expected):
    stored = np.array([[(200, 90, 30, 255), (200, 90, 30, 0)]], np.uint8)
    Image.fromarray(stored).save(tmp_path / "photo.png", icc_profile=profile)
    pixels = np.asarray(read_image(tmp_path / "photo.png"))
    assert np.allclose(pixels, [[[*expected, 255], [255, 255, 255, 0]]], atol=1)


def test_colour_under_zero_alpha_is_lost_and_the_rest_is_on_white(tmp_path):
    for name, hidden in (("a.png", (0, 0, 0, 0)), ("b.png", (9, 200, 30, 0))):
        Image.fromarray(np.array([[hidden, (10, 20, 30, 255), (0, 0, 0, 51)]], np.uint8)).save(tmp_path / name)
        pixels = np.asarray(read_image(tmp_path / name)).tolist()
        assert pixels == [[[255, 255, 255, 0], [10, 20, 30, 255], [204, 204, 204, 51]]]


@pytest.mark.parametrize(
    ("name", "mode", "value", "options", "expected"),
    [
        ("a.png", "I;16", 128 * 257, {}, (128, 128, 128, 255)),
        ("a.png", "I;16", 300, {"transparency": 300}, (255, 255, 255, 0)),
        ("a.png", "LA", (0, 51), {}, (204, 204, 204, 51)),
        ("a.png", "P", (1, 2, 3), {}, (1, 2, 3, 255)),
        ("a.png", "P", (1, 2, 3), {"transparency": 0}, (255, 255, 255, 0)),
        ("a.png", "1", 1, {}, (255, 255, 255, 255)),
        ("a.jpg", "CMYK", (0, 255, 255, 0), {}, (255, 0, 0, 255)),
        ("a.tif", "F", 0.2, {}, (51, 51, 51, 255)),
    ],
)
def test_image_modes(tmp_path, name, mode, value, options, expected):
    Image.new(mode, (8, 8), value).save(tmp_path / name, **options)
    assert read_image(tmp_path / name).getpixel((3, 3)) == expected


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_rotation_flag_gives_the_upright_frames(tmp_path, quarters, mirrored):
    """The flag is an anticlockwise turn, followed by the mirroring."""
    upright = noise(2, 16, 32, 3)
    stored = np.rot90(upright[:, :, ::-1] if mirrored else upright, -quarters, axes=(1, 2))
    path = save_video(tmp_path / "a.mp4", stored, setup=lambda s: s.set_display_rotation(90 * quarters, hflip=mirrored))
    assert np.array_equal(as_array(read_video(path)), upright)


def test_wide_pixels_become_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert read_video(save_video(tmp_path / "a.mp4", numbered_frames(2), setup=widen)).shape == (2, 3, 32, 64)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("mp4", "libx264"), ("mkv", "libx264"), ("ts", "libx264"), ("h264", "libx264"), ("avi", "mpeg4")],
)
def test_seeking_finds_the_same_frames_in_every_container(tmp_path, suffix, codec):
    path = save_video(tmp_path / f"a.{suffix}", numbered_frames(40), 25, codec=codec, options={"g": "12", "bf": "2"})
    source, everything = open_source(path), read_video(path)
    assert source.times == pytest.approx(np.arange(40) / 25)
    assert everything.float().mean((1, 2, 3)).tolist() == pytest.approx(range(0, 160, 4), abs=3)
    for indices in ([1, 2], [11, 11, 13], [23, 30], [39]):
        assert torch.equal(read_frames(source, indices, (32, 32)), everything[indices])


def test_full_range_video_keeps_its_levels(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 16, width=16, height=16, pix_fmt="yuv420p", color_range=2)
        planes = np.concatenate([np.full((16, 16), 16, np.uint8), np.full((8, 16), 128, np.uint8)])
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.color_range = 2
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert read_video(tmp_path / "a.mkv").unique().tolist() == [16]


def pq(nits):
    y = (nits / 10_000) ** (1305 / 8192)
    return ((107 / 128 + 2413 / 128 * y) / (1 + 2392 / 128 * y)) ** (2523 / 32)


def hlg(nits):
    """Exact for greys under 50 nits, on a display of 1,000."""
    return np.sqrt(3 * (nits / 1000) ** (1 / 1.2))


@pytest.mark.parametrize(("code", "curve", "colour"), [(16, pq, (200, 60, 40)), (18, hlg, (128, 128, 128))])
def test_hdr_video_gives_the_colour_that_it_was_mastered_from(tmp_path, code, curve, colour):
    """By BT.2087, BT.2100 and BT.2408, which puts white at 203 nits."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    signal = curve(203 * to_bt2020 @ (np.array(colour) / 255) ** 2.4)
    luma = signal @ [0.2627, 0.6780, 0.0593]
    levels = 64 + 876 * luma, 512 + 896 * (signal[2] - luma) / 1.8814, 512 + 896 * (signal[0] - luma) / 1.4746
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": code, "color_range": 1}
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 16, width=16, height=16, pix_fmt="yuv420p10le", **tags)
        frame = av.VideoFrame(16, 16, "yuv420p10le")
        for plane, level in zip(frame.planes, levels, strict=True):
            plane.update(np.full(plane.buffer_size // 2, round(level), "<u2").tobytes())
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert np.allclose(as_array(read_video(tmp_path / "a.mkv")), colour, atol=5)


def test_an_animated_gif_is_a_video(tmp_path):
    first, *rest = [Image.new("RGB", (8, 8), colour) for colour in COLOURS]
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=100)
    assert torch.equal(read_video(tmp_path / "a.gif"), flat_frames(8))


@pytest.mark.parametrize(
    ("name", "container", "codec", "layout"),
    [
        ("IMG 0001.MOV", "mov", "prores_ks", "yuv422p10le"),
        ("公园:100%d.webm", "webm", "libvpx-vp9", "yuv420p"),
        ("00001.MTS", "mpegts", "libx264", "yuv420p"),
        ("vidéo.mpg", "mpeg", "mpeg2video", "yuv420p"),
        ("camera.AVI", "avi", "mjpeg", "yuvj420p"),
        ("misnamed.jpg", "asf", "wmv2", "yuv420p"),
    ],
)
def test_any_ordinary_container_under_any_name_gives_the_same_frames(tmp_path, name, container, codec, layout):
    with (tmp_path / name).open("wb") as file, av.open(file, "w", container) as output:
        stream = output.add_stream(codec, 25, width=32, height=32, pix_fmt=layout, thread_count=1)
        for colour in COLOURS:
            output.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 32), colour))))
        output.mux(stream.encode(None))
    assert open_source(tmp_path / name).times == pytest.approx(np.arange(6) / 25)
    assert (read_video(tmp_path / name).int() - flat_frames()).abs().max() <= 6


def test_a_heic_photo_is_refused_and_not_read_as_one_of_its_tiles(tmp_path):
    whole = save_video(tmp_path / "a.mp4", numbered_frames(1)).read_bytes()
    (tmp_path / "a.heic").write_bytes(whole.replace(b"ftypisom", b"ftypheic"))
    with pytest.raises(InputError, match="is a HEIC photo; export it"):
        open_source(tmp_path / "a.heic")


@pytest.mark.parametrize("name", ["a.webp", "a.avif"])
def test_an_animation_is_never_taken_for_a_still(tmp_path, name):
    first, *rest = [Image.new("RGB", (32, 32), colour) for colour in COLOURS]
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=100)
    try:
        assert len(open_source(tmp_path / name).times) == len(COLOURS)
    except InputError as error:  # which FFmpeg's version decides
        assert "video" in str(error)


def test_a_rewritten_file_is_read_afresh(tmp_path):
    for count in (3, 5):
        assert len(read_video(save_video(tmp_path / "a.mp4", numbered_frames(count)))) == count


def test_a_cut_off_download_is_refused_on_opening(tmp_path):
    path = tmp_path / "a.mp4"
    write_video(path, torch.from_numpy(noise(9, 3, 32, 32)), 16)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match=r"a\.mp4: is damaged or cut short"):
        open_source(path)


@pytest.mark.parametrize(("fps", "rate"), [(16, 16), (12.5, Fraction(25, 2)), (30000 / 1001, Fraction(30000, 1001))])
@pytest.mark.parametrize("count", [1, 6])
def test_written_video_says_its_rate_and_suits_a_browser(tmp_path, fps, rate, count):
    path = tmp_path / "a.mp4"
    write_video(path, flat_frames()[:count], fps)
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.pix_fmt, stream.average_rate, stream.frames) == ("h264", "yuv420p", rate, count)
        assert (stream.colorspace, stream.color_primaries, stream.color_trc, stream.color_range) == (1, 1, 1, 1)
        assert next(container.decode(stream)).to_ndarray()[0, 0] == pytest.approx(16 + 219 * 0.2126, abs=1)  # red
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    assert (read_video(path).int() - flat_frames()[:count]).abs().max() <= 3


def test_writing_is_repeatable_and_keeps_the_comment(tmp_path):
    frames = torch.from_numpy(noise(5, 3, 32, 48))
    for name, comment in (("a.mp4", "café\n{}"), ("b.mp4", "café\n{}"), ("c.mp4", "")):
        write_video(tmp_path / name, frames, 16, comment)
    assert (tmp_path / "a.mp4").read_bytes() == (tmp_path / "b.mp4").read_bytes()
    assert [video_comment(tmp_path / name) for name in ("a.mp4", "c.mp4", "none.mp4")] == ["café\n{}", None, None]


def test_a_refused_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(InputError, match="even sides"):
        write_video(tmp_path / "a.mp4", flat_frames(33), 16)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
