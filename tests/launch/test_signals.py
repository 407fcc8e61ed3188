"""A signal reaches the program once, whoever it was sent to, and the trace is still saved."""

import os
import pty
import signal
import subprocess
import sys
import time

import pytest
from harness import GPUTALLY, gputally, needs_linux, program, report, run, tool, vulkan_demo

# Prints each signal that it gets. Signals are taken one at a time, so a repeat would show.
LISTENER = """
import signal
wanted = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted | {signal.SIGUSR2})
print("ready", flush=True)
while (number := signal.sigwait(wanted | {signal.SIGUSR2})) in wanted:
    print(int(number), flush=True)
"""


def start(*command, before=(), **options):
    return subprocess.Popen(
        [str(word) for word in (*before, GPUTALLY, "record", "--", *command)],
        **{"stdin": subprocess.PIPE, **options},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def assert_arrives_once(launcher, send, number):
    assert launcher.stdout.readline() == "ready\n"
    send(launcher.pid, number)
    assert launcher.stdout.readline() == f"{number.value}\n"
    launcher.send_signal(signal.SIGUSR2)
    assert launcher.stdout.read() == ""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGXCPU"])
def test_each_signal_arrives_once(send, name):
    with start(sys.executable, "-c", LISTENER) as launcher:
        assert_arrives_once(launcher, send, signal.Signals[name])
    assert launcher.returncode == 0


UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}


def test_every_signal_reaches_the_program():
    with start(sys.executable, "-c", LISTENER) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        for number in sorted(signal.valid_signals() - UNCATCHABLE - {signal.SIGUSR2}):
            launcher.send_signal(number)
            assert launcher.stdout.readline() == f"{int(number)}\n"
        launcher.send_signal(signal.SIGUSR2)
        assert launcher.stdout.read() == ""
    assert launcher.returncode == 0


@needs_linux("real-time signals")
def test_real_time_signals_queue():
    with start(sys.executable, "-c", LISTENER) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        for _ in range(5):
            launcher.send_signal(signal.SIGRTMIN)
        for _ in range(5):
            assert launcher.stdout.readline() == f"{int(signal.SIGRTMIN)}\n"
        launcher.send_signal(signal.SIGUSR2)
        assert launcher.stdout.read() == ""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_job_stops_and_continues_with_the_program(send, monkeypatch):
    # The leak checker stops the program as it exits, and waits for ever if a SIGCONT cancels that.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    command = [GPUTALLY, "record", program("scripted"), "launch", "k", "say", "ready", "read"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, preexec_fn=os.setpgrp, **pipes) as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        send(launcher.pid, signal.SIGTSTP)
        assert os.WSTOPSIG(os.waitpid(launcher.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        send(launcher.pid, signal.SIGCONT)
    assert launcher.returncode == 0
    assert report()["counters"]["dispatches"] == 1


def test_a_signal_arrives_once_even_where_gputally_is_slow_to_start():
    tracer = [tool("strace"), "-DD", "-o", os.devnull, "-e", "trace=clone"]
    delay = ["-e", "inject=clone:delay_enter=1000000:when=2"]  # of the fork after the program's
    if run(*tracer, *delay, "true", status=None).returncode:
        pytest.skip("this system allows no tracing")
    options = {"before": [*tracer, *delay], "env": {**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}}
    with start(sys.executable, "-c", LISTENER, **options) as launcher:
        assert_arrives_once(launcher, os.killpg, signal.SIGINT)


def test_ctrl_c_on_a_server_gives_a_whole_trace():
    demo = vulkan_demo()
    keyboard, terminal = pty.openpty()

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    with start(demo, "--tokens", 0, stdin=terminal, preexec_fn=take_terminal) as launcher:
        assert any("serving" in line for line in launcher.stdout)
        os.write(keyboard, b"\x03")
        launcher.stdout.read()
    os.close(keyboard)
    os.close(terminal)
    assert launcher.returncode == 128 + signal.SIGINT
    summary = report()
    assert summary["complete"]
    assert summary["counters"]["dispatches"] >= 40


def test_ctrl_c_on_a_hang_names_the_wait():
    with start(program("scripted"), "launch", "stuck", "hang") as launcher:
        assert launcher.stdout.readline() == "hanging\n"
        time.sleep(1.1)  # a younger wait was only interrupted
        launcher.terminate()
    assert len(report(status=3)["unfinished"]["waits"]) == 1


@needs_linux("/proc")
def test_inherited_dispositions_and_mask_are_kept():
    def unusual_signals():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2, signal.SIGCHLD})

    probe = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    alone = run(*probe, preexec_fn=unusual_signals).stdout
    assert gputally("record", "--", *probe, preexec_fn=unusual_signals).stdout == alone


def test_a_closed_stderr_loses_nothing():
    with start(program("scripted"), "launch", "k", "read", stderr=subprocess.PIPE) as launcher:
        launcher.stderr.close()
    assert launcher.returncode == 0
    assert report()["counters"]["dispatches"] == 1
