"""Where a step of ours spends its time, on two blocks."""

import argparse

import torch

from benchmarks.cases import CASES, Bench
from benchmarks.ours import our_step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=list(CASES))
    bench = Bench.here(compiled=False)
    step = our_step(CASES[parser.parse_args().case], bench, 2)
    with torch.profiler.profile() as profiler:
        step()
    print(profiler.key_averages().table(sort_by=f"self_{bench.device}_time_total", row_limit=12))


if __name__ == "__main__":
    main()
