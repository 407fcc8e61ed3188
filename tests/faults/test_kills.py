"""SIGKILL at random moments never costs a dispatch whose submit had returned."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import GPUTALLY, gputally, kernel_counts, program, report

SUBMITS = 4000
KERNELS = 3  # in each submit
MOMENTS = 200
VICTIMS = ("program", "gputally", "both")


def start(folder, *script):
    folder.mkdir(exist_ok=True)
    command = [GPUTALLY, "record", "--", program("scripted"), *script]
    with (folder / "output").open("w") as output:
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def start_submitting(folder):
    token = ["submit", "k", KERNELS, "say", ".", "sync"]
    return start(folder, "pid", "repeat", SUBMITS, "[", *token, "]")


def wait_for_output(folder, text):
    deadline = time.monotonic() + 60
    while text not in (output := (folder / "output").read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.0005)
    return output


def kill(send, pid):
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS, for zombies
        send(pid, signal.SIGKILL)


def run_and_kill(folder, victim, delay_s, after_first_submit):
    """Returns how many submits had returned, and the report; or None if nothing had begun."""
    launcher = start_submitting(folder)
    pid = int(wait_for_output(folder, "\n").split()[0]) if victim == "program" else launcher.pid
    if after_first_submit:
        wait_for_output(folder, ".")
    time.sleep(delay_s)
    kill(os.killpg if victim == "both" else os.kill, pid)
    launcher.wait(timeout=60)
    returned = (folder / "output").read_text().count(".")
    has_begun = any(folder.glob("gputally.gtally*"))
    done = gputally("report", "--json", cwd=folder, status=None)
    kill(os.killpg, launcher.pid)
    if not has_begun and not returned:
        return None
    assert done.returncode in (0, 3), done.stderr
    return returned, json.loads(done.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("victim", VICTIMS)
def test_kills_at_random_moments(victim, tmp_path):
    began = time.monotonic()
    start_submitting(tmp_path / "undisturbed").wait()
    whole_run_s = time.monotonic() - began
    moments = random.Random(VICTIMS.index(victim))
    interrupted = 0
    for trial in range(MOMENTS):
        # Half count from the first submit, so that a slow start cannot use up every moment.
        after_first_submit = trial % 2
        delay_s = moments.random() ** (1 + 2 * after_first_submit) * min(whole_run_s, 0.1) * 1.1
        outcome = run_and_kill(tmp_path / str(trial), victim, delay_s, after_first_submit)
        if outcome is None:
            continue
        returned, summary = outcome
        held = kernel_counts(summary).get("k", 0)
        assert (summary["counters"]["dispatches"] or 0) >= held >= returned * KERNELS
        if held < SUBMITS * KERNELS:
            assert not summary["complete"]
            assert summary["warnings"]
        interrupted += 0 < returned < SUBMITS
    assert interrupted


def test_a_hang_shows_while_it_lasts_and_after_the_kill(tmp_path):
    launcher = start(tmp_path, "launch", "done", "sync", "launch", "stuck", "hang")
    try:
        wait_for_output(tmp_path, "hanging")
        live = report(status=3)
    finally:
        os.killpg(launcher.pid, signal.SIGKILL)
        launcher.wait()
    (folder,) = Path().glob("gputally.gtally.unfinished-*")
    for summary in (live, report(status=3), report(folder, status=3)):
        assert kernel_counts(summary) == {"done": 1, "stuck": 1}
        assert "scriptedSync" in json.dumps(summary["unfinished"]["waits"])
        assert "stuck" in json.dumps(summary["unfinished"]["work"])


def test_a_killed_run_leaves_the_earlier_trace_and_the_report_points_to_it(tmp_path):
    start(tmp_path, "launch", "earlier", "sync").wait()
    launcher = start(tmp_path, "launch", "later", "hang")
    wait_for_output(tmp_path, "hanging")
    os.killpg(launcher.pid, signal.SIGKILL)
    launcher.wait()
    summary = report()
    assert kernel_counts(summary) == {"earlier": 1}
    assert "unfinished-" in " ".join(summary["warnings"])
