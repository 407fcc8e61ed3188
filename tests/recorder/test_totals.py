"""What a ring drops is first folded into totals, so counts and sums cover the whole run."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import GPUTALLY, gputally, program, report

MIB = 1 << 20
LAYER = "repeat 9 [ launch q launch k ] launch v"
LAYERS = "repeat 50 [ launch a launch b ]"
STEP = f"{LAYERS} launch head sync"
REQUEST = f"submit prefill 4000 wait repeat 20 [ {STEP} ]"
# Each takes more than the ring holds, and less than the backlog that a slow launcher gets.
SCRIPTS = {
    "rounds": f"launch load sync repeat 1800 [ {STEP} ]",
    "waits in layers": f"repeat 500 [ repeat 16 [ {LAYER} wait ] launch head sync ]",
    "requests": f"repeat 60 [ {REQUEST} ]",
    "marks": f"repeat 360 [ step_named draft {STEP} repeat 4 [ step_named check {LAYERS} wait ] ]",
    "marks and no wait": f"repeat 1800 [ step {LAYERS} ] sync",
    "a kind that ends early": f"repeat 300 [ step_named warm repeat 99 [ launch w ] sync ]"
    f" repeat 1500 [ step_named serve {STEP} ]",
    "an odd step": f"repeat 100 [ {STEP} ] launch extra {STEP} repeat 1700 [ {STEP} ]",
}


def stat(script, *options):
    gputally("stat", "--json", "s.json", *options, "--", program("scripted"), *shlex.split(script))
    return json.loads(Path("s.json").read_text())


def record(script, *options):
    gputally("record", *options, "-o", "t", "--", program("scripted"), *shlex.split(script))
    return report("t")


def counts(summary):
    steps = summary["steps"]
    return {
        "counters": summary["counters"],
        "steps": (steps["count"], steps["worst"], steps["round_count"]),
        "kinds": sorted((kind["name"], kind["count"]) for kind in steps["kinds"]),
        "kernels": {kernel["name"]: kernel["count"] for kernel in summary["kernels"]},
        "waits": {
            (wait["name"], wait["caller"], wait["line"]): (wait["count"], wait["stalled_count"])
            for wait in summary["waits"]
        },
    }


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_ring_counts_what_a_whole_recording_does(script):
    whole, ring = stat(script), stat(script, "--keep", "1M")
    assert ring["steps"]["dropped_count"] > 0 == whole["steps"]["dropped_count"]
    assert counts(ring) == counts(whole)
    assert ring["complete"] and not ring["steps"]["list_is_whole"]
    run = ring["run"]
    steps_ns = sum(kind["wall_ns"] for kind in ring["steps"]["kinds"])
    assert run["start_up_ns"] + steps_ns + run["idle_ns"] + run["other_ns"] == run["total_ns"]


PAUSE = "sleep_us 15000"
TICKS = f"repeat 3 [ {PAUSE} wait_finished ]"  # each begins a segment
WAITING = f"repeat 8 [ {LAYER} wait ]"
# Under a ring of 10 ms.
SLOW_SCRIPTS = {
    "a pause before the last step": f"repeat 30 [ {STEP} ] {TICKS} {STEP}",
    "a pause in the last step": f"repeat 30 [ {STEP} ] {LAYERS} {TICKS} launch head sync",
    "a pause after the last step": f"repeat 30 [ {STEP} ] {TICKS}",
    "long steps": f"repeat 20 [ {LAYERS} {PAUSE} {LAYERS} {PAUSE} launch head sync ]",
    "long marked steps": f"repeat 20 [ step {LAYERS} {PAUSE} {LAYERS} {PAUSE} launch head sync ]",
    "waits in long steps": f"repeat 20 [ {WAITING} {PAUSE} {WAITING} {PAUSE} launch head sync ]",
    "a segment for each wait": f"repeat 20 [ repeat 16 [ {LAYER} sleep_us 1500 wait ]"
    " launch head sync ]",
    "marks before any work": f"attach repeat 6 [ step {PAUSE} ] {STEP} repeat 20 [ step {STEP} ]"
    f" {TICKS}",
    "a late odd step": f"repeat 40 [ step launch a launch b sync ] step launch extra launch a"
    f" launch b sync repeat 3 [ step launch a launch b sync {PAUSE} ]",
    "a late prefill": f"submit prefill 4000 wait repeat 200 [ {LAYERS} sync sleep_us 100 ]"
    f" submit prefill 4000 wait {LAYERS} {TICKS} sync",
    "a late prefill after a full batch": f"submit prefill 4000 wait repeat 200 [ {LAYERS} sync"
    f" sleep_us 2000 ] submit prefill 4000 wait {LAYERS} {TICKS} sync",
    "more than a batch": f"repeat 150 [ {LAYERS} sleep_us 2000 {LAYERS} sleep_us 2000 sync ]",
}


@pytest.mark.parametrize("script", SLOW_SCRIPTS.values(), ids=SLOW_SCRIPTS)
def test_a_ring_of_a_duration_counts_what_a_whole_recording_does(script):
    assert counts(stat(script, "--keep", "10ms")) == counts(stat(script))


def test_a_marked_step_that_is_larger_than_the_ring_counts_once():
    ring = stat(f"repeat 3 [ step {STEP} ] repeat 1800 [ {STEP} ]", "--keep", "1M")
    assert ring["steps"]["dropped_count"] and ring["steps"]["count"] == 3


def test_gpu_times_are_summed_and_the_trace_keeps_the_totals():
    script = f"repeat 700 [ {STEP} ]"
    whole, ring = record(script), record(script, "--keep", "1M")
    assert ring["steps"]["dropped_count"] and counts(ring) == counts(whole)
    assert ring["gpu"]["timed_dispatches"] == 70_700
    assert ring["gpu"]["kernel_ns"] == whole["gpu"]["kernel_ns"]
    assert sum(kernel["share"] for kernel in ring["kernels"]) == pytest.approx(1, abs=1e-3)
    assert "700" in gputally("report", "t").stdout.split("Steps")[1].splitlines()[0]
    chosen = json.loads(gputally("report", "t", "--json", "--steps", "1-2").stdout)
    assert sum(kernel["count"] for kernel in chosen["kernels"]) == 202


def test_idle_time_that_was_dropped_stays_idle():
    ring = stat(f"repeat 50 [ {STEP} ] sleep_us 700000 repeat 1700 [ {STEP} ]", "--keep", "1M")
    assert ring["run"]["idle_ns"] >= 690e6 and ring["steps"]["count"] == 1750


def test_names_without_end_share_a_row():
    ring = stat("repeat 12000 [ step_unique launch a sync ]", "--keep", "1M")
    kinds = ring["steps"]["kinds"]
    assert ring["steps"]["count"] == sum(kind["count"] for kind in kinds) == 12000
    assert ring["steps"]["dropped_count"] and len(kinds) <= 64 + 48


@pytest.mark.parametrize(
    ("budget", "status", "message"),
    [
        ("[step]\ndispatches = 101", 1, "a dropped step"),
        ("[step]\ndispatches = 102", 0, "its counters were checked on all"),
        ("[kernel extra]\ntotal = 0", 1, "over by 1"),
        ("[kernel head]\ntotal = 1801", 0, ""),
    ],
)
def test_check_judges_what_was_dropped(budget, status, message):
    record(SCRIPTS["an odd step"], "--on-demand", "--keep", "1M")
    Path("budget.ini").write_text(f"{budget}\n")
    done = gputally("check", "budget.ini", "t", status=status)
    assert message in " ".join(done.stdout.split())


@contextlib.contextmanager
def paused(script, keep="1M", before=()):
    """Runs a script under a ring. Gives the launcher, once the script has said a line."""
    command = [
        GPUTALLY,
        "record",
        "--on-demand",
        "--keep",
        keep,
        "--wait",
        "-o",
        "t",
        "--",
        *before,
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, program("scripted"), *script.split()], **pipes) as launcher:
        launcher.stdout.readline()
        yield launcher


def go_on(launcher):
    launcher.stdin.write(b"\n")
    launcher.stdin.flush()
    return launcher.stdout.readline()


def folder_bytes():
    total = 0
    for path in Path().glob("t.unfinished-*/*.gtraw*"):
        with contextlib.suppress(FileNotFoundError):
            file = path.stat()
            total += min(file.st_size, file.st_blocks * 512)
    return total


def await_folding(is_done=lambda: folder_bytes() <= MIB):
    deadline = time.monotonic() + 120
    while not is_done():
        assert time.monotonic() < deadline, "the ring is not folded"
        time.sleep(0.02)


@pytest.mark.parametrize(
    "script",
    [
        "repeat 600 [ launch a sync ] repeat 20 [ sleep_us 15000 launch a sync ]",
        "repeat 200 [ launch_unique sync sleep_us 2000 ]",
    ],
    ids=["many steps", "no steps in a whole batch"],
)
def test_a_ring_of_a_duration_is_folded_while_its_program_runs(script):
    with paused(f"{script} say done read", keep="10ms"):
        await_folding(lambda: not list(Path().glob("t.unfinished-*/*.gtraw.00000001-*")))
    assert report("t")["complete"]


def test_a_held_batch_is_read_again_only_once_the_ring_has_changed():
    # So few steps are held however old they are, by the launcher too.
    part = f"repeat 3 [ {STEP} {PAUSE} ] {STEP} say done read"
    with paused(f"{part} {part}", keep="10ms") as launcher:
        command = [program("fold_looks"), *Path().glob("t.unfinished-*"), "10ms"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as looker:
            assert [go_on(looker) for _ in range(3)] == [b"0 1\n", b"0 0\n", b"0 0\n"]
            go_on(launcher)
            assert [go_on(looker) for _ in range(2)] == [b"0 1\n", b"0 0\n"]


SHORT = "launch a launch b sync"
GGML = "push ggml_backend_graph_compute {} pop"
# With a pause for folding after each L, a loop that is larger than the ring. X is an odd step.
ODD_RUNS = {
    "it opens two early requests": "X s X L",
    "it opens a kept request": "X L X s",
    "it opens a dropped request": "X L L X L L",
    "it opens only the run": "X L L",
    "it is rare in the end": "s X s X s X L L",
    "it is frequent for a while": "s X L L F s",
    "it is frequent in the end": "s X L L F F s",
}


@pytest.mark.parametrize("step", ["{}", "step_named x {}", GGML], ids=["found", "marked", "ggml"])
@pytest.mark.parametrize("run", ODD_RUNS.values(), ids=ODD_RUNS)
def test_the_whole_run_decides_whether_an_odd_step_is_a_kind_of_its_own(run, step):
    usual, odd = step.format(SHORT), step.format(f"launch extra {SHORT}")
    parts = {
        "X": odd,
        "s": f"repeat 4 [ {usual} ]",
        "L": f"repeat 30000 [ {usual} ] say done read",
        "F": f"repeat 10000 [ {odd} repeat 3 [ {usual} ] ] say done read",
    }
    script = " ".join(parts[part] for part in run.split())
    with paused(script) as launcher:
        for _ in range(script.count("read")):
            await_folding()
            go_on(launcher)
    ring = report("t")["steps"]
    whole = stat(script.replace("say done read", ""))["steps"]
    assert ring["dropped_count"] and not whole["dropped_count"]
    assert (ring["count"], ring["worst"]) == (whole["count"], whole["worst"])
    assert sorted(kind["count"] for kind in ring["kinds"]) == sorted(
        kind["count"] for kind in whole["kinds"]
    )


@pytest.mark.parametrize(
    ("script", "is_in_doubt"),
    [
        (SCRIPTS["requests"], True),
        (f"repeat 900 [ {STEP} ] repeat 900 [ repeat 50 [ launch q launch k ] sync ]", True),
        ("repeat 30 [ repeat 14000 [ launch q launch k ] launch head sync ]", True),
        (SCRIPTS["rounds"], False),
        (SCRIPTS["marks"], False),
    ],
    ids=["requests", "two loops", "huge steps", "one loop", "marks"],
)
def test_a_ring_says_where_its_count_of_steps_may_be_off(script, is_in_doubt):
    ring = stat(script, "--keep", "1M")
    assert ring["complete"] and ("may be miscounted" in str(ring["warnings"])) == is_in_doubt


def test_a_ring_says_so_where_it_has_dropped_a_part_in_which_it_found_no_loop():
    loop, other = f"repeat 1800 [ {STEP} ]", "repeat 200000 [ launch z ] sync say done read"
    with paused(f"{loop} {other} {other} {other} {loop}") as launcher:
        for _ in range(3):
            await_folding()
            go_on(launcher)
    assert "may be miscounted" in str(report("t")["warnings"])


@pytest.mark.parametrize("count", [30_000, 50_000, 200_000])
def test_other_work_at_the_end_does_not_hide_a_loop_that_the_ring_has_dropped(count):
    script = f"repeat 1800 [ {LAYERS} sync ] repeat {count} [ launch z ] sync"
    whole, ring = record(script), record(script, "--keep", "1M")
    assert ring["steps"]["dropped_count"] and counts(ring) == counts(whole)
    assert "Steps  1,800" in gputally("report", "t").stdout


def test_a_ring_that_has_kept_no_step_is_neither_judged_nor_compared():
    ring = record(f"repeat 1800 [ {LAYERS} sync ] repeat 300000 [ launch z ] sync", "--keep", "1M")
    assert ring["steps"]["dropped_count"] == 1800
    Path("budget.ini").write_text("[step]\ndispatches = 100\n")
    assert "the ring kept no steady step" in gputally("check", "budget.ini", "t", status=3).stdout
    os.rename("t", "ring")
    record(f"repeat 20 [ {LAYERS} sync ]")
    compared = gputally("diff", "t", "ring").stdout
    assert "nothing to compare" in compared and "no kernel in common" not in compared


def test_an_ended_process_goes_whole_with_the_segments_that_were_held_for_its_steps():
    script = f"fork [ repeat 5 [ {STEP} {PAUSE} ] ] repeat 20 [ {STEP} {PAUSE} ]"
    summary = stat(script, "--keep", "10ms")
    assert summary["complete"] and counts(summary)["kernels"]["head"] == 25
    assert sorted(process["steps"]["count"] for process in summary["processes"]) == [5, 20]


@pytest.mark.parametrize("ending", ["", "_exit"])
def test_a_server_that_forks_for_each_request_stays_within_its_size(ending):
    batch = f"repeat 100 [ fork [ repeat 3 [ launch a launch b sync ] {ending} ] ] say done read"
    with paused(f"launch a sync repeat 3 [ {batch} ]") as launcher:
        for _ in range(3):
            await_folding()
            go_on(launcher)
    summary = report("t")
    assert summary["complete"] and len(summary["processes"]) < 100
    assert counts(summary)["kernels"] == {"a": 901, "b": 900}
    assert sum(wait["count"] for wait in summary["waits"]) == summary["counters"]["syncs"] == 901
    assert f"{302 - len(summary['processes'])} ended processes" in str(summary["warnings"])


@pytest.mark.parametrize("loading", ["allocate 1 64 release 1", "range load"])
def test_a_start_up_with_no_work_that_the_ring_drops_leaves_no_gap(loading):
    script = f"attach repeat 50000 [ {loading} ] say ready read repeat 1200 [ {STEP} ] say done"
    with paused(script) as launcher:
        await_folding()
        go_on(launcher)
    summary = report("t")
    assert summary["complete"] and summary["steps"]["count"] == 1200


def test_the_totals_survive_the_launcher_and_the_program_then_turns_the_ring_itself():
    part = f"repeat 1800 [ {STEP} ] say done read"
    with paused(f"{part} {part}") as launcher:
        await_folding()
        launcher.kill()
        launcher.wait()
        assert report("t", status=3)["steps"]["count"] == 1800
        go_on(launcher)
        assert folder_bytes() <= MIB
        summary = report("t", status=3)
    assert summary["counters"]["syncs"] == 3600 > summary["steps"]["count"]
    assert "before they were counted" in str(summary["warnings"])


def folding_child(children):
    """Until its exec, the launcher's sentinel has the same name."""
    deadline = time.monotonic() + 60
    while True:
        pids = map(int, children.read_text().split())
        own = []
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # one has just ended
            own = [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "gputally\n"]
        if len(own) == 1:
            return own[0]
        assert time.monotonic() < deadline, own
        time.sleep(0.02)


