"""CUPTI comes and goes a thousand times under real frameworks, which share the GPU."""

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import GPUTALLY, LIBRARY, ROOT, exported_rows, report

pytestmark = [pytest.mark.gpu, pytest.mark.slow]

PACKAGES = {"eager": "torch", "graph": "torch", "server": "torch", "jax": "jax"}
CYCLE_COUNT, STEPS_IN_A_CYCLE = 1000, 4
ENVIRONMENT = {
    "GPUTALLY_DETACH": "always",
    "GPUTALLY_LIBRARY": str(LIBRARY),
    "PYTHONPATH": str(ROOT / "python"),
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def launch(mode, trace):
    step_count = CYCLE_COUNT * STEPS_IN_A_CYCLE * 6 // 5  # a busy server skips some detaches
    words = [GPUTALLY, "record", "-o", trace, "--every", STEPS_IN_A_CYCLE, "--"]
    words += [sys.executable, Path(__file__).with_name("cycles.py"), mode, step_count]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(map(str, words), env={**os.environ, **ENVIRONMENT}, **pipes)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, launchers = tmp_path_factory.mktemp("cycles"), {}
    with contextlib.ExitStack() as stack:
        for mode, package in PACKAGES.items():
            if importlib.util.find_spec(package):
                launchers[mode] = stack.enter_context(launch(mode, folder / f"{mode}.gtally"))
                print(file=launchers[mode].stdin, flush=True)
        return {
            mode: (folder / f"{mode}.gtally", launcher.stdout.read(), launcher.wait())
            for mode, launcher in launchers.items()
        }


@pytest.mark.parametrize("mode", PACKAGES)
def test_a_thousand_captures_leave_results_and_memory_as_they_were(runs, mode):
    if mode not in runs:
        pytest.skip(f"{PACKAGES[mode]} is not installed")
    trace, output, status = runs[mode]
    assert status == 0
    outcome, summary = json.loads(output.splitlines()[-1]), report(trace)
    cycle_count = sum(row["name"] == "cuptiFinalize" for row in exported_rows(trace))
    print(mode, cycle_count, "cycles", outcome, summary["steps"]["timed_count"], "timed")
    assert summary["complete"] and not outcome["failures"]
    # CUPTI 13.0 keeps some each time. The GPU's figure is that of all the programs together.
    assert outcome["growth_bytes"] < cycle_count * (128 << 10)
    assert outcome["gpu_growth_bytes"] < len(runs) * CYCLE_COUNT * (1 << 20)
    assert cycle_count >= CYCLE_COUNT
    assert mode == "server" or summary["steps"]["timed_count"] >= CYCLE_COUNT
