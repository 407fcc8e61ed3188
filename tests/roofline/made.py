"""Traces with evidence, on a device of 1 TB/s, 10 TFLOP/s in f32 and 100 in 16-bit matrices."""

import time
from collections import namedtuple

from export.scripted import CALL, MAIN_TID, SPAN, START_NS, WORK, Script

CEILINGS, MATMUL = 16, 17
RATES = (10**12, 10**13, 10**14)
F32, BF16, F8 = 2, 5, 6

# `matmul` is (M, N, K, type), and `counted` the least and the most bytes.
Kernel = namedtuple(
    "Kernel", "name us bound matmul counted grid span_grid", defaults=(0, None, None, 4096, 0)
)


def made(
    *kernels, name="made", steps=6, rates=RATES, sampled=range(99), timed=True, prefill=(), **device
):
    """Each step runs the kernels back to back, or every other one `prefill`, where that is given.

    Counters cover the `sampled` steps.
    """
    script, at = Script(timed=timed, **device), 0
    if rates:
        script.put(0, CEILINGS, script.device, int(time.time()), *rates)
    for step in range(steps):
        is_prefill = prefill and step % 2 == 0
        script.mark(at, name="prefill" if is_prefill else "decode")
        begun, number, spans = at, next(script.ids), []
        call = (script.string("launch"), 0, 3 if timed else 0, script.queue("stream"), 100, number)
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
            counted = kernel.counted if kernel.counted and step in sampled else ()
            rest = (*[0] * 5, kernel.span_grid, *[0] * 6, *counted)
            spans.append((number, position, START_NS + at, int(kernel.us * 1000), *rest))
            at += int(kernel.us * 1000)
        for span in spans if timed else ():
            script.put(MAIN_TID, SPAN, *span)
        script.sync(begun + 200, at - begun)
        at += 1000
    script.mark(at, is_end=True)
    return script.save(f"{name}.gtraw")


def by_name(summary):
    return {kernel["name"]: kernel for kernel in summary["kernels"]}


def words(text):
    return " ".join(text.split())
