"""The tuned 4-bit kernel beside Humming, gemlite, PyTorch's int4 and dense cuBLAS, in bf16.

Needs PyTorch, and `pip install humming-kernels gemlite`. A sample is one CUDA graph that empties
the cache and then times about 1 ms of calls, each on its own copy of the weights and on the output
of the call before. Prints a Markdown table, in microseconds. The status is 1 where a result is
wrong or a target is missed.
"""

import argparse
import functools
import importlib.util
import itertools
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
from contenders import CONTENDERS, OURS, PEERS, Product, Weights

K = 4096
SAMPLES, SAMPLE_US, MAX_CALLS = 15, 1000, 64
TOLERANCE = 0.05  # a wrong layout gives about 1.4, and gemlite's bf16 atomics up to 0.03
COMPILED_PEERS = ("humming", "gemlite")

# For an H100 and groups of 32: the most time over the floor at (N, M), or the least speed-up at M.
FLOOR_TARGETS = {(4096, 1): 1.3, (4096, 16): 1.6, (4096, 64): 1.9}
FLOOR_TARGETS |= {(14336, 1): 1.1, (14336, 16): 1.15, (14336, 64): 1.3}
SPEEDUP_TARGETS = {128: 1.1, 256: 1.1}


@functools.cache
def ceilings() -> tuple[float, float]:
    """Bytes and operations a microsecond, from a large copy and a large product."""

    def best_us(call: Callable[[], object]) -> float:
        events = [torch.cuda.Event(enable_timing=True) for _ in range(5)]
        for event in events:
            call()
            event.record()
        torch.cuda.synchronize()
        return min(float(a.elapsed_time(b)) for a, b in zip(events, events[1:])) * 1000

    square = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    source = square.repeat(16, 1)
    return 2 * source.nbytes / best_us(source.clone), 2 * 8192**3 / best_us(lambda: square @ square)


def floor_us(m: int, n: int, group: int) -> float:
    least_bytes = n * K * (0.5 + 4 / group) + 2 * m * (n + K)
    return max(least_bytes / ceilings()[0], 2 * m * n * K / ceilings()[1])


def sampler(product: Product, x: Tensor, calls: int, sweep: Tensor) -> Callable[[], float]:
    start, stop = (torch.cuda.Event(enable_timing=True, external=True) for _ in range(2))
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    sweep.sum()
    start.record()
    y = x
    for call in range(calls):
        y = product(y.view(-1)[: x.numel()].view_as(x), call)
    stop.record()
    graph.capture_end()

    def sample_us() -> float:
        graph.replay()
        torch.cuda.synchronize()
        return float(start.elapsed_time(stop)) * 1000 / calls

    return sample_us


def time_us(products: dict[str, Product], x: Tensor, sweep: Tensor) -> dict[str, float]:
    """They take turns, so that all see the same clocks and heat."""
    samplers = {}
    for name, product in products.items():
        trial = sampler(product, x, 2, sweep)
        calls = min(math.ceil(SAMPLE_US / min(trial(), trial())), MAX_CALLS)
        samplers[name] = sampler(product, x, calls, sweep)
    rounds = [[sample() for sample in samplers.values()] for _ in range(SAMPLES)]
    return {name: statistics.median(times) for name, times in zip(samplers, zip(*rounds))}


def is_right(name: str, product: Product, x: Tensor, weights: Weights) -> bool:
    expected = x.float() @ weights.dense.t()
    error = float((product(x, 1).float() - expected).norm() / expected.norm())
    if not error < TOLERANCE:
        print(f"{name} is wrong by {error:.2g} at {len(x)} x {weights.n}", file=sys.stderr)
    return error < TOLERANCE


def print_row(m: int, weights: Weights, names: list[str], times: dict[str, float]) -> bool:
    """Returns whether the target is met."""
    our_us = times.get("gputally", math.nan)
    over_floor = our_us / floor_us(m, weights.n, weights.group)
    speedup = min((times[name] for name in PEERS if name in times), default=math.nan) / our_us
    if weights.group == 32 and (most := FLOOR_TARGETS.get((weights.n, m))):
        target, is_met = f"≤ {most}x the floor", over_floor <= most
    else:
        least = SPEEDUP_TARGETS.get(m, 1.0) if weights.group == 32 else 1.0
        target, is_met = f"≥ {least}x the best peer", speedup >= least
    cells = [f"{times[name]:.2f}" if name in times else "wrong" for name in names]
    cells += [f"{over_floor:.2f}", f"{speedup:.2f}", target + ("" if is_met else ", missed")]
    print(f"| {weights.group} | {weights.n} | {m} | {' | '.join(cells)} |", flush=True)
    return is_met and len(times) == len(names)


def compile_peers(options: argparse.Namespace) -> None:
    """Fills the peers' caches on disk from every core, which on one takes about ten minutes."""

    def run(case: tuple[int, str, int, int]) -> None:
        words = [f"--{key}={value}" for key, value in zip(("m", "peers", "group", "n"), case)]
        command = [sys.executable, __file__, "--cached", *words]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)

    peers = [name for name in options.peers if name in COMPILED_PEERS]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pool.map(run, itertools.product(options.m, peers, options.group, options.n))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--group", nargs="+", type=int, choices=[32, 64, 128], default=[32, 128])
    parser.add_argument("--n", nargs="+", type=int, default=[4096, 14336])
    parser.add_argument("--m", nargs="+", type=int, default=[1, 4, 16, 64, 128, 256, 512, 2048])
    parser.add_argument("--cached", action="store_true", help="the peers have been compiled")
    options = parser.parse_args()
    if min(options.n) < K or min(options.m) < 1:
        parser.error(f"M is at least 1, and N at least {K}, since each y holds the next x")
    for name in set(options.peers) & set(COMPILED_PEERS):
        if not importlib.util.find_spec(name):
            parser.error(f"{name} is not installed; install it, or leave it out of --peers")
    return options


def main() -> int:
    options = parse_options()
    if not torch.cuda.is_available():
        print("skipped: needs an NVIDIA GPU", file=sys.stderr)
        return 0
    if not options.cached:
        compile_peers(options)
    names, all_met = [*OURS, *options.peers], True
    rates = f"{ceilings()[0] / 1e6:.2f} TB/s and {ceilings()[1] / 1e6:.0f} TFLOP/s"
    print(f"{torch.cuda.get_device_name()}, with a floor from {rates}\n")
    print(f"| Group | N | M | {' | '.join(names)} | Over the floor | Speed-up | Target |")
    print("|--:" * (len(names) + 5) + "|---|")
    with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
        sweep = torch.ones(torch.cuda.get_device_properties().L2_cache_size, device="cuda")
        for group, n in itertools.product(options.group, options.n):
            weights = Weights(n, K, group)
            products = {name: CONTENDERS[name](weights) for name in names}
            for m in options.m:
                x = torch.randn(m, K, device="cuda", dtype=torch.bfloat16)
                right = {name: f for name, f in products.items() if is_right(name, f, x, weights)}
                all_met &= print_row(m, weights, names, time_us(right, x, sweep))
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
