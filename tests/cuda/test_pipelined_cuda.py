import contextlib
import importlib.util
import itertools
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pipelined
import pytest
from harness import GPUTALLY, gputally, program, report

SHAPES = {"eager": "gpu", "graph": "gpu", "slow_host": "host"}
FLAGS = {
    "full": [],
    "capture": ["--capture", "20"],
    "every": ["--every", "6"],
    "outside": ["--on-demand"],
}


@pipelined.each_mode
@pytest.mark.parametrize("scenario", ["pipelined", "pipelined_graph"])
def test_a_pipelined_loop_reads_alike_however_it_is_timed(driver, scenario, mode):
    summary = pipelined.check([program("cuda_now"), scenario], mode, 2)
    longest_ns = {kernel["name"]: kernel["max_ns"] for kernel in summary["kernels"]}
    assert longest_ns == pytest.approx({"tick": 10e6, "tock": 30e6}, rel=0.1)


def test_records_go_off_soon_after_a_graph_that_was_in_flight(standin):
    env = {"STANDIN_FAULT": "call_counts", "STEP_COUNT": 16}
    done = gputally("record", "--capture", 3, "--", program("cuda_now"), "pipelined_graph", env=env)
    callbacks, _, records, _ = done.stdout.splitlines()[-1].split()
    assert int(callbacks) == 1 and int(records) <= 2 * 6


def decode(launcher, mode, trace):
    """Lets a loaded program run. Returns its checksum, and its own time for each step."""
    print(file=launcher.stdin, flush=True)
    since_ns = 0
    if mode == "outside":
        gputally("capture", launcher.pid, "--steps", 1, "-o", f"{trace}.first")  # loads CUPTI
        since_ns = time.monotonic_ns()
        gputally("capture", launcher.pid, "--steps", 4, "-o", trace)
        time.sleep(0.1)
    output = json.loads(launcher.communicate()[0])
    assert launcher.returncode == 0
    clock_ns = [time_ns for time_ns in output["clock_ns"][4:] if time_ns > since_ns]
    return output["checksum"], [end - start for start, end in itertools.pairwise(clock_ns)]


@pytest.fixture(scope="module")
def pytorch_runs(tmp_path_factory):
    """The programs load side by side, which is most of their time, and then run one at a time."""
    if not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    folder, script = tmp_path_factory.mktemp("runs"), Path(__file__).with_name("torch_pipelined.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    launchers, runs = {}, {}
    with contextlib.ExitStack() as stack:
        for shape, mode in itertools.product(SHAPES, FLAGS):
            trace = folder / f"{shape}-{mode}.gtally"
            whole = f"{trace}.whole" if mode == "outside" else trace
            words = [GPUTALLY, "record", "-o", whole, *FLAGS[mode], "--", sys.executable, script]
            launcher = stack.enter_context(subprocess.Popen([*words, shape], **pipes))
            launchers[shape, mode] = launcher, trace
        for launcher, _ in launchers.values():
            assert launcher.stdout.readline() == "ready\n"
        for (shape, mode), (launcher, trace) in launchers.items():
            runs[shape, mode] = (trace, *decode(launcher, mode, trace))
    return runs


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.parametrize("mode", FLAGS)
@pytest.mark.parametrize("shape", SHAPES)
def test_pipelined_pytorch_agrees_with_full_timing_and_its_own_clock(pytorch_runs, shape, mode):
    trace, checksum, own_ns = pytorch_runs[shape, mode]
    full_trace, full_checksum, _ = pytorch_runs[shape, "full"]
    summary, full = report(trace), report(full_trace)
    step, usual_ns = summary["steps"]["median"], statistics.median(own_ns)
    print(shape, mode, step["wall_ns"], "by its own clock", usual_ns, min(own_ns), max(own_ns))
    assert summary["complete"] and checksum == full_checksum
    assert summary["verdict"]["bound"] == full["verdict"]["bound"] == SHAPES[shape]
    assert step["dispatches"] == full["steps"]["median"]["dispatches"]
    assert step["wall_ns"] == pytest.approx(full["steps"]["median"]["wall_ns"], rel=0.1)
    assert step["wall_ns"] == pytest.approx(usual_ns, rel=0.1)
    # A drained step takes twice as long. CUPTI drains one as it attaches, and one as it detaches.
    drained_count = sum(each_ns > 1.7 * usual_ns for each_ns in own_ns)
    assert drained_count <= (0 if mode == "full" else 2)
