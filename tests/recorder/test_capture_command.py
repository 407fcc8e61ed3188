"""`gputally capture`, from a second terminal."""

import contextlib
import os
import re
import shlex
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import GPUTALLY, IS_MACOS, gputally, program, report, tool, vulkan_demo
from recorder.raw import files

SERVER = "repeat 1000000 [ {} launch a launch b sync launch c sync sleep_us 1000 ]"
LAUNCHERS = {
    "on_demand": (GPUTALLY, "record", "--on-demand", "-o", "whole.gtally", "--"),
    "record": (GPUTALLY, "record", "-o", "whole.gtally", "--"),
    "stat": (GPUTALLY, "stat", "--"),
    "attached": (),
}
OTHER_LAUNCHERS = {
    "full": (GPUTALLY, "record", "--on-demand", "--max-size", "128K", "-o", "whole.gtally", "--"),
    "small_ring": (GPUTALLY, "record", "--on-demand", "--keep", "1M", "-o", "whole.gtally", "--"),
    "own_trace": ("env", "GPUTALLY_CAPTURE=1", "GPUTALLY_OUTPUT=own.gtally"),
}


@contextlib.contextmanager
def started(*command, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes, **options) as child:
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS, for zombies
                os.killpg(child.pid, signal.SIGTERM)
            child.communicate()


@contextlib.contextmanager
def serving(script, launcher="attached"):
    """Gives the process that was started, with the program's own id as `program_pid`."""
    Path("server").mkdir(exist_ok=True)
    words = shlex.split(f"attach pid {script}")
    with started(
        *(LAUNCHERS | OTHER_LAUNCHERS)[launcher], program("scripted"), *words, cwd="server"
    ) as server:
        server.program_pid = int(server.stdout.readline())
        yield server


def control_files(pid):
    if IS_MACOS:
        return [*Path(os.environ.get("TMPDIR", "/tmp")).glob(f"gputally-control-{pid}-*")]
    return [path for path in Path(f"/proc/{pid}/fd").iterdir() if "memfd" in os.readlink(path)]


def await_request(server, pid="*"):
    """Returns once a request has reached the program."""
    own = [*Path("server").glob("own.gtally"), *Path("server").glob(f"*/{pid}-*.gtraw")]
    (control,) = own or control_files(server.pid)
    for _ in range(6000):
        if struct.unpack_from("<I", control.read_bytes(), 4096 + 8) == (1,):
            return
        time.sleep(0.01)
    pytest.fail("no request came")


@contextlib.contextmanager
def asking(server, *words, after=None):
    """Asks a server that stands at a `read` for a capture into t, and then lets it go on."""
    if after:
        assert server.stdout.readline() == f"{after}\n"
    with started(GPUTALLY, "capture", str(server.pid), "-o", "t", *map(str, words)) as asker:
        await_request(server)
        print(file=server.stdin, flush=True)
        yield asker


def timed(path):
    return report(path)["gpu"]["timed_dispatches"]


def test_a_program_that_goes_idle_after_the_last_step_hands_over_without_waiting_for_the_gpu():
    with (
        serving("launch a sync hooks read repeat 3 [ launch a sync ] read") as server,
        started(GPUTALLY, "capture", str(server.pid), "--steps", "2", "-o", "t") as asker,
    ):
        await_request(server)
        print(file=server.stdin, flush=True)
        assert asker.wait(timeout=60) == 0
        hooks = [server.stdout.readline() for _ in range(3)]
    assert hooks == ["timing on\n", "timing off\n", "flush\n"]
    assert timed("t") == 2


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_next_steps_any_number_of_times(launcher):
    with serving(SERVER.format("step"), launcher) as server:
        done = gputally("capture", server.pid, "--steps", 4, "-o", "first.gtally")
        gputally("capture", server.program_pid)
    assert done.stderr.endswith("gputally: captured 4 steps in first.gtally\n")
    assert files() == ["first.gtally", f"gputally-{server.program_pid}.gtally", "server"]
    assert (timed("first.gtally"), timed(files()[1])) == (12, 30)
    assert report("first.gtally")["steps"]["count"] == 4
    assert set(os.listdir("server")) <= {"whole.gtally"}


