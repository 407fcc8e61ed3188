"""Checks on a GPU-bound loop that issues the next step before it waits for this one."""

import contextlib
import itertools
import os
import statistics
import subprocess

import harness
import pytest
from harness import gputally, kernel_counts, report

STEP_COUNT = 12
MODES = {
    "full": (),
    "one step": ("--capture", 6),
    "every third": ("--every", 3),
    "from outside": ("--on-demand",),
    "from outside while timed": (),
}
each_mode = pytest.mark.parametrize("mode", MODES)


def trace_and_clock(command, mode):
    """The trace, and the program's own time at the start of each step."""
    words = ("record", "-o", "whole.gtally", *MODES[mode], "--", *command)
    if not mode.startswith("from outside"):
        return "whole.gtally", gputally(*words, env={"STEP_COUNT": STEP_COUNT}).stdout.split()
    words = [str(word) for word in (harness.GPUTALLY, *words)]
    env = {**os.environ, "STEP_COUNT": "1000"}
    with subprocess.Popen(words, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            clock = [server.stdout.readline() for _ in range(4)]
            gputally("capture", server.pid, "--steps", 4, "-o", "part.gtally")
        finally:
            server.terminate()
        return "part.gtally", clock + server.stdout.read().split()


def check(command, mode, dispatches_per_step):
    """A host that loses its core does make a step long, so two tries may be spoilt."""
    for _ in range(2):
        with contextlib.suppress(SpoiltError):
            return check_once(command, mode, dispatches_per_step)
    return check_once(command, mode, dispatches_per_step)


class SpoiltError(AssertionError):
    """A check of times has failed."""


def expect(is_true, summary):
    if not is_true:
        raise SpoiltError(summary["verdict"], summary["steps"])


def check_once(command, mode, dispatches_per_step):
    trace, clock = trace_and_clock(command, mode)
    summary = report(trace)
    assert summary["complete"], summary["warnings"]
    expect(summary["verdict"]["bound"] == summary["run"]["bound"] == "gpu", summary)
    assert summary["steps"]["median"]["dispatches"] == dispatches_per_step
    assert sum(kernel["count_per_step"] for kernel in summary["kernels"]) == dispatches_per_step

    # A drained step takes twice the usual time, and the one after it next to none. A software
    # GPU's pace follows the machine's load, so any stretch of the program's clock will do.
    own_ns = [int(end) - int(start) for start, end in itertools.pairwise(clock)][2:]
    usual_ns = [statistics.median(own_ns[i : i + 4]) for i in range(len(own_ns) - 3)]
    wall_ns = summary["steps"]["median"]["wall_ns"]
    expect(0.5 * min(usual_ns) < wall_ns < 1.7 * max(usual_ns), summary)
    if trace == "part.gtally":
        assert summary["steps"]["count"] == 4
        expect(summary["steps"]["timed_count"] == 4, summary)  # a slow first one is warm-up
        assert sum(kernel_counts(summary).values()) == 4 * dispatches_per_step
    return summary
