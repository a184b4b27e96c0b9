"""Pixels and annotations stay together through scaling, cropping and resampling."""

import numpy as np
import pytest
import torch
from PIL import Image

from components.clip import CAMERA
from components.errors import InputError
from components.geometry import ClipFormat, Geometry
from datamodules.media.video import Video
from datamodules.scenes import Camera, Scene, Subject, check_files, prepare
from tests.footage import boxed_frames, noise, numbered_frames, save_video

NAN = float("nan")


def prepared(height=32, width=32, frames=5, fps=16, start=0.0, **fields):
    return prepare(Scene(prompt="p", **fields), ClipFormat(height, width, frames, fps), Geometry(), start=start)


def shown(clip):
    return (clip.video[:, 0, 0, 0] // 4).tolist()


def bounds(mask):
    rows, columns = mask.nonzero(as_tuple=True)
    return [columns.min().item(), rows.min().item(), columns.max().item() + 1, rows.max().item() + 1]


def assert_equal(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy(), np.array(expected, np.float32))


@pytest.mark.parametrize("fps", [16, 24, 30])
def test_speed_does_not_depend_on_the_source_rate(tmp_path, fps):
    boxes = [(x, 8, x + 6, 14) for x in (round(48 * index / fps) for index in range(fps + 1))]
    subject = Subject(boxes={0: boxes[0], fps: boxes[-1]}, tracks=[{0: (3, 11), fps: (51, 11)}])
    clip = prepared(
        32, 64, 17, video=save_video(tmp_path / "a.mp4", boxed_frames(boxes, 64, 32), fps), subjects=[subject]
    )
    left = [bounds(frame[0] > 127)[0] for frame in clip.video]
    assert left == pytest.approx(range(0, 49, 3), abs=1)
    assert clip.subjects[0].boxes[:, 0].tolist() == pytest.approx(left, abs=0.5)
    assert (clip.tracks[0, :, 0] - 3).tolist() == pytest.approx(left, abs=0.5)


def test_variable_frame_rate_goes_by_timestamps(tmp_path):
    video = save_video(tmp_path / "a.mkv", numbered_frames(8), milliseconds=[500, 520, 540, 600, 710, 720, 790, 900])
    clip = prepared(fps=10, video=video, camera=Camera(tracks=[{0: (0, 1), 7: (20, 1)}]))
    assert shown(clip) == [0, 3, 4, 6, 7]
    assert clip.tracks[0, :, 0].tolist() == pytest.approx([0, 5, 10.5, 14.5, 20])


def test_a_short_clip_is_trimmed_with_its_annotations(tmp_path):
    np.save(tmp_path / "masks.npy", np.ones((31, 4, 4), bool))
    subject = Subject(boxes={0: (0, 0, 2, 2), 30: (30, 0, 32, 2)}, tracks=[{0: (1, 1)}], masks=tmp_path / "masks.npy")
    clip = prepared(frames=49, start=0.9, video=save_video(tmp_path / "a.mp4", numbered_frames(31)), subjects=[subject])
    assert (clip.format.frames, clip.tracks.shape[1], len(clip.subjects[0].masks)) == (29, 29, 29)
    assert shown(clip) == list(range(29))
    assert clip.subjects[0].boxes[:, 0].tolist() == list(range(29))


@pytest.mark.parametrize(("frames", "message"), [(50, "49 or 53"), (40_001, "limits are 10,000 frames")])
def test_an_impossible_length_is_refused(frames, message):
    with pytest.raises(InputError, match=message):
        prepared(frames=frames)


@pytest.mark.parametrize(("start", "first"), [(0, 0), (0.5, 11), (0.999, 21)])
def test_start_places_the_window(tmp_path, start, first):
    video = save_video(tmp_path / "a.mp4", numbered_frames(30))
    clip = prepared(fps=8, start=start, video=video, camera=Camera(tracks=[{0: (0, 0), 29: (29, 0)}]))
    assert shown(clip) == clip.tracks[0, :, 0].tolist() == list(range(first, first + 9, 2))


def test_a_still_is_one_frame_and_is_cropped_like_a_first_frame(tmp_path):
    pixels = noise(32, 64, 3)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    subjects = [Subject(boxes={0: (20, 4, 60, 8)})]
    still = prepared(video=tmp_path / "a.png", subjects=subjects)
    request = prepared(first_frame=tmp_path / "a.png", subjects=subjects)
    assert (still.format.frames, request.format.frames, request.video) == (1, 5, None)
    assert np.array_equal(still.video[0].permute(1, 2, 0), pixels[:, 16:48])
    assert torch.equal(request.first_frame, still.video[0])
    assert still.subjects[0].boxes[0].tolist() == request.subjects[0].boxes[4].tolist() == [4, 4, 32, 8]


def test_a_rotated_video_gives_the_upright_ones_tensors(tmp_path):
    frames, subjects = noise(5, 80, 48, 3), [Subject(boxes={0: (6, 22, 30, 52)})]
    flagged = save_video(tmp_path / "b.mp4", np.rot90(frames, 1, (1, 2)), setup=lambda s: s.set_display_rotation(-90))
    upright = save_video(tmp_path / "a.mp4", frames)
    a, b = (prepared(video=video, subjects=subjects) for video in (upright, flagged))
    assert torch.equal(a.video, b.video)
    assert a.subjects[0].boxes[0].tolist() == b.subjects[0].boxes[0].tolist() == [4, 4, 20, 24]


def test_references_keep_their_size_their_sets_and_their_alpha(tmp_path):
    Image.new("RGBA", (5, 3), (1, 2, 3, 0)).save(tmp_path / "a.png")
    Image.new("RGB", (2, 7), (4, 5, 6)).save(tmp_path / "b.png")
    subject = Subject(references=[tmp_path / "a.png"], alternate_references=[[tmp_path / "b.png"] * 2])
    result = prepared(subjects=[subject]).subjects[0]
    assert (result.domain, result.boxes, result.masks) == ("other", None, None)
    assert [[image.shape for image in images] for images in result.reference_sets] == [[(4, 3, 5)], [(4, 7, 2)] * 2]
    assert [images[0][:, 0, 0].tolist() for images in result.reference_sets] == [[255, 255, 255, 0], [4, 5, 6, 255]]


def test_keys_are_interpolated_held_and_hidden():
    track = {1: (2, 0), 3: (6, 0), 5: None, 7: (20, 0)}
    clip = prepared(frames=9, camera=Camera(tracks=[track, {0: (24, 0), 8: (40, 0)}]))
    assert_equal(clip.tracks[..., 0], [[2, 2, 4, 6, 6, NAN, NAN, 20, 20], [24, 26, 28, 30, *[NAN] * 5]])


def test_boxes_are_cropped_with_the_frame_and_vanish_outside_it():
    clip = prepared(size=(128, 64), subjects=[Subject(boxes={0: (0, 8, 16, 16), 4: (48, 8, 64, 16)})])
    assert_equal(clip.subjects[0].boxes, [[NAN] * 4, [NAN] * 4, [0, 4, 4, 8], [2, 4, 10, 8], [8, 4, 16, 8]])


def test_track_numbers_decide_the_order():
    def tracks(*xs):
        return [{0: (x, 0)} for x in xs]

    plain = prepared(subjects=[Subject(), Subject(tracks=tracks(1, 2))], camera=Camera(tracks=tracks(3)))
    assert (plain.tracks[:, 0, 0].tolist(), plain.track_owners.tolist()) == ([1, 2, 3], [1, 1, CAMERA])
    subject, camera = Subject(tracks=tracks(1, 2), track_numbers=[2, 0]), Camera(tracks=tracks(3), track_numbers=[1])
    clip = prepared(subjects=[subject], camera=camera)
    assert (clip.tracks[:, 0, 0].tolist(), clip.track_owners.tolist()) == ([2, 3, 1], [0, CAMERA, 0])


def test_array_files_and_mask_folders(tmp_path):
    np.save(tmp_path / "boxes.npy", [[1, 2, 3, 4], [NAN, 0, 1, 1], [5, 6, 7, 8]])
    np.savez_compressed(tmp_path / "tracks.npz", [[[1, 2], [3, 4]]])
    for name, level in (("10.png", 0), ("9.png", 1)):
        Image.new("L", (8, 8), level).save(tmp_path / name)
    clip = prepared(subjects=[Subject(boxes=tmp_path / "boxes.npy", tracks=tmp_path / "tracks.npz", masks=tmp_path)])
    assert_equal(clip.subjects[0].boxes[:, 3], [4, NAN, 8, 8, 8])
    assert_equal(clip.tracks[..., 0], [[1, 3, 3, 3, 3]])
    assert clip.subjects[0].masks.sum((1, 2)).tolist() == [1024, 0, 0, 0, 0]


def random_scene(folder, random, width, height):
    """A white box that jumps at random, so annotations from any other frame than the one shown would miss it.

    The video has any rate or none, may be stored sideways, and may hold more than the scene's span and crop.
    """
    count, side = int(random.integers(6, 24)), min(width, height)
    corner = random.integers(0, np.array([width, height]) - side // 3, (count, 2))
    boxes = np.concatenate([corner, corner + random.integers(side // 5, side // 3, (count, 2))], axis=1)
    frames, fields = boxed_frames(boxes, width, height), {}
    np.save(folder / "masks.npy", frames[..., 0])
    if random.random() < 0.5:
        before, after, top, bottom, left, right = (2 * random.integers(0, 5, 6)).tolist()
        frames = np.pad(frames, ((before, after), (top, bottom), (left, right), (0, 0)), constant_values=255)
        fields = {"span": (before, before + count), "crop": (left, top, left + width, top + height)}
    quarters, uneven = int(random.integers(4)), np.cumsum(random.integers(20, 120, len(frames))).tolist()
    video = save_video(
        folder / "a.mp4",
        np.rot90(frames, -quarters, axes=(1, 2)),
        int(random.choice([10, 24, 30])),
        milliseconds=uneven if random.random() < 0.5 else None,
        setup=lambda stream: stream.set_display_rotation(90 * quarters),
    )
    units = random.integers(1, 4, 2)
    boxes = boxes * np.tile(units, 2)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    np.save(folder / "boxes.npy", boxes)
    np.save(folder / "tracks.npy", centres[None])
    keyed = {"boxes": dict(enumerate(boxes)), "tracks": [dict(enumerate(centres))]}
    dense = {"boxes": folder / "boxes.npy", "tracks": folder / "tracks.npy"}
    subject = Subject(**keyed if random.random() < 0.5 else dense, masks=folder / "masks.npy")
    return {"video": video, "size": units * (width, height), "subjects": [subject], **fields}


@pytest.mark.parametrize("seed", range(40))
def test_annotations_stay_on_their_subject(tmp_path, seed):
    random = np.random.default_rng(seed)
    source = (640, 360) if seed == 0 else (2 * random.integers(24, 64, 2)).tolist()
    height, width = (16 * random.integers(3, 7, 2)).tolist()
    fps, start = float(random.choice([8, 12.5, 24])), random.random()
    clip = prepared(height, width, 9, fps, start, **random_scene(tmp_path, random, *source))
    subject, judged = clip.subjects[0], 0
    for frame, box, mask, point in zip(clip.video, subject.boxes, subject.masks, clip.tracks[0], strict=True):
        white = frame[0] > 127
        if not white.any() or not mask.any():  # cropped out, or all but a sliver
            assert point.isnan().all() and (box.isnan().all() or min(box[2:] - box[:2]) < 1)
            continue
        x0, y0, x1, y1 = seen = bounds(white)
        assert box.tolist() == pytest.approx(seen, abs=0.7)
        assert box.tolist() == pytest.approx(bounds(mask), abs=0.7)
        if min(x0, y0, width - x1, height - y1) > 0:
            assert point.tolist() == pytest.approx([(x0 + x1) / 2, (y0 + y1) / 2], abs=0.7)
        else:
            assert point.isnan().all() or white[int(point[1]), int(point[0])]
        judged += 1
    assert judged


@pytest.mark.parametrize(
    ("part", "message"), [({"span": (2, 6)}, "has 5 frames, but span ends at 6"), ({"crop": (0, 0, 33, 9)}, "is 32x32")]
)
def test_a_part_that_the_video_lacks_is_refused(tmp_path, part, message):
    with pytest.raises(InputError, match=message):
        check_files(Scene(prompt="p", video=save_video(tmp_path / "a.mp4", numbered_frames(5)), **part))


def test_only_the_window_of_a_long_video_is_decoded(tmp_path, monkeypatch):
    video, decoded, numbered = (
        save_video(tmp_path / "a.mp4", numbered_frames(50, 16).repeat(20, 0)),
        [],
        Video._numbered,
    )
    monkeypatch.setattr(Video, "_numbered", lambda *given: (decoded.append(f) or f for f in numbered(*given)))
    assert shown(prepared(video=video, start=0.5)) == [24, 24, 25, 25, 25]
    assert 5 <= len(decoded) <= 5 + 8  # from the key frame before it


@pytest.mark.parametrize(
    ("field", "name", "cause"),
    [
        ("video", "missing.mp4", "no such file"),
        ("video", "junk.mp4", "cannot be read as a video"),
        ("first_frame", "good.mp4", "is not an image"),
        ("references", "half.png", "cannot be read as an image"),
        ("references", "folder", "is not a file"),
        ("boxes", "inverted.npy", "frame 1: box .* is inverted"),
        ("boxes", "short.npy", "has 2 frames, but the video has 5"),
        ("boxes", "objects.npy", "cannot be read as a NumPy array"),
        ("boxes", "junk.mp4", "is not a .npy"),
        ("tracks", "short.npy", r"has shape \[2, 4\]; expected \[tracks, frames, 2\]"),
        ("masks", "folder", "holds no PNG"),
    ],
)
def test_a_bad_file_gives_one_line_with_its_field(tmp_path, field, name, cause):
    (tmp_path / "junk.mp4").write_bytes(b"not a video")
    (tmp_path / "folder").mkdir()
    Image.fromarray(noise(32, 32, 3)).save(tmp_path / "half.png")
    (tmp_path / "half.png").write_bytes((tmp_path / "half.png").read_bytes()[:900])
    np.save(tmp_path / "inverted.npy", [[0, 0, 1, 1], [2, 0, 1, 1]])
    np.save(tmp_path / "short.npy", [[0, 0, 1, 1]] * 2)
    np.save(tmp_path / "objects.npy", np.array([{}]))
    fields = {field: tmp_path / name} if field in Scene.model_fields else {"subjects": [{field: tmp_path / name}]}
    scene = Scene(
        **{"id": "park", "prompt": "p", "video": save_video(tmp_path / "good.mp4", numbered_frames(5))} | fields
    )
    for step in (check_files, lambda scene: prepare(scene, ClipFormat(32, 32, 5, 16), Geometry())):
        with pytest.raises(InputError, match=rf"^scene 'park': \S*{field}.*{cause}[^\n]*$"):
            step(scene)
