"""`make bench`: time each case against the faster peer, and write outputs/bench.json."""

import argparse
import json
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch

from benchmarks.cases import CASES, WAN_DEPTH, Bench, Work
from benchmarks.flops import our_flops
from benchmarks.ours import our_step
from benchmarks.peers import PEERS, peer_step
from components.files import atomic_path

Build = Callable[[Bench, int], Callable[[], object]]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def time_steps(build: Build, bench: Bench, depth: int) -> Cost:
    """A CPU's step takes so long that it is timed once, and warmed up only if it has to be compiled."""
    step, on_gpu, times = build(bench, depth), bench.device == "cuda", []
    warm_ups, repeats = (2, 5) if on_gpu else (bench.compiled, 1)
    for _ in range(warm_ups + repeats):
        start = time.perf_counter()
        step()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    peak = torch.cuda.max_memory_allocated() if on_gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(median(times[warm_ups:]), peak / 2**30)


def alone(build: Build, bench: Bench, depth: int) -> Cost:
    """In a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(time_steps, build, bench, depth).result()


def cost_of(build: Build, bench: Bench) -> Cost:
    """On a CPU the time is extrapolated from two blocks and four, and the memory is that of four."""
    if bench.device == "cuda":
        return alone(build, bench, WAN_DEPTH)
    two, four = alone(build, bench, 2), alone(build, bench, 4)
    return four._replace(seconds=two.seconds + (four.seconds - two.seconds) * (WAN_DEPTH - 2) / 2)


@cache
def peer_cost(peer: str, work: Work, bench: Bench) -> Cost:
    return cost_of(partial(peer_step, peer, work), bench)


def faster_peer(work: Work, bench: Bench) -> str:
    """On a CPU, where both would take another half hour, it is chosen on plain Wan's tokens."""
    trial = work if bench.device == "cuda" else Work(work.training)
    return min(PEERS, key=lambda peer: peer_cost(peer, trial, bench).seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--compile", action="store_true", help="compile our blocks, as run.compile=true does")
    parser.add_argument("--out", type=Path, default=Path("outputs/bench.json"))
    arguments = parser.parse_args()
    bench, results = Bench.here(arguments.compile), []
    device = torch.cuda.get_device_name() if bench.device == "cuda" else f"cpu, {torch.get_num_threads()} threads"
    for name in arguments.cases:
        case = CASES[name]
        peer = faster_peer(case.work, bench)
        theirs, ours = peer_cost(peer, case.work, bench), cost_of(partial(our_step, case), bench)
        ratio = theirs.seconds / ours.seconds
        times = {"name": name, "ours_s": ours.seconds, "peer_s": theirs.seconds, "peer": peer, "ratio": ratio}
        memory = {"ours_gb": ours.gigabytes, "peer_gb": theirs.gigabytes}
        setting = {"device": device, "dtype": str(bench.dtype), "compiled": bench.compiled}
        rate = our_flops(case, bench.format) / ours.seconds / 1e12
        results.append({**times, **memory, **setting, "ours_tflops": rate})
        print(
            f"{name}: {ratio:.2f}x (goal {case.goal}x); ours {ours.seconds:.2f} s and {ours.gigabytes:.1f} GB, "
            f"{peer} {theirs.seconds:.2f} s and {theirs.gigabytes:.1f} GB",
            flush=True,
        )
        with atomic_path(arguments.out) as draft:
            draft.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