@pytest.mark.parametrize(
    "before", [(), ("sh", "-c", 'exec 3<&0; "$@" <&3 &', "sh")], ids=["program", "survivor"]
)
def test_a_folding_child_that_dies_is_replaced_while_the_program_runs(before):
    script = f"launch a say ready read repeat 4 [ repeat 1800 [ {STEP} ] say done read ]"
    with paused(script, before=before) as launcher:
        children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children")
        if not children.exists():
            pytest.skip("needs /proc to list children")
        os.kill(folding_child(children), signal.SIGKILL)
        for _ in range(4):
            go_on(launcher)
            await_folding()
    summary = report("t")
    assert summary["complete"] and summary["steps"]["count"] == 7200


def record_unfolded(step, count):
    """Folds 1,000 steps, and then none of `count` more. Returns the bytes and files that makes."""
    script = f"repeat 1000 [ {step} ] say ready read repeat {count} [ {step} ] say done read"
    with paused(script) as launcher:
        await_folding()
        children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children")
        if not children.exists():
            pytest.skip("needs /proc to list children")
        folder = folding_child(children)
        os.kill(folder, signal.SIGSTOP)
        try:
            assert go_on(launcher) == b"done\n"
            return folder_bytes(), len(list(Path().glob("t.unfinished-*/*")))
        finally:
            os.kill(folder, signal.SIGCONT)


def test_a_small_ring_loses_nothing_while_the_launcher_is_a_million_launches_behind():
    _, file_count = record_unfolded(STEP, 15000)
    summary = report("t")
    assert summary["complete"] and summary["steps"]["count"] == 16000
    assert file_count < 256  # which a reader opens at once


@pytest.mark.parametrize("layers", [49, 50, 51])  # which moves the place where the gap ends
def test_a_launcher_that_falls_behind_does_not_hold_the_program_or_fill_the_disk(layers):
    # The ranges give the calls times of their own, so that the gap can end in mid-step.
    step = f"repeat {layers} [ launch a range l launch b ] launch head sync"
    size_bytes, file_count = record_unfolded(step, 50000)
    assert size_bytes <= 65 * MIB and file_count < 256
    Path("budget.ini").write_text(f"[step]\ndispatches = {2 * layers + 1}\n")
    gputally("check", "budget.ini", "t", status=3)
    summary = report("t", status=3)
    assert summary["counters"]["syncs"] == 51000 > summary["steps"]["count"]
    assert summary["steps"]["worst"]["dispatches"] == 2 * layers + 1
    said = str(summary["warnings"])
    assert "before they were counted, as the launcher was behind" in said and "--max-size" in said
