"""A program that never waits in the GPU's API, but sleeps until it is told of a completion."""

import csv
import re
from pathlib import Path

import pytest
from harness import gputally, is_sanitized, record, report, stat


@pytest.fixture(params=["callback", "poller"])
def source(request, api):
    if api == "vulkan" and "callback" in request.param:
        pytest.skip("Vulkan has no callbacks")
    return request.param


needs_plain_semaphores = pytest.mark.skipif(
    is_sanitized(), reason="AddressSanitizer calls libc's semaphores past any hook"
)


def exported(trace):
    table = gputally("export", trace, "--format", "csv", "-o", "-").stdout
    return list(csv.DictReader(table.splitlines()))


def waits_and_points(summary):
    return summary["counters"]["waits"], summary["counters"]["wait_points"]


@pytest.mark.parametrize(
    ("channel", "call"),
    [
        ("condition", "pthread_cond_wait"),
        ("deadline", "pthread_cond_timedwait"),
        pytest.param("semaphore", "sem_wait", marks=needs_plain_semaphores),
        ("futex", "futex"),
        ("relay", "futex"),
    ],
)
def test_each_sleep_is_a_wait(guest, source, channel, call):
    summary = stat(guest, "each", source, channel)
    assert waits_and_points(summary) == (10, 10)
    assert summary["counters"]["syncs"] == 0
    assert [wait["name"] for wait in summary["waits"]] == [call]
    assert summary["waits"][0]["caller"].startswith("await_")
    assert summary["waits"][0]["inferred"]


@pytest.mark.parametrize("source", ["other_callback"], indirect=True)
def test_stream_callbacks_and_event_listeners(guest, source):
    assert waits_and_points(stat(guest, "each", source, "condition")) == (10, 10)


def test_every_output_says_that_a_wait_is_inferred(guest, source):
    trace = record(guest, "each", source, "condition")
    assert "inferred: pthread_cond_wait" in gputally("report", trace).stdout
    assert [row["state"] for row in exported(trace) if row["kind"] == "wait"] == ["inferred"] * 10


def test_a_loop_that_runs_ahead_waits_once(guest, source):
    assert waits_and_points(stat(guest, "last", source, "condition")) == (1, 1)


@pytest.mark.parametrize("source", ["callback"], indirect=True)
def test_a_limit_on_work_in_flight_stalls_with_no_wait_point(guest, source):
    """As MLX's does: its handlers count down the buffers in flight, and signal a condition."""
    trace = record(guest, "throttled", source, "condition")
    summary = report(trace)
    assert waits_and_points(summary) == (1, 1)
    assert summary["inferred_stalls"]["count"] == 8
    stalls = [row for row in exported(trace) if row["kind"] == "stall"]
    assert sum(int(row["duration_ns"]) for row in stalls) == summary["inferred_stalls"]["total_ns"]
    assert "Stalls" in gputally("report", trace).stdout


@pytest.mark.parametrize("api", ["cuda"])
def test_a_slow_poller_that_keeps_up_its_pace_ends_stalls(guest):
    """Not each one, since a poller that has lost its core cannot tell when the work ended."""
    summary = stat(guest, "throttled", "slow_poller", "condition")
    assert waits_and_points(summary) == (1, 1)
    assert 0 < summary["inferred_stalls"]["count"] <= 8


@needs_plain_semaphores
def test_a_semaphore_that_is_ready_is_a_wait_point(guest, source):
    assert waits_and_points(stat(guest, "slow", source, "semaphore")) == (0, 10)


def test_a_watchers_own_wait_is_not_counted_twice(guest):
    summary = stat(guest, "each", "waiter", "condition")
    assert summary["counters"]["wait_points"] == 10
    assert summary["inferred_stalls"]["count"] == 10


def test_a_sleep_that_another_thread_ends_is_no_wait(guest):
    summary = stat(guest, "each", "stranger", "condition")
    assert summary["counters"]["wait_points"] == 1  # the poll at the end


@pytest.mark.parametrize(
    "channel", ["condition", pytest.param("semaphore", marks=needs_plain_semaphores)]
)
def test_a_sleep_for_a_loader_that_asks_after_old_work_is_no_wait(guest, channel):
    summary = stat(guest, "train", "loader", channel)
    assert summary["counters"]["wait_points"] == 1  # at the end
    assert summary["inferred_stalls"]["count"] == 0


@pytest.mark.parametrize("source", ["callback"], indirect=True)
def test_waits_that_cannot_be_seen_are_unknown(guest, source):
    summary = stat(guest, "each", source, "pipe")
    assert waits_and_points(summary) == (None, None)
    assert summary["counters"]["dispatches"] == 10
    assert any("waits are unknown" in warning for warning in summary["warnings"])


def test_a_budget_from_a_loop_that_runs_ahead_fails_one_that_waits(guest, source):
    gputally("check", "budget.ini", "--update", "--", guest, "last", source, "condition")
    gputally("check", "budget.ini", "--", guest, "last", source, "condition")
    done = gputally("check", "budget.ini", "--", guest, "each", source, "condition", status=1)
    assert "pthread_cond_wait" in done.stdout + done.stderr


def test_a_total_leaves_room_for_inferred_waits_that_were_missed(guest, source):
    gputally("check", "budget.ini", "--update", "--", guest, "each", source, "condition")
    total = Path("budget.ini").read_text().split("[total]")[1]
    assert re.search(r"^wait_points = 10 \+ (10|100%)$", total, re.M), total


def test_an_inferred_wait_ends_a_round(guest, source):
    rows = exported(record(guest, "each", source, "futex", flags=("--capture", "4-6")))
    timed = {
        row["launch"] for row in rows if row["kind"] in ("kernel", "batch") and row["start_ns"]
    }
    assert len(timed) == 3
