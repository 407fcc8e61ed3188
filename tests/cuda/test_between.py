"""Between captures CUPTI can be gone, and events give each step's GPU time."""

import pytest
from harness import COUNTERS, exported_rows, program, record, report, stat

ALWAYS = {"GPUTALLY_DETACH": "always"}


def recorded(scenario, *flags, **env):
    return record(program("cuda_captures"), scenario, flags=flags, env=env)


def detach_count(trace):
    return sum(row["name"] == "cuptiFinalize" for row in exported_rows(trace))


def reasons_to_stay(summary):
    return " ".join(str(warning) for warning in summary["warnings"] if "stays" in str(warning))


@pytest.mark.parametrize("scenario", ["graph", "eager"])
def test_cupti_leaves_after_each_capture_and_times_the_next(driver, scenario):
    trace = recorded(scenario, "--every", 8, STEP_COUNT=36, **ALWAYS)
    summary = report(trace)
    assert detach_count(trace) == summary["steps"]["timed_count"] == 4
    assert summary["complete"] and summary["gpu"]["timed_dispatches"] == 8
    assert all(kernel["min_ns"] == pytest.approx(1e6, rel=0.1) for kernel in summary["kernels"])
    assert "cupti" not in str(summary["verdict"])


def test_cupti_leaves_beside_threads_that_launch(driver):
    trace = recorded("beside_threads", "--every", 8, STEP_COUNT=200, **ALWAYS)
    assert detach_count(trace) >= 15 and report(trace)["complete"]


def test_cupti_never_comes_or_goes_in_a_stream_capture(driver):
    trace = recorded("recaptures", "--every", 4, **ALWAYS)
    assert detach_count(trace) == 1 and report(trace)["gpu"]["timed_dispatches"] == 6


def test_frequent_captures_keep_cupti_until_they_stop(driver):
    trace = recorded("captures_stop", "--capture", 2, "--every", 6, STEP_COUNT=26)
    last_timed_ns = max(
        int(row["start_ns"])
        for row in exported_rows(trace)
        if row["duration_ns"] and row["kind"] == "kernel"
    )
    starts_ns = [
        int(row["start_ns"]) for row in exported_rows(trace) if row["name"] == "cuptiFinalize"
    ]
    assert [start_ns > last_timed_ns for start_ns in starts_ns] == [False, True]


def test_cupti_stays_where_leaving_would_break_a_graph(driver):
    trace = recorded("leaves_a_graph_behind", "--every", 6, STEP_COUNT=26)
    assert detach_count(trace) == 1


def test_a_long_kernel_puts_leaving_off(standin):
    trace = recorded("endless_kernel", "--capture", 2, STEP_COUNT=4)
    assert detach_count(trace) == 0


@pytest.mark.parametrize(
    ("env", "count", "reason"),
    [
        ({}, 1, ""),
        ({"GPUTALLY_DETACH": 0}, 0, ""),
        ({"GPUTALLY_DETACH": "yes"}, 0, "neither a number"),
        ({"GPUTALLY_DETACH": 1}, 1, ""),
        ({"STANDIN_FAULT": "old"}, 0, "only CUPTI 12.8 to 13.5"),
        ({"STANDIN_FAULT": "old", **ALWAYS}, 1, ""),
        ({"STANDIN_CONDITIONAL": 1, **ALWAYS}, 0, "a graph that the GPU steers"),
    ],
)
def test_cupti_stays_where_leaving_is_untried_and_says_so(standin, env, count, reason):
    trace = recorded("recaptures", "--capture", 2, **env)
    said = reasons_to_stay(report(trace, status=None))
    assert detach_count(trace) == count
    assert reason in said and bool(reason) == bool(said)


def test_cupti_leaves_only_as_often_as_it_may(standin):
    trace = recorded("slow_steps", "--every", 4, GPUTALLY_DETACH=1)
    assert detach_count(trace) == 1 and "as often as" in reasons_to_stay(report(trace))


def test_frozen_correlation_ids_add_no_dispatches(standin):
    summary = report(recorded("eager", STEP_COUNT=8, STANDIN_FROZEN=1), status=None)
    assert summary["counters"]["dispatches"] == 16 and summary["gpu"]["timed_dispatches"] in (7, 8)
    assert "stopped telling" in str(summary["warnings"])


@pytest.mark.parametrize(
    ("scenario", "is_exact", "least_ns"), [("graph", True, 2e6), ("eager", False, 4e6)]
)
def test_an_untimed_step_has_a_gpu_time_and_no_verdict(driver, scenario, is_exact, least_ns):
    summary = report(recorded(scenario, "--on-demand"))
    steps = summary["steps"]
    assert [step["gpu_bound_exact"] for step in steps["list"]] == [is_exact] * 40
    assert least_ns * 0.99 < steps["gpu_bound"]["min_ns"] < least_ns * 1.1
    assert (steps["timed_count"], summary["gpu"]["busy_ns"]) == (0, None)

    counted = stat(program("cuda_captures"), scenario)
    assert counted["verdict"]["bound"] == summary["verdict"]["bound"]
    for counter in COUNTERS:
        assert counted["steps"]["median"][counter] == steps["median"][counter]


def test_a_loop_that_runs_ahead_has_each_steps_own_gpu_time(driver):
    trace = record(program("cuda_now"), "pipelined", flags=["--on-demand"], env={"STEP_COUNT": 8})
    assert report(trace)["steps"]["gpu_bound"]["min_ns"] == pytest.approx(40e6, rel=0.05)


def test_one_pair_of_events_around_many_steps_gives_none_a_time(driver):
    steps = report(recorded("never_waits", "--on-demand", "--step-marker", "step"))["steps"]
    assert steps["count"] > 30 and {step["gpu_bound_ns"] for step in steps["list"]} == {None}


def test_no_event_goes_into_a_stream_capture(driver):
    steps = report(recorded("recaptures", "--on-demand"))["steps"]
    assert steps["gpu_bound"]["min_ns"] == pytest.approx(3e6, rel=0.1)


def test_no_event_makes_one_blocking_stream_wait_for_another(standin):
    assert report(recorded("blocking_streams", "--on-demand"))["exit_status"] == 0


def test_the_default_stream_has_times_beside_streams_that_do_not_block(driver):
    steps = report(recorded("default_stream", "--on-demand"))["steps"]
    assert steps["gpu_bound"]["min_ns"] == pytest.approx(1e6, rel=0.1)


def test_one_devices_events_do_not_stand_for_anothers_default_stream(standin):
    steps = report(recorded("two_devices", "--on-demand"))["steps"]
    assert steps["count"] > 30 and {step["gpu_bound_ns"] for step in steps["list"]} == {None}


def test_no_event_goes_into_a_stream_that_the_program_has_seen_idle(standin):
    steps = report(recorded("seen_idle", "--on-demand", "--step-marker", "step"))["steps"]
    assert steps["count"] > 30 and {step["gpu_bound_ns"] for step in steps["list"]} == {None}


def test_the_time_after_a_failed_launch_is_not_the_next_graphs(standin):
    steps = report(recorded("failed_launches", "--on-demand"))["steps"]
    assert steps["gpu_bound"]["min_ns"] == pytest.approx(2e6, rel=0.1)
