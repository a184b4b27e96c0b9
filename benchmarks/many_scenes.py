"""How indexing a scenes file, and starting to train on it, grow with its length. Linux only.

python benchmarks/many_scenes.py FOLDER 20000 200000 2000000 [--distinct]

The scenes share one video and one reference, unless --distinct gives each a reference file of its own.
"""

import argparse
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

from components.geometry import ClipFormat, Geometry
from components.pictures import to_image
from datamodules.buckets import mixed
from datamodules.index import build_index
from datamodules.media import write_video
from datamodules.scene_files import SceneFiles
from datamodules.shapes import Shapes

ONE_STEP = ["data=scenes", "lirm=none", "max_steps=1", "run.accelerator=cpu", "run.validate_steps=null"]


def write_scenes(folder: Path, count: int, distinct: bool) -> Path:
    folder.mkdir(parents=True)
    video = torch.randint(256, (9, 3, 32, 32), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    write_video(folder / "clip.mp4", video, 4)
    to_image(video[0]).save(folder / "0.png")
    with (folder / "scenes.jsonl").open("w") as file:
        for number in range(count):
            reference = f"{number * distinct}.png"
            if number and distinct:
                (folder / reference).write_bytes((folder / "0.png").read_bytes())
            subject = {"references": [reference], "boxes": {0: [2, 2, 12, 12 + number % 9], 8: [15, 9, 30, 30]}}
            scene = {"id": f"clip_{number}", "prompt": f"Dog number {number} runs past a red ball in a park."}
            print(json.dumps({**scene, "video": "clip.mp4", "subjects": [subject]}), file=file)
    time.sleep(3)  # the times of files that were written just now are not trusted
    return folder / "scenes.jsonl"


def measured(work: Callable[[], object]) -> tuple[float, float]:
    """CPU seconds, and the MB that the peak grew by, in a process of its own."""
    answers = multiprocessing.SimpleQueue()

    def run() -> None:
        before = resource.getrusage(resource.RUSAGE_SELF)
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
        work()
        after = resource.getrusage(resource.RUSAGE_SELF)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        answers.put((seconds, (after.ru_maxrss * 1024 - resident) / 1e6))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode == 0
    return answers.get()


def as_a_rank(file: Path, index: Path) -> None:
    source = SceneFiles(ClipFormat(32, 32, 5, 4), Geometry(1, 2), str(file), index=str(index))
    draws = mixed([source], [1], 0, 8, Shapes([[32, 48], [48, 32]], [3]))
    for number in range(256):
        drawn, clip = draws[number]
        drawn.target(clip, number)


def session_seconds(session: int) -> float:
    """CPU time of a session's processes, and of their children that have ended."""
    ticks = 0
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = status.read_text().rpartition(") ")[2].split()
        except OSError:
            continue
        ticks += sum(map(int, fields[11:15])) * (int(fields[3]) == session)
    return ticks / os.sysconf("SC_CLK_TCK")


def first_step(file: Path, store: Path) -> tuple[float, float]:
    """CPU and wall seconds from typing `omnishuttle train` to the end of its first step, with that step's caching."""
    line = [sys.executable, "-m", "omnishuttle", "train", *ONE_STEP, f"data.path={file}", f"store={store}"]
    started = time.monotonic()
    with subprocess.Popen([*line, f"out={store.parent}/out"], stdout=subprocess.DEVNULL, start_new_session=True) as run:
        while not list(store.glob("pretrain-*/progress.json")):
            assert run.poll() is None
            time.sleep(0.1)
        seconds = session_seconds(run.pid), time.monotonic() - started
        run.terminate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("counts", type=int, nargs="+")
    parser.add_argument("--distinct", action="store_true")
    options = parser.parse_args()
    for count in options.counts:
        report(options.folder.absolute() / str(count), count, options.distinct)


def report(folder: Path, count: int, distinct: bool) -> None:
    file, store = write_scenes(folder / "data", count, distinct), folder / "store"
    figures = {"indexing (CPU s, MB)": measured(lambda: build_index(file, store / "index"))}
    figures["checking the index (CPU s, MB)"] = measured(lambda: build_index(file, store / "index"))
    (index,) = store.glob("index/*/*.safetensors")
    figures["a rank (CPU s, MB)"] = measured(lambda: as_a_rank(file, index))
    figures["first step (CPU s, wall s)"] = first_step(file, store)
    on_disk = sum(path.stat().st_size for path in store.glob("index/**/*.safetensors"))
    figures["scenes and index (MB)"] = file.stat().st_size / 1e6, on_disk / 1e6
    print(f"{count:,} scenes:", "; ".join(f"{name} {a:.1f}, {b:.1f}" for name, (a, b) in figures.items()), flush=True)


if __name__ == "__main__":
    main()
