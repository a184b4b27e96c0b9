"""What a training step waits for, and how a step on a CPU grows with subjects and tracks."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from skimage import data
from torch.utils.flop_counter import FlopCounterMode
from torchvision.transforms.v2 import functional as images

from benchmarks.cases import CASES, CPU_SIZE, FULL_SIZE, Bench
from benchmarks.flops import our_tokens
from benchmarks.ours import our_step
from benchmarks.workload import CONDITIONER
from components.pictures import to_image
from datamodules.augmentation import ReferenceAugmentation
from datamodules.buckets import mixed
from datamodules.cache import Cache
from datamodules.examples import Examples
from datamodules.media import write_video
from datamodules.scene_files import SceneFiles
from datamodules.shapes import Shapes
from omnishuttle.stages.caching import fill_target

SAMPLES = 8
LOADS = ((1, 1), (2, 32), (10, 32), (2, 2000))  # subjects and tracks


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def write_scenes(folder: Path, subjects: int, tracks: int) -> Path:
    """A pan over a photo, at 1280x720."""
    photo = images.resize(torch.from_numpy(data.astronaut()).permute(2, 0, 1), [720, 1480])
    frames = torch.stack([photo[..., 4 * frame : 4 * frame + 1280] for frame in range(FULL_SIZE.frames)])
    write_video(folder / "clip.mp4", frames, FULL_SIZE.fps)
    to_image(photo[..., :720]).save(folder / "reference.png")
    points = np.random.default_rng(0).uniform(0, 720, (tracks, FULL_SIZE.frames, 2)).astype(np.float32)
    np.savez(folder / "tracks.npz", tracks=points)
    camera = {"tracks": "tracks.npz"}
    subject = {"references": ["reference.png"], "boxes": {0: [100, 100, 500, 600], 48: [600, 100, 1000, 600]}}
    scene = {"prompt": "A pan.", "video": "clip.mp4", "subjects": [subject] * subjects, "camera": camera}
    file = folder / "scenes.jsonl"
    file.write_text("".join(json.dumps({**scene, "id": f"clip_{n}"}) + "\n" for n in range(SAMPLES)))
    return file


def loading_seconds(file: Path, cached: bool) -> float:
    """For a sample at full size, with every reference augmented. No clip is drawn twice."""
    source = SceneFiles(FULL_SIZE, CONDITIONER.geometry, str(file))
    draws = mixed([source], [1], 0, SAMPLES, Shapes())
    if cached:
        source.cache = Cache(file.parent / "cache", "", "", file.parent / "receipt", CONDITIONER, torch.device("cpu"))
        for number in range(SAMPLES):
            fill_target(draws, 0, number)
    examples = Examples(draws, 0, augmentation=ReferenceAugmentation(probability=1))
    return seconds(lambda: [examples.collate([examples[number]]) for number in range(SAMPLES)]) / SAMPLES


@torch.no_grad()
def encoder_flops(frames: int) -> int:
    from diffusers import AutoencoderKLWan

    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        AutoencoderKLWan().encode(torch.empty(1, 3, frames, FULL_SIZE.height, FULL_SIZE.width))
    return counter.get_total_flops()


def main() -> None:
    boxes, reference = (encoder_flops(frames) / 1e12 for frames in (FULL_SIZE.frames, 1))
    print(f"the VAE at full size: {boxes:.0f} TFLOP for the boxes, and {reference:.1f} for a reference")
    bench, case = replace(Bench.here(compiled=False), device="cpu", format=CPU_SIZE), CASES["sample_packed"]
    for subjects, tracks in LOADS:
        step = seconds(our_step(case, bench, 2, subjects, tracks))
        print(
            f"{subjects} subjects, {tracks} tracks: {our_tokens(case, bench.format, subjects, tracks):,} tokens, "
            f"and {step:.1f} s for a guided step through two blocks"
        )
    torch.set_num_threads(1)  # as in a loader's worker
    for subjects, tracks in LOADS:
        with TemporaryDirectory() as folder:
            file = write_scenes(Path(folder), subjects, tracks)
            cached, decoded = (loading_seconds(file, cached) for cached in (True, False))
        print(f"{subjects} subjects, {tracks} tracks: a sample loads in {cached:.3f} s, or {decoded:.2f} s uncached")


if __name__ == "__main__":
    main()