LAYERS = "repeat 6 [ launch q launch k launch v sync ] launch head sync"


@pytest.mark.parametrize(
    ("step", "dispatches", "count"),
    [("launch a launch b sync launch c sync", 3, 6), (LAYERS, 19, 4), (LAYERS, 19, 1)],
)
@pytest.mark.parametrize("launcher", ["attached", "on_demand"])
def test_it_counts_the_steps_that_the_report_does(launcher, step, dispatches, count):
    with serving(f"repeat 1000000 [ {step} sleep_us 1000 ]", launcher) as server:
        done = gputally("capture", server.pid, "--steps", count, "-o", "t")
    summary = report("t")
    assert f"captured {count} step" in done.stderr and summary["steps"]["count"] == count
    assert summary["steps"]["median"]["dispatches"] == dispatches


@pytest.mark.parametrize(("rest_of_step", "count"), [("", 4), ("launch head sync", 1)])
def test_slow_steps_are_told_from_their_layers_wherever_the_capture_begins(rest_of_step, count):
    before = f"repeat 80 [ {LAYERS} ] {LAYERS.removesuffix(rest_of_step) if rest_of_step else ''}"
    script = f"{before} say ready read {rest_of_step} repeat 1000 [ {LAYERS} sleep_us 40000 ]"
    with serving(script) as server, asking(server, "--steps", count, after="ready") as asker:
        assert asker.wait(60) == 0
    steps = report("t")["steps"]
    assert (steps["count"], steps["median"]["dispatches"]) == (count, 19)


REQUEST = "submit prefill 40 sync repeat 12 [ launch a launch b sync sleep_us 2000 ]"


def test_the_prefill_of_a_request_to_an_idle_server_is_timed():
    with (
        serving(f"{REQUEST} say idle read {REQUEST} read") as server,
        asking(server, "--steps", 5, after="idle") as asker,
    ):
        assert asker.wait(60) == 0
    kernels = {kernel["name"]: kernel["timed_count"] for kernel in report("t")["kernels"]}
    assert (kernels["prefill"], kernels["a"]) == (40, report("t")["steps"]["count"])


@pytest.mark.parametrize("ending", ["gave up", "interrupted"])
def test_what_has_come_is_kept(ending):
    limit = ["--timeout", 2] if ending == "gave up" else []
    with (
        serving("read repeat 4 [ step launch a sync ] say idle read") as server,
        asking(server, "--steps", 100, *limit) as asker,
    ):
        server.stdout.readline()
        if not limit:
            asker.send_signal(signal.SIGINT)
        assert asker.wait(60) == 3
        assert re.search(f"{ending}.* after 4 of 100 steps", asker.stderr.read())
    assert timed("t") == 4


EARLIER = "allocate 1 4096 repeat 30000 [ launch early sync ] say ready read"


@contextlib.contextmanager
def stopped(asker):
    asker.send_signal(signal.SIGSTOP)
    os.waitpid(asker.pid, os.WUNTRACED)
    try:
        yield
    finally:
        asker.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(
    ("launcher", "words", "signal_number"),
    [
        ("on_demand", ["--seconds", 600], signal.SIGTERM),
        ("on_demand", ["--when-slow", 1000], signal.SIGKILL),
        *[
            (launcher, ["--steps", 100], signal.SIGKILL)
            for launcher in (*LAUNCHERS, "small_ring", "own_trace")
        ],
    ],
)
def test_what_had_come_outlasts_a_killed_program_and_its_launcher(
    launcher, words, signal_number, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(Path("server").resolve()))  # for the folder of `stat`
    with (
        serving(f"{EARLIER} repeat 4 [ step launch a sync ] say idle read", launcher) as server,
        asking(server, *words, after="ready") as asker,
    ):
        assert server.stdout.readline() == "idle\n"
        with stopped(asker):
            os.kill(server.program_pid, signal_number)
            server.communicate()
        assert asker.wait(60) == 3
        assert re.search(r"the program ended .* 4 (of 100 )?steps", asker.stderr.read())
    summary = report("t", status=3)
    assert {kernel["name"]: kernel["count"] for kernel in summary["kernels"]} == {"a": 4}
    assert summary["memory"]["peak_bytes"] == 4096 and not summary["complete"]
    assert files() == ["server", "t"]


