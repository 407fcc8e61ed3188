"""GPU times from CUPTI, and what happens when it fails or is wanted elsewhere."""

import os
import signal
import subprocess
import time

import pytest
from harness import GPUTALLY, gputally, kernel_counts, program, record, report, run, stat

TOCK_NS = 300_000


def recorded(scenario, flags=(), status=0, **options):
    trace = record(program("cuda_now"), scenario, flags=flags, **options)
    return report(trace, status=status)


def warned(summary, words):
    return any(words in warning for warning in summary["warnings"])


def has_timed_steps(summary):
    return (summary["gpu"]["timed_dispatches"] or 0) >= 40


def test_every_kernel_gets_its_own_time(driver):
    summary = recorded("tokens")
    tock, tick = summary["kernels"]
    assert (tock["name"], tick["name"]) == ("tock", "tick")
    assert tock["total_ns"] >= 10 * TOCK_NS * 0.99
    assert summary["gpu"]["timed_dispatches"] == 40
    assert summary["gpu"]["kernel_ns"] == tock["total_ns"] + tick["total_ns"]
    assert summary["complete"]


@pytest.mark.parametrize(
    ("scenario", "dispatches"),
    [("graphs", 32), ("threads", 4000), ("copies", 2), ("forks", 80), ("leaves_work_running", 1)],
)
def test_nothing_is_lost_or_timed_twice(driver, scenario, dispatches):
    summary = recorded(scenario)
    assert summary["counters"]["dispatches"] == summary["gpu"]["timed_dispatches"] == dispatches
    assert summary["complete"]


def test_a_poll_loop_that_sleeps_waits_from_its_first_miss(driver):
    summary = recorded("sleepy_polls")
    (wait,) = summary["waits"]
    assert wait["total_ns"] > summary["gpu"]["kernel_ns"] / 2


@pytest.mark.slow
def test_the_probes_own_memory_stays_flat(standin):
    printed = gputally("record", "--", program("cuda_now"), "endures").stdout
    peaks_kib = [int(word) for word in printed.split()]
    assert report()["gpu"]["timed_dispatches"] == 60_000 * 25
    assert peaks_kib[9] - peaks_kib[2] < 1024


def test_conditional_nodes_are_counted_only_as_they_are_timed(standin, monkeypatch):
    monkeypatch.setenv("STANDIN_CONDITIONAL", "1")
    command = [program("cuda_now"), "asks_what_was_missed"]
    # The API misses all six replays, and says so until a reset.
    done = gputally("record", "--", *command)
    assert done.stdout.split() == ["6", "0"]
    assert "wrote" in done.stderr and "dispatch" not in done.stderr  # only the report can tell
    assert report()["counters"]["dispatches"] == 30
    counted = stat(*command)
    assert not counted["complete"]
    assert warned(counted, "conditional node")


def test_a_ring_counts_the_conditional_nodes_that_it_drops_or_says_so(standin):
    env = {"STANDIN_CONDITIONAL": 1, "STEP_COUNT": 400}
    trace = record(program("cuda_captures"), "graph", flags=["--keep", "200ms"], env=env)
    summary = report(trace, status=None)
    assert summary["steps"]["dropped_count"]
    assert kernel_counts(summary) == {"tick": summary["counters"]["dispatches"]}
    # On a busy machine, times come after their launches have been dropped.
    assert summary["counters"]["dispatches"] >= 799 or warned(summary, "before their times came")


@pytest.mark.gpu
def test_a_real_conditional_loop_is_never_miscounted():
    command = program("cuda_looping_graph")
    assert gputally("record", "--", command).stdout == "35 cudaSuccess\n"
    summary = report()
    assert list(kernel_counts(summary).values()) == [35]
    assert summary["gpu"]["timed_dispatches"] == 35
    counted = stat(command)
    assert not counted["complete"]
    assert warned(counted, "conditional node")


def test_each_device_has_its_own_queue(standin):
    trace = record(program("cuda_now"), "devices")
    assert report(trace)["gpu"]["timed_dispatches"] == 80
    gputally("export", trace, "--format", "chrome", "-o", "timeline.json")
    timeline = trace.with_name("timeline.json").read_text()
    assert "Stand-in A" in timeline and "Stand-in B" in timeline


def test_nvtx_ranges_are_kept_and_can_mark_steps(driver):
    summary = recorded("tokens", flags=["--step-marker", "größe"])
    assert summary["steps"]["source"] == "marks"
    assert summary["steps"]["count"] == 10


@pytest.mark.parametrize(
    ("flags", "timed"), [(["--capture", "8"], 4), (["--capture", "2-4"], 12), (["--every", "5"], 8)]
)
def test_a_capture_times_its_steps_and_counts_the_run(driver, flags, timed):
    summary = recorded("tokens", flags=flags)
    assert (summary["counters"]["dispatches"], summary["gpu"]["timed_dispatches"]) == (40, timed)


