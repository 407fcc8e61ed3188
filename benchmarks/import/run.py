#!/usr/bin/env python3
"""Times `gputally report` on a large PyTorch profiler trace beside Python's json.load alone.

The trace is written here, laid out as the profiler lays out eager decode: operators first, then
each kernel with its launch and their flow events. json.load needs about 3 GB for 500 MB of it.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
KERNELS_PER_STEP = 679
BYTES_PER_KERNEL = 2000
STACK_BYTES_PER_KERNEL = 1100
KERNEL_NS = 20_000
HOST, GPU = '"pid": 4242, "tid": 4242', '"pid": 0, "tid": 7'
OPERATORS = ("aten::linear", "aten::matmul", "aten::view", "aten::mm")
LOAD = "import json, sys; json.load(open(sys.argv[1]))"
# A child's peak memory starts at its parent's, so the parent must be smaller than any command.
MEASURE = """
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(status, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def micros(time_ns: int) -> str:
    return f"{time_ns // 1000}.{time_ns % 1000:03d}"


def span(category: str, name: str, lane: str, start_ns: int, duration_ns: int, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {lane},\n'
        f'    "ts": {micros(start_ns)}, "dur": {micros(duration_ns)},\n'
        f'    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def flow(phase: str, number: int, lane: str, start_ns: int) -> str:
    return (
        f'  {{\n    "ph": "{phase}", "id": {number}, {lane}, "ts": {micros(start_ns)},\n'
        '    "cat": "ac2g", "name": "ac2g"\n  },\n'
    )


def start_of(kernel: int) -> int:
    return 1_712_195_495_000_000_123 + kernel * KERNEL_NS


def operator_events(kernel_count: int) -> Iterator[str]:
    for kernel in range(kernel_count):
        start_ns = start_of(kernel)
        args = f'"External id": {kernel},"Record function id": 0, "Ev Idx": {kernel}'
        if kernel % KERNELS_PER_STEP == 0:
            name = f"ProfilerStep#{kernel // KERNELS_PER_STEP}"
            yield span("user_annotation", name, HOST, start_ns, KERNELS_PER_STEP * KERNEL_NS, args)
        for depth, name in enumerate(OPERATORS, 1):
            yield span("cpu_op", name, HOST, start_ns + depth * 501, 15_000 - depth * 1003, args)


def gpu_events(kernel_count: int) -> Iterator[str]:
    for kernel in range(kernel_count):
        start_ns = start_of(kernel) + 3000
        ids = f'"External id": {kernel}, "correlation": {2 * kernel}'
        functor = f"at::native::Functor{kernel % KERNELS_PER_STEP % 23}<c10::BFloat16>"
        name = f"void at::native::elementwise_kernel<4, {functor} >(int, {functor})"
        args = (
            f'{ids}, "queued": 0, "device": 0, "context": 1, "stream": 7,\n'
            '      "registers per thread": 30, "shared memory": 0, "blocks per SM": 5.3,\n'
            '      "warps per SM": 21.200001, "grid": [4, 106, 1], "block": [128, 1, 1]'
        )
        yield span("kernel", name, GPU, start_ns + 7000, 2000 + kernel % 977, args)
        yield flow("f", 2 * kernel, GPU, start_ns + 7000)
        yield span("cuda_runtime", "cudaLaunchKernel", HOST, start_ns, 5021, f'{ids}, "cbid": 211')
        yield flow("s", 2 * kernel, HOST, start_ns)
        if (kernel + 1) % KERNELS_PER_STEP == 0:
            ids = f'"correlation": {2 * kernel + 1}'
            yield span("cuda_runtime", "cudaStreamSynchronize", HOST, start_ns + 6000, 5000, ids)


def python_events(kernel_count: int) -> Iterator[str]:
    for kernel in range(kernel_count):
        place = kernel % KERNELS_PER_STEP
        calls = (
            (f"nn.Module: Linear_{place}", f"model.py:{place % 23}"),
            ("torch/nn/modules/module.py(1792): _call_impl", "torch/nn/modules/module.py:1790"),
            ("torch/nn/modules/linear.py(130): forward", "torch/nn/modules/module.py:1799"),
            (
                f"<built-in method mm of Tensor object at {kernel:#x}>",
                "torch/nn/modules/linear.py:134",
            ),
        )
        start_ns = start_of(kernel)
        if place == 0:
            duration_ns = KERNELS_PER_STEP * KERNEL_NS
            yield span("python_function", "model.py(1): forward", HOST, start_ns, duration_ns, "")
        for depth, (name, caller) in enumerate(calls, 1):
            args = f'"CallFrom": "{caller}", "Python id": {4 * kernel + depth}, "Ev Idx": {kernel}'
            yield span("python_function", name, HOST, start_ns + depth, 16_000 - 2 * depth, args)


def write_trace(path: Path, megabytes: float, with_stacks: bool) -> int:
    """Returns the number of kernels."""
    kernel_bytes = BYTES_PER_KERNEL + with_stacks * STACK_BYTES_PER_KERNEL
    steps = max(1, round(megabytes * 1e6 / kernel_bytes / KERNELS_PER_STEP))
    with path.open("w") as out:
        out.write('{\n  "schemaVersion": 1,\n  "traceEvents": [\n')
        out.writelines(operator_events(steps * KERNELS_PER_STEP))
        if with_stacks:
            out.writelines(python_events(steps * KERNELS_PER_STEP))
        out.writelines(gpu_events(steps * KERNELS_PER_STEP))
        out.write('  {"name": "Record Window End", "ph": "i", "s": "g", "ts": 0}\n  ]\n}\n')
    return steps * KERNELS_PER_STEP


def measure(*command: str | Path) -> Cost:
    output = subprocess.check_output([sys.executable, "-IS", "-c", MEASURE, *command])
    status, seconds, cpu_seconds, peak = map(float, output.split())
    if status:
        sys.exit(f"{command[0]} failed")
    return Cost(seconds, cpu_seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def compare(gputally: Path, large: Path, small: Path | None, runs: int) -> None:
    commands: dict[str, tuple[str | Path, ...]] = {
        "json.load": (sys.executable, "-c", LOAD, large),
        "gputally report": (gputally, "report", large),
    }
    if small:
        commands["the same on a tenth"] = (gputally, "report", small)
    rounds = [[measure(*command) for command in commands.values()] for _ in range(runs)]
    costs = [Cost(*map(statistics.median, zip(*column))) for column in zip(*rounds)]
    print(f"{large.stat().st_size / 1e6:.0f} MB, median of {runs} interleaved runs")
    for name, cost in zip(commands, costs):
        times = f"{cost.seconds:7.2f} s {cost.cpu_seconds:7.2f} s of CPU"
        print(f"  {name:20} {times} {cost.megabytes:7.0f} MB")
    print(f"time    {costs[1].seconds / costs[0].seconds:.3f} of json.load's (target 0.5)")
    print(f"memory  {costs[1].megabytes / costs[0].megabytes:.3f} of json.load's (target 0.1)")
    if small:
        growth = large.stat().st_size / small.stat().st_size
        print(f"scaling {costs[1].seconds / costs[2].seconds:.1f}x the time", end=" ")
        print(f"for {growth:.1f}x the input (target 12x for 10x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gputally", type=Path, default=ROOT / "build/bin/gputally")
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--stacks", action="store_true", help="as with with_stack=True")
    parser.add_argument("--trace", type=Path, help="measure this plain JSON trace instead")
    options = parser.parse_args()
    if options.trace:
        compare(options.gputally, options.trace, None, options.runs)
        return
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.json"), Path(folder, "small.json")
        kernel_count = write_trace(large, options.megabytes, options.stacks)
        write_trace(small, options.megabytes / 10, options.stacks)
        summary = json.loads(subprocess.check_output([options.gputally, "report", "--json", large]))
        if summary["counters"]["dispatches"] != kernel_count:
            sys.exit("the report's count of dispatches is wrong")
        compare(options.gputally, large, small, options.runs)


if __name__ == "__main__":
    main()
