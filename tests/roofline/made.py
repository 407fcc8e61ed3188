"""Traces with evidence, on a device of 1 TB/s, 10 TFLOP/s in f32 and 100 in 16-bit matrices."""

import time
from collections import namedtuple

from export.scripted import CALL, MAIN_TID, SPAN, START_NS, WORK, Script

CEILINGS, MATMUL, PM_SAMPLE = 16, 17, 18
INTERVAL_NS = 2000
RATES = (10**12, 10**13, 10**14)
F32, BF16, F8 = 2, 5, 6

# `matmul` is (M, N, K, type). `counted` is the bytes that counters see, and `tensor` the activity.
# `early_us` starts it that long before the kernel before it ends, on another stream.
Kernel = namedtuple(
    "Kernel",
    "name us bound matmul counted tensor grid span_grid early_us",
    defaults=(0, None, None, 0, 4096, 0, 0),
)


def put_samples(script, runs, skew_ns, quiet_ns):
    """One window for each stretch of (start, end, kernel) that counters see."""
    samples = {}
    for start, end, kernel in runs:
        indexes = range(start // INTERVAL_NS - 2, end // INTERVAL_NS + 3)
        start, end = start + quiet_ns, end - quiet_ns
        for index in indexes:
            busy = max(min(end, (index + 1) * INTERVAL_NS) - max(start, index * INTERVAL_NS), 0)
            sample = samples.setdefault(index, [0, 0, 0])
            sample[0] += kernel.counted * busy // (end - start)
            sample[1] += int(10_000 * kernel.tensor * busy / INTERVAL_NS)
            sample[2] += 500 * busy // INTERVAL_NS
    for index, values in sorted(samples.items()):
        time_ns = START_NS + index * INTERVAL_NS + skew_ns
        script.put(0, PM_SAMPLE, time_ns, INTERVAL_NS, script.device, *values)


def made(
    *kernels,
    name="made",
    steps=6,
    rates=RATES,
    sampled=(2, 3),
    timed=True,
    untimed=(),
    prefill=(),
    skew_ns=0,
    quiet_ns=0,
    **device,
):
    """Each step runs the kernels back to back, or every other one `prefill`, where that is given.

    Counters cover the `sampled` steps, on a clock that is `skew_ns` ahead. They see nothing for
    `quiet_ns` at each end of a kernel. The `untimed` steps are outside any capture.
    """
    script, at, runs = Script(timed=timed, **device), 0, []
    if rates:
        script.put(0, CEILINGS, script.device, int(time.time()), *rates)
    for step in range(steps):
        is_prefill = prefill and step % 2 == 0
        is_timed = timed and step not in untimed
        script.mark(at, name="prefill" if is_prefill else "decode")
        begun, number, spans = at, next(script.ids), []
        call = (script.string("launch"), 0, 3 * is_timed, script.queue("stream"), 100, number)
        script.put(MAIN_TID, CALL, START_NS + at + 1, *call)
        at += 1000
        for position, kernel in enumerate(prefill if is_prefill else kernels, 1):
            matmul = 0
            if kernel.matmul:
                fields = (1, *kernel.matmul, kernel.matmul[3], kernel.matmul[3])
                matmul = script.define(MATMUL, fields, lambda fields=fields: fields)
            shape = (kernel.grid, 1, 1, 256, 1, 1, 0)
            subject = script.kernel(kernel.name)
            script.put(MAIN_TID, WORK, subject, 0, 0, 0, *shape, 0, 0, kernel.bound, matmul)
            at -= kernel.early_us * 1000
            if kernel.counted is not None and step in sampled:
                runs.append((at, at + int(kernel.us * 1000), kernel))
            rest = (0, 0, 0, script.queue("other") if kernel.early_us else 0, 0, kernel.span_grid)
            spans.append((number, position, START_NS + at, int(kernel.us * 1000), *rest))
            at += int(kernel.us * 1000)
        for span in spans if is_timed else ():
            script.put(MAIN_TID, SPAN, *span)
        script.sync(begun + 200, at - begun)
        at += 1000
    script.mark(at, is_end=True)
    put_samples(script, runs, skew_ns, quiet_ns)
    return script.save(f"{name}.gtraw")


def by_name(summary):
    return {kernel["name"]: kernel for kernel in summary["kernels"]}


def words(text):
    return " ".join(text.split())
