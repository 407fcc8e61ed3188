#!/usr/bin/env python3
"""Measures `gputally report` on each imported format at two sizes, ten times apart.

Memory is what the larger run takes beyond the smaller, for each dispatch that it adds.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from formats import WRITERS, Run
from run import KERNELS_PER_STEP, ROOT, measure


def measure_format(gputally: Path, name: str, dispatches: int, runs: int) -> None:
    steps = max(1, round(dispatches / KERNELS_PER_STEP / 10))
    sizes = [Run(count, KERNELS_PER_STEP) for count in (steps, 10 * steps)]
    counts = [run.steps * KERNELS_PER_STEP for run in sizes]
    with tempfile.TemporaryDirectory() as folder:
        paths = [WRITERS[name](run, Path(folder, stem)) for run, stem in zip(sizes, "ab")]
        summary = json.loads(subprocess.check_output([gputally, "report", "--json", paths[0]]))
        if summary["counters"]["dispatches"] != counts[0]:
            sys.exit("the report's count of dispatches is wrong")
        rounds = [[measure(gputally, "report", path) for path in paths] for _ in range(runs)]
    small, large = (min(costs, key=lambda cost: cost.cpu_seconds) for costs in zip(*rounds))
    each = (large.megabytes - small.megabytes) * 1e6 / (counts[1] - counts[0])
    print(
        f"{name:13} {counts[1]:10,} {large.cpu_seconds:7.2f} s"
        f" {large.cpu_seconds / small.cpu_seconds:7.1f}x {large.megabytes:6.0f} MB {each:8.0f}"
        f" {large.megabytes * 1e6 / counts[1]:8.0f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help=f"of {', '.join(WRITERS)}; all by default")
    parser.add_argument("--gputally", type=Path, default=ROOT / "build/bin/gputally")
    parser.add_argument("--dispatches", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print(f"The least CPU time of {options.runs} runs. Targets: 12x a tenth, 72 bytes a dispatch.")
    print("format        dispatches       CPU  a tenth      peak  B added  B of peak")
    for name in options.formats or WRITERS:
        measure_format(options.gputally, name, options.dispatches, options.runs)


if __name__ == "__main__":
    main()
