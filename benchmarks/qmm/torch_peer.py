"""Times PyTorch's 4-bit matmul, and its dense one, the way `gputally bench qmm` times its rows.

That is: one CUDA graph empties the cache, records an event, makes about 1 ms of calls, each on its
own copy of the weights, and records another. Prints one JSON object a shape.
"""

import argparse
import json
import math
import statistics
import sys
from collections.abc import Callable
from typing import Any

SHAPES = [(m, n, 4096) for n in (4096, 14336) for m in (1, 16, 64, 512)]
GROUP = 32
SAMPLES = 15
BATCH_NS = 1e6
MAX_BATCH_CALLS = 64
CACHES_TO_FORGET = 6


def batch_ns(torch: Any, call: Callable[[int], object], calls: int, sweep: Any) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True, external=True) for _ in range(2))
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    sweep.sum()
    start.record()
    for index in range(calls):
        call(index)
    stop.record()
    graph.capture_end()
    times = []
    for _ in range(SAMPLES):
        graph.replay()
        torch.cuda.synchronize()
        times.append(start.elapsed_time(stop) * 1e6 / calls)
    return float(statistics.median(times))


def cold_ns(torch: Any, call: Callable[[int], object], sweep: Any) -> int:
    call(0)
    call_ns, calls = batch_ns(torch, call, 1, sweep), 1
    while calls < MAX_BATCH_CALLS and calls * call_ns < BATCH_NS:
        calls *= 2
    return round(batch_ns(torch, call, calls, sweep))


def time_shape(torch: Any, m: int, n: int, k: int) -> dict[str, int]:
    cache_bytes = torch.cuda.get_device_properties().L2_cache_size
    sweep = torch.ones(cache_bytes, device="cuda")

    def copies(weights: Any) -> list[Any]:
        enough = math.ceil(CACHES_TO_FORGET * cache_bytes / weights.nbytes)
        return [weights.clone() for _ in range(min(enough, MAX_BATCH_CALLS))]

    def random(*shape: int) -> Any:
        return torch.rand(shape, device="cuda", dtype=torch.bfloat16) * 2 - 1

    x, dense, factors = random(m, k), copies(random(n, k)), copies(random(k // GROUP, n, 2))
    codes = torch.randint(0, 256, (n, k // 2), device="cuda", dtype=torch.uint8)
    packed = copies(torch._convert_weight_to_int4pack(codes, 8))

    def int4(index: int) -> object:
        return torch._weight_int4pack_mm(
            x, packed[index % len(packed)], GROUP, factors[index % len(factors)]
        )

    return {
        "m": m,
        "n": n,
        "k": k,
        "int4pack_ns": cold_ns(torch, int4, sweep),
        "dense_ns": cold_ns(torch, lambda index: x @ dense[index % len(dense)].t(), sweep),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, action="append", metavar=("M", "N", "K"))
    shapes = parser.parse_args().shape or SHAPES
    try:
        import torch
    except ImportError:
        print("skipped: PyTorch is not installed", file=sys.stderr)
        return
    if not torch.cuda.is_available():
        print("skipped: needs an NVIDIA GPU", file=sys.stderr)
        return
    with torch.cuda.stream(torch.cuda.Stream()):
        for shape in shapes:
            print(json.dumps(time_shape(torch, *shape)), flush=True)


if __name__ == "__main__":
    main()
