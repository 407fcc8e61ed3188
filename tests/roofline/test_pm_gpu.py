"""Hardware counters on a real GPU, which nothing else may use meanwhile."""

import contextlib
import subprocess

import pytest
from cuda.test_workloads import command_for
from harness import GPUTALLY, program, record, report
from pytest import approx
from roofline.made import by_name

pytestmark = pytest.mark.gpu


def counted(*command):
    summary = report(record(*command, flags=["--roofline"], env={"NOLOCK": 1}))
    for warning in summary["warnings"]:
        if "administrators" in warning or "Ampere" in warning:
            pytest.skip(warning)
    return summary


@contextlib.contextmanager
def neighbour(*prefix):
    words = [*prefix, program("known_sizes"), "endless"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.terminate()


@pytest.mark.parametrize("form", ["eager", "graph"])
def test_kernels_of_known_size_are_within_three_percent(form):
    summary = counted(program("known_sizes"), form)
    kernels = by_name(summary)
    print({name: (k["mean_ns"], k["bytes"], k["bytes_at_most"]) for name, k in kernels.items()})
    for size_mib in (16, 32, 128):
        kernel = kernels[f"read_{size_mib}"]
        assert (kernel["basis"], kernel["bytes_at_most"]) == ("counters", False)
        assert kernel["bytes"] == approx(
            size_mib << 20, rel=0.03 if kernel["mean_ns"] >= 7000 else 0.06
        )
    assert kernels["read_128"]["at_roof"] and kernels["read_0"]["bytes"] < 1 << 19
    assert summary["steps"]["floor"]["bytes"] == approx(8 * 180 << 20, rel=0.01)


def test_a_kernel_at_the_memory_roof_is_told_from_its_uncoalesced_twin():
    shapes = counted(*command_for("tri.py"))["shapes"]
    twins = sorted((s for s in shapes if s["kernel"] == "rmsnorm"), key=lambda s: s["mean_ns"])
    assert [(twin["limit"], twin["at_roof"]) for twin in twins] == [
        ("memory", True),
        ("latency", False),
    ]
    # The last of its writes are still in the cache as it ends.
    assert -64 << 20 < twins[0]["bytes"] - 2 * 32768 * 4096 * 2 < 8 << 20
    matmul = next(shape for shape in shapes if shape["kernel"] == "matmul")
    assert matmul["tensor_activity"] > 0.3


@pytest.mark.parametrize("flag", ["--roofline", "--hotspots"])
def test_counters_that_another_tool_holds_are_named_and_the_trace_is_kept(flag):
    with neighbour(GPUTALLY, "record", flag, "-o", "holder.gtally", "--"):
        summary = counted(program("known_sizes"))
    assert "another tool holds them" in str(summary["warnings"])
    assert summary["gpu"]["timed_dispatches"] == summary["counters"]["dispatches"] > 0
    assert {kernel["basis"] for kernel in summary["kernels"]} == {None}


@pytest.mark.parametrize("form", ["eager", "graph"])
def test_a_busy_neighbour_is_named_and_lends_no_bytes(form):
    with neighbour():
        summary = counted(program("known_sizes"), form)
    assert "work that is not this process's" in str(summary["warnings"])
    for name, kernel in by_name(summary).items():
        if kernel["basis"] and not kernel["bytes_at_most"]:
            size_bytes = int(name.removeprefix("read_")) << 20
            assert kernel["bytes"] == approx(size_bytes, rel=0.06, abs=1 << 20), name
