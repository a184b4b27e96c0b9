"""The time and peak memory of a step."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import NamedTuple

import torch

from benchmarks.cases import WAN_DEPTH, Bench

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
