"""`make bench`: time each case against the faster peer, and write outputs/bench.json."""

import argparse
import json
from functools import cache, partial
from pathlib import Path

import torch

from benchmarks.cases import CASES, Bench, Work
from benchmarks.flops import our_flops
from benchmarks.ours import our_step
from benchmarks.peers import PEERS, peer_step
from benchmarks.timing import Cost, cost_of
from components.files import write_text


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
        write_text(arguments.out, json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