def test_a_segment_that_came_and_went_unseen_is_said_to_be_missing():
    steps = "repeat 4 [ step launch a sync ] say idle read step repeat 30000 [ launch b ]"
    with (
        serving(f"read {steps}", "small_ring") as server,
        asking(server, "--when-slow", 1000) as asker,
    ):
        assert server.stdout.readline() == "idle\n"
        with stopped(asker):
            server.communicate("\n")
        asker.wait(60)
        if "dropped the capture" in asker.stderr.read():
            pytest.skip("the program took longer than the command's lease")
    summary = report("t", status=3)
    assert {kernel["name"]: kernel["count"] for kernel in summary["kernels"]}["a"] == 4
    assert "some of its records are missing" in " ".join(summary["warnings"])


@pytest.mark.parametrize("has_roofline", [True, False])
def test_it_gets_the_kept_ceilings_under_roofline_and_measures_none(has_roofline, monkeypatch):
    def ceilings(*words):
        done = gputally("capture", server.pid, "-o", "t", *words)
        (device,) = report("t", env={"XDG_CACHE_HOME": "/nonexistent"})["processes"][0]["devices"]
        return device, done.stderr

    flags = ["--on-demand", *["--roofline"] * has_roofline, "-o", "whole.gtally"]
    demo = [vulkan_demo(), "--tokens", "0"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    with started(GPUTALLY, "record", *flags, "--", *demo) as server:
        while server.poll() is None and not any(Path().glob("*/*.gtraw")):
            time.sleep(0.01)
        device, messages = ceilings("--steps", 2)
        kept = Path("cache/gputally/ceilings")
        assert not device["ceilings"] and not kept.exists()
        assert ("were not measured" in messages) == has_roofline
        name = f"{socket.gethostname()[:64]}-Vulkan-{device['name'][:120]}"
        kept.mkdir(parents=True)
        (kept / re.sub(r"[^A-Za-z0-9.-]", "_", name)).write_text(
            f"{int(time.time())} {7 * 10**9} {10**12} 0\n"
        )
        for words in (["--steps", 2], ["--last", "1h"]):
            found = ceilings(*words)[0]["ceilings"]
            assert (found and (found["gb_per_s"], found["borrowed"])) == (
                (7, False) if has_roofline else None
            )


def test_the_program_is_not_said_to_have_made_the_marks_of_a_capture():
    with serving(f"repeat 1000000 [ {LAYERS} sleep_us 1000 ]") as server:
        gputally("capture", server.pid, "--steps", 1, "-o", "t")
    assert "marked by the program or the capture" in gputally("report", "t").stdout


def test_a_killed_command_leaves_the_program_untimed():
    with (
        serving(f"hooks read {SERVER.format('')}") as server,
        asking(server, "--when-slow", 1000) as asker,
    ):
        assert server.stdout.readline() == "timing on\n"
        asker.kill()
        assert server.stdout.readline() == "timing off\n"


@pytest.mark.parametrize("launcher", ["attached", "on_demand"])
def test_a_slow_step_comes_with_its_neighbours_and_no_prefill_or_pause_is_one(launcher):
    token = "launch a launch b sleep_us 4000 sync"
    request = f"submit prefill 40 sleep_us 250000 sync repeat 14 [ {token} ]"
    slow = "launch a launch b sleep_us 400000 sync"
    script = f"read {request} sleep_us 700000 {request} {slow} repeat 30 [ {token} ] read"
    with serving(script, launcher) as server, asking(server, "--when-slow", 40) as asker:
        assert asker.wait(60) == 0
        assert re.search(r"around one that took (4|5)\d\d ms", asker.stderr.read())
    steps = report("t")["steps"]
    assert (steps["count"], timed("t")) == (21, 42)
    assert steps["slowest"][0]["wall_ns"] >= 400e6


def test_seconds_and_the_past():
    with serving(f"allocate 1 4096 {SERVER.format('step')}", "on_demand") as server:
        gputally("capture", server.pid, "--seconds", 0.3, "-o", "next")
        done = gputally("capture", server.pid, "--last", "200ms", "-o", "past")
        whole = gputally("capture", server.pid, "--last", "1h", "-o", "all")
    assert timed("next") >= 3 * report("next")["steps"]["count"] > 0
    past = report("past")
    assert f"captured {past['steps']['count']} step" in done.stderr
    assert past["complete"] and past["memory"]["peak_bytes"] == 4096
    assert "covers the last" in " ".join(past["warnings"])
    assert past["counters"]["dispatches"] > sum(kernel["count"] for kernel in past["kernels"])
    assert "goes back only" in whole.stderr


@pytest.mark.parametrize("mark", ["", "step"])
def test_the_past_books_the_pauses_at_its_edges_as_idle(mark):
    steps = f"repeat 20 [ {mark} launch a launch b sync ]"
    with serving(f"{steps} say ready read {steps} say ready read", "on_demand") as server:
        server.stdout.readline()
        since = time.monotonic()
        time.sleep(0.7)
        print(file=server.stdin, flush=True)
        server.stdout.readline()
        time.sleep(0.7)
        gputally(
            "capture", server.pid, "--last", f"{time.monotonic() - since - 0.1:.3f}s", "-o", "t"
        )
    summary = report("t")
    run = summary["run"]
    assert summary["steps"]["count"] == 20
    assert run["idle_ns"] >= 0.7e9 and run["other_ns"] < 0.1 * run["idle_ns"]


@pytest.mark.parametrize(
    ("launcher", "script", "words", "status", "message"),
    [
        ("full", f"repeat 50000 [ launch a ] say ready {SERVER.format('')}", [], 3, "--max-size"),
        ("stat", "launch a sync sleep_us 50000 say ready read", ["--last", "20ms"], 3, "no work"),
        ("stat", "say ready read", ["--seconds", "0.1"], 3, "no work"),
        ("attached", "say ready read", ["--last", "1s"], 2, "keeps no recording"),
    ],
)
def test_an_empty_capture_says_why_and_writes_nothing(launcher, script, words, status, message):
    with serving(script, launcher) as server:
        server.stdout.readline()
        done = gputally("capture", server.pid, "-o", "t", *words, status=status)
    assert message in done.stderr and files() == ["server"]


def test_every_busy_worker_is_captured_and_an_idle_parent_is_not_waited_for():
    worker = f"launch a say ready {SERVER.format('step')}"
    with serving(f"processes 2 [ {worker} ]", "on_demand") as server:
        assert [server.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
        done = gputally("capture", server.pid, "--steps", 2, "-o", "t")
    assert "2 steps of 2 processes" in done.stderr
    assert timed("t") == 12


def test_a_worker_that_ends_early_leaves_the_capture_short():
    worker = "fork [ launch a pid read repeat 3 [ step launch a sync ] ]"
    script = f"launch a sync {worker} {SERVER.format('step')}"
    with serving(script, "on_demand") as server:
        worker_pid = int(server.stdout.readline())
        with started(GPUTALLY, "capture", str(server.pid), "-n", "50", "-o", "t") as asker:
            await_request(server, worker_pid)
            print(file=server.stdin, flush=True)
            assert asker.wait(60) == 3
            assert "ended after 3 of 50 steps" in asker.stderr.read()


def test_the_past_is_counted_in_the_process_that_the_report_describes():
    script = "launch a sync fork [ repeat 30 [ step launch a sync ] say ready read ]"
    with serving(script, "stat") as server:
        server.stdout.readline()
        done = gputally("capture", server.pid, "--last", "1h", "-o", "t")
    assert report("t")["steps"]["count"] == 30 and "30 steps of 2 processes" in done.stderr


def test_with_no_pid_it_takes_the_only_program():
    unshare = (tool("unshare"), "-rpf", "--mount-proc")  # hides other tests' programs
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("this machine does not allow a private list of processes")
    script = f"""
        "$0" capture; echo $?
        mkfifo ready
        "$1" attach say 1 {SERVER.format("step")} > ready & read line < ready
        "$0" capture -o t; echo $?
        "$1" attach say 1 {SERVER.format("step")} > ready & read line < ready
        "$0" capture; echo $?
    """
    with started(*unshare, "sh", "-fc", script, GPUTALLY, program("scripted")) as shell:
        statuses, messages = shell.communicate(timeout=120)
    assert statuses.split() == ["2", "0", "2"]
    assert "no program of yours is running" in messages and "more than one program" in messages


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_a_request_that_is_given_up_does_not_block_the_next(signal_number):
    with serving(f"read {SERVER.format('step')}") as server:
        with started(GPUTALLY, "capture", str(server.pid), "-o", "first") as first:
            await_request(server)
            assert "already capturing" in gputally("capture", server.pid, status=2).stderr
            first.send_signal(signal_number)
            assert first.wait() == (3 if signal_number == signal.SIGINT else -signal.SIGKILL)
        print(file=server.stdin, flush=True)
        gputally("capture", server.pid, "--steps", 1, "-o", "second")
    assert timed("second") == 3
    assert signal_number == signal.SIGKILL or files() == ["second", "server"]


def test_an_idle_program_times_out_and_an_earlier_trace_stays():
    Path("t").write_text("earlier")
    with serving("read") as server:
        done = gputally("capture", server.pid, "--timeout", 1, "-o", "t", status=3)
    assert "gave up after 1 s" in done.stderr
    assert (files(), Path("t").read_text()) == (["server", "t"], "earlier")


@pytest.mark.parametrize(
    ("rest", "status", "message"),
    [
        ("", 3, "ended before any step"),
        ("kill", 3, "ended before any step"),
        ("repeat 3 [ step launch a sync ]", 3, "ended after 3 of 10 steps"),
        ("repeat 3 [ step launch a sync ] kill", 3, "ended after 3 of 10 steps"),
        ("start own step read", 2, "capture of its own"),
    ],
)
def test_a_program_that_cannot_give_the_steps(rest, status, message):
    with serving(f"read {rest}") as server, started(GPUTALLY, "capture", str(server.pid)) as asker:
        await_request(server)
        print(file=server.stdin, flush=True)
        assert asker.wait(60) == status
        assert message in asker.stderr.read()


def test_bad_input_gets_one_line():
    with started("sleep", "60") as plain, serving("read") as server:
        for words, message in [
            ([plain.pid], "not running under gputally"),
            ([2**31 - 1], "no running process"),
            (["abc"], "not a process's id"),
            ([1, 2], "at most one"),
            (["--steps", 0], "--steps takes"),
            (["--last", 30], "such as 30s"),
            (["--when-slow", 4242], "a PID goes before it"),
            (["--when-slow", "--seconds", 1], "give one of"),
            ([server.pid, "-o", "missing/t"], "missing/t"),
        ]:
            done = gputally("capture", *words, status=2)
            assert message in done.stderr and done.stderr.count("\n") == 1
