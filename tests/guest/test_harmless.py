"""Programs that run under each mode as they do alone, on each API."""

import functools
import subprocess

import pytest
from harness import gputally, record, report, run, stat

MODES = [(), ("--every", "2"), ("--capture", "3"), ("--on-demand",)]


def test_a_coroutine_launches_and_waits_under_stat(guest):
    assert run(guest, "coroutine").stdout == "done\n"
    summary = stat(guest, "coroutine")
    assert [summary["counters"][name] for name in ("dispatches", "wait_points")] == [10, 10]


@pytest.mark.parametrize("flags", MODES, ids=" ".join)
def test_a_coroutine_launches_and_waits_under_record(guest, flags):
    summary = report(record(guest, "coroutine", flags=flags))
    assert summary["counters"]["dispatches"] == 10
    assert [wait["caller"] for wait in summary["waits"]] == ["gpu_wait"]


def test_a_coroutine_sleeps(guest):
    words = ("coroutine", "poller", "condition")
    summary = report(record(guest, *words, flags=("--every", "2")))
    assert summary["counters"]["waits"] == 10


@functools.cache
def outlives_main(guest):
    try:
        run(guest, "pthread_exit", timeout=5)
    except subprocess.TimeoutExpired:
        return True
    return False


@pytest.mark.parametrize("flags", MODES, ids=" ".join)
def test_a_main_that_ends_in_pthread_exit(guest, api, flags):
    if api == "metal":
        pytest.skip("the stand-in GPU's own thread never ends")
    if api == "cuda_on_gpu" and outlives_main(guest):
        pytest.skip("the driver's own threads keep the program alive")
    done = gputally("record", *flags, "--", guest, "pthread_exit", timeout=60)
    assert done.stdout == "done\n"
    summary = report()
    assert (summary["complete"], summary["counters"]["dispatches"]) == (True, 10)
