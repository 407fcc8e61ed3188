"""Lets a benchmark give a long-lived workload short turns, so that variants interleave closely."""

import resource
import time
from collections.abc import Callable


def serve(prefix: str, burst: Callable[[], int]) -> None:
    """For each byte on PREFIX.go, runs `burst` and writes its ns per item and the peak memory."""
    with open(f"{prefix}.go", "rb", buffering=0) as go, open(f"{prefix}.done", "w") as done:
        while go.read(1):
            start_ns = time.perf_counter_ns()
            count = burst()
            each_ns = (time.perf_counter_ns() - start_ns) / count
            peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(each_ns, peak_kib, file=done, flush=True)
