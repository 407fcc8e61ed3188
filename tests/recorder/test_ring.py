"""`--keep`, which holds a run's last part in fixed room, and `--every` with a duration."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import GPUTALLY, gputally, program, report, run, tool
from recorder.raw import play, play_recorded, recording_of

MIB = 1 << 20
STEP = "repeat 50 [ launch a launch b ] sync"


def record(script, *options, status=0):
    words = shlex.split(script)
    gputally("record", *options, "-o", "t", "--", program("scripted"), *words, status=status)
    return report("t", status=None)


def folder_bytes():
    files = [path.stat() for path in Path("recording").iterdir()]
    return sum(min(file.st_size, file.st_blocks * 512) for file in files)


def assert_whole_steps(summary):
    assert summary["steps"]["median"]["dispatches"] == 100
    assert [kind["count"] for kind in summary["steps"]["kinds"]] == [summary["steps"]["count"]]
    assert summary["unfinished"]["waits"] == []


def test_a_ring_is_a_whole_trace_of_the_last_part_with_the_runs_counters_and_live_memory():
    script = f"allocate 1 4096 allocate 2 9999 release 2 repeat 2000 [ {STEP} ]"
    play_recorded(script, keep="1M")
    summary = report("recording")
    assert summary["complete"] and summary["counters"]["dispatches"] == 200_000
    assert 50 < summary["steps"]["count"] < 1000
    assert_whole_steps(summary)
    assert summary["gpu"]["timed_dispatches"] == sum(k["count"] for k in summary["kernels"])
    assert summary["memory"]["peak_bytes"] == 4096
    assert summary["excerpt"] and summary["run"]["start_up_ns"] == 0
    (warning,) = summary["warnings"]
    assert re.match(r"this covers the last .* the totals count the whole run", warning)


def test_a_run_that_fits_reads_as_if_there_were_no_ring():
    script = "repeat 1500 [ threads 1 [ launch a launch b sync ] ]"
    summary = record(script, "--keep", "4M")
    assert summary["warnings"] == [] and summary["gpu"]["timed_dispatches"] == 3000
    assert not summary["excerpt"]


def test_short_processes_take_only_the_room_that_they_used():
    summary = record("repeat 40 [ fork [ launch a sync ] ]", "--keep", "4M")
    assert summary["warnings"] == [] and summary["kernels"][0]["count"] == 40


def test_processes_that_are_dropped_whole_share_one_warning():
    play_recorded(f"repeat 6 [ fork [ repeat 600 [ {STEP} ] ] ]", keep="1M")
    summary = report("recording")
    assert sum(process["excerpt"] for process in summary["processes"]) > 2
    assert str(summary["warnings"]).count("only the totals") == 1


@pytest.mark.parametrize(
    "script",
    [
        f"threads 4 [ repeat 2500 [ {STEP} ] ] kill",
        f"processes 3 [ repeat 3000 [ {STEP} ] ]",
        f"repeat 12 [ fork [ repeat 600 [ {STEP} ] ] ]",
        "repeat 50000 [ push_unique launch a pop step_unique allocate 1 64 release 1 ]",
    ],
    ids=["killed", "processes", "one process after another", "a name for each request"],
)
def test_the_folder_stays_within_its_size(script):
    Path("recording").mkdir()
    play(script, folder="recording", keep="4M", count_only=1, status=None)
    # While the thread that turns the ring is off its core, others can make one segment of it all.
    assert (MIB if script.startswith("repeat") else 0) < folder_bytes() <= 4 * MIB
    summary = report("recording", status=None)
    assert summary["kernels"] and "unknown" not in str(summary["kernels"][0]["name"])
    assert not re.search(r"damaged|lost|lacks|\d{6} s", str(summary["warnings"]))


def test_names_that_come_once_soon_stop_taking_room_and_those_that_recur_are_written_once():
    script = "repeat {} [ push_unique launch a pop ] repeat 500 [ range late launch a ]"
    sizes = []
    for count in (1000, 5000):
        shutil.rmtree("recording", ignore_errors=True)
        recording = recording_of(script.format(count), keep="256M", count_only=1)
        sizes.append(recording.path.stat().st_size)
        assert [string.text for string in recording.all("string")].count("late") == 1
        assert len({recording.strings[r.name] for r in recording.all("range_begin")}) == count + 1
    assert sizes[0] == sizes[1]


def test_an_idle_thread_does_not_hold_a_dropped_segment_on_the_disk():
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs /proc")
    Path("recording").mkdir()
    script = f"launch a sync threads 1 [ repeat 3000 [ {STEP} ] say done read ]"
    settings = {"GPUTALLY_FOLDER": "recording", "GPUTALLY_KEEP": "1M"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | settings}
    with subprocess.Popen([program("scripted"), *script.split()], **pipes) as child:
        child.stdout.readline()
        maps = Path(f"/proc/{child.pid}/maps").read_text()
    assert ".gtraw." in maps and not re.search(r"gtraw.*\(deleted\)", maps)


def test_a_ring_of_a_duration_drops_by_age():
    summary = record(f"repeat 60 [ {STEP} sleep_us 10000 ]", "--keep", "100ms")
    assert 0 < len(summary["steps"]["list"]) <= 15 and summary["steps"]["count"] == 60


def test_a_hang_shows_after_a_kill():
    words = [program("scripted"), *f"repeat 2000 [ {STEP} ] launch a pid hang".split()]
    command = [GPUTALLY, "record", "--keep", "1M", "-o", "t", "--", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as launcher:
        pid = int(launcher.stdout.readline())
        launcher.stdout.readline()
        os.kill(pid, 9)
    assert len(report("t", status=3)["unfinished"]["waits"]) == 1


def test_readers_see_whole_steps_while_the_ring_turns():
    words = f"repeat 3000 [ {STEP} ] say ready repeat 100000000 [ {STEP} sleep_us 500 ]".split()
    command = [GPUTALLY, "stat", "--keep", "1M", "--", program("scripted"), *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as launcher:
        try:
            launcher.stdout.readline()
            for _ in range(5):
                gputally("capture", launcher.pid, "--last", "1h", "-o", "t")
                summary = report("t")
                assert summary["steps"]["median"]["dispatches"] == 100
                assert max(step["dispatches"] for step in summary["steps"]["list"]) == 100
                assert summary["unfinished"]["waits"] == []
        finally:
            launcher.terminate()


def test_a_named_capture_outlasts_the_ring():
    script = f"repeat 500 [ {STEP} ] start c repeat 600 [ {STEP} ] stop repeat 2000 [ {STEP} ]"
    play_recorded(script, keep="1M", on_demand=1)
    assert report("c")["gpu"]["timed_dispatches"] == 60_000
    assert folder_bytes() <= MIB


def test_a_long_recording_with_no_ring_is_whole_and_a_missing_segment_shows():
    Path("recording").mkdir()
    # Each capture makes the thread take a new chunk, which soon fills a segment.
    play("allocate 1 64 repeat 200 [ launch a sync start c stop ]", folder="recording")
    summary = report("recording")
    assert (summary["kernels"][0]["count"], summary["memory"]["allocations"]) == (200, 1)
    min(Path("recording").glob("*.gtraw.*")).unlink()
    assert "cut short" in str(report("recording", status=3)["warnings"])


def test_threads_turn_a_ring_under_the_thread_sanitizer():
    before = (tool("setarch"), os.uname().machine, "-R")
    if run(*before, "true", status=None).returncode:
        before = ()
    work = "repeat 60 [ submit a 20 allocate 1 64 sync threads 1 [ launch b ] sleep_us 100 ]"
    done, (recording,) = play_recorded(
        f"threads 4 [ {work} ]", name="scripted_tsan", before=before, keep="40ms", every="5ms"
    )
    assert "ThreadSanitizer" not in done.stderr and ".00000001-" not in recording.segments[0].name


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--keep", "10"], "--keep takes a size from 1M"),
        (["--keep", "0s"], "--keep takes"),
        (["--keep", "1M", "--max-size", "1M"], "either --keep"),
        (["--every", "10x"], "or a duration"),
    ],
)
def test_bad_limits_are_refused(words, message):
    assert message in gputally("record", *words, "--", "true", status=2).stderr


@pytest.mark.parametrize(
    "step",
    [
        "launch head sync",
        "step launch q sync launch head sync",
        "repeat 9 [ launch q launch k sync ] launch head sync",
    ],
)
def test_each_capture_by_the_clock_holds_a_whole_step(step):
    recording = recording_of(f"repeat 150 [ {step} sleep_us 1000 ]", every="40ms")
    waits = recording.all("wait")
    # The loop's length is unknown until it has come round a few times, and its end cuts a capture.
    first, last = (waits[len(waits) * number // 150].time for number in (5, 147))
    starts = [capture.time for capture in recording.all("capture")[::2]]
    steps = report("recording")["steps"]["list"]
    timed_count = sum(step["timed"] for step in steps)
    assert 2 <= sum(first < start < last for start in starts) <= timed_count < len(steps)


def test_an_interval_that_never_ends_is_reported():
    assert "first interval" in str(record(STEP, "--every", "1h")["warnings"])