@pytest.mark.parametrize(("flags", "timed"), [(["--capture", "3-4"], 10), (["--every", "2"], 15)])
def test_a_graph_outlives_the_start_and_end_of_timing(driver, flags, timed):
    summary = recorded("replays", flags=flags)
    assert (summary["counters"]["dispatches"], summary["gpu"]["timed_dispatches"]) == (30, timed)


def test_switching_while_64_threads_launch_leaves_no_time_pending(standin):
    for _ in range(10):
        summary = recorded("crowd", flags=["--every", "3", "--step-marker", "token"])
        assert summary["complete"]
        counts = [summary["counters"][name] for name in ("dispatches", "commits", "wait_points")]
        assert counts == [1920, 1280, 640]


def test_cupti_sees_no_launch_outside_a_capture(standin):
    command = ["record", "--capture", 2, "--", program("cuda_now"), "tokens"]
    done = gputally(*command, env={"STANDIN_FAULT": "call_counts"})
    assert done.stdout == "4 callbacks, 4 records\n"


@pytest.mark.parametrize(
    ("fault", "flags"), [("signal_in_launch", []), ("signal_in_flush", ["--capture", "2"])]
)
def test_an_exit_from_a_signal_handler_never_hangs(standin, fault, flags):
    summary = recorded("exits_on_signal", flags, status=None, env={"STANDIN_FAULT": fault})
    assert summary["counters"]["dispatches"] == 8
    assert summary["gpu"]["timed_dispatches"] == (4 if flags else 8) or not summary["complete"]


def test_a_program_makes_two_captures_with_no_launcher(driver):
    run(program("cuda_now"), "counts_itself", env={"ATTACH": 1})
    assert report("first.gtally")["gpu"]["timed_dispatches"] == 40
    assert report("second.gtally")["gpu"]["timed_dispatches"] == 32


def test_a_killed_program_keeps_its_times(driver):
    trace = record(program("cuda_now"), "killed", status=137)
    summary = report(trace, status=None)
    assert summary["counters"]["dispatches"] == summary["gpu"]["timed_dispatches"] == 40


def test_a_program_that_wants_cupti_gets_it(driver):
    summary = recorded("takes_cupti", status=None)
    assert (summary["counters"]["dispatches"], summary["gpu"]["timed_dispatches"]) == (80, 40)
    assert warned(summary, "took CUPTI")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"GPUTALLY_CUPTI": "/nonexistent/libcupti.so"}, "no CUPTI library"),
        ({"STANDIN_FAULT": "busy"}, "other profiler"),
        ({"STANDIN_FAULT": "future"}, "version 990000"),
    ],
)
def test_without_cupti_counts_stay_exact_and_times_unknown(standin, setting, cause):
    summary = recorded("tokens", status=None, env=setting)
    assert kernel_counts(summary) == {"tick": 30, "tock": 10}
    assert summary["gpu"]["kernel_ns"] is None
    assert warned(summary, cause)


@pytest.mark.parametrize(
    ("fault", "timed"), [("zero", 39), ("reversed", 39), ("dropped", 38), ("uncountable", 40)]
)
def test_lost_times_make_the_report_incomplete(standin, fault, timed):
    summary = recorded("tokens", status=3, env={"STANDIN_FAULT": fault})
    assert (summary["counters"]["dispatches"], summary["gpu"]["timed_dispatches"]) == (40, timed)
    assert not summary["complete"] and summary["warnings"]


@pytest.mark.gpu
@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_the_runtime_is_counted_and_its_results_are_unchanged(runtime):
    command = program(f"cuda_runtime_{runtime}")
    assert gputally("record", "--", command).stdout == run(command).stdout == "110 cudaSuccess\n"
    summary = report()
    assert sorted(kernel_counts(summary).values()) == [30, 40]
    assert summary["gpu"]["timed_dispatches"] == 70
    assert [summary["counters"][name] for name in ("commits", "syncs", "waits")] == [40, 10, 10]
    assert summary["complete"]


def test_a_running_server_is_captured_from_outside(driver):
    command = [GPUTALLY, "record", "--on-demand", "--", program("cuda_now"), "serves"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            gputally("capture", server.pid, "--steps", "3", "-o", "asked.gtally")
        finally:
            server.terminate()
    assert report("asked.gtally")["gpu"]["timed_dispatches"] == 12


def test_a_capture_keeps_its_times_when_the_server_is_killed(driver):
    command = [GPUTALLY, "record", "--on-demand", "--", program("cuda_now"), "serves"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as server:
        try:
            server.stdout.readline()
            words = ["capture", str(server.pid), "--seconds", "600", "-o", "asked.gtally"]
            asker = subprocess.Popen([GPUTALLY, *words], stderr=subprocess.PIPE, text=True)
            while asker.poll() is None and not has_timed_steps(report(status=None)):
                time.sleep(0.05)
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    assert "the program ended" in asker.communicate(timeout=60)[1]
    assert asker.returncode == 3
    assert has_timed_steps(report("asked.gtally", status=3))
