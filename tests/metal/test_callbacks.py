"""MLX's limit on buffers in flight, and gpu.cpp's spin on Dawn's callbacks."""

from pathlib import Path

import pytest
from harness import gputally, kernel_counts, report, stat
from metal.standins import DISPATCH_NS, UNMODIFIED, played, rows, traits

THROTTLED = ("--", UNMODIFIED, "mlx_throttled=8")
BEHIND = traits("heavy")


def test_mlxs_back_pressure_is_a_wait_and_its_empty_commits_are_no_commits():
    empty_count = int(gputally("record", "-o", "trace.gtally", *THROTTLED, env=BEHIND).stdout)
    summary = report("trace.gtally")
    assert empty_count >= summary["inferred_stalls"]["count"] > 0
    assert (summary["counters"]["commits"], summary["counters"]["wait_points"]) == (56, 8)
    assert summary["counters"]["waits"] > 1  # the last token's read is one in any case


def test_a_budget_from_a_gpu_that_keeps_up_holds_on_one_that_does_not():
    gputally("check", "budget.ini", "--update", *THROTTLED, env=traits("instant"))
    assert "commits = 7\n" in Path("budget.ini").read_text()
    gputally("check", "budget.ini", *THROTTLED, env=BEHIND)


def test_a_token_has_one_wait_point_where_the_gpu_catches_up():
    summary = stat(UNMODIFIED, "mlx_catching_up=9", env=BEHIND)
    assert (summary["counters"]["wait_points"], summary["steps"]["worst"]["wait_points"]) == (9, 1)


def test_mlxs_polls_in_passing_leave_a_round_a_whole_token():
    played("mlx_throttled=8", flags=("--capture", 4, "--split-encoders"), env=BEHIND)
    timed = [row for row in rows("kernel") if row["duration_ns"]]
    # Where a busy host lets the GPU catch up, two wait points meet, and the next round is longer.
    assert len(timed) in (240, 480) and timed[0]["name"] == "embed"


def test_a_buffer_that_holds_anything_is_a_commit():
    assert stat(UNMODIFIED, "other_commands")["counters"]["commits"] == 12


def test_gpu_cpp_has_separate_kernels_with_their_times_and_steps():
    summary = played("gpu_cpp=10")
    assert list(kernel_counts(summary).values()) == [10] * 3
    for kernel in summary["kernels"]:
        assert kernel["shared_name"] == "dawn_entry_point"
        assert kernel["step_ns"] == pytest.approx(DISPATCH_NS, abs=10)
    assert (summary["steps"]["count"], summary["steps"]["median"]["dispatches"]) == (10, 3)
    assert summary["counters"]["waits"] is None  # a spin on memory leaves no trace


@pytest.mark.parametrize("pace", ["", "instant"])
def test_gpu_cpps_spins_end_rounds_for_a_capture(pace):
    summary = played("gpu_cpp=10", flags=("--capture", "13-18"), env=traits(pace))
    steps = [row["step"] for row in rows("kernel") if row["duration_ns"]]
    assert steps == ["5"] * 3 + ["6"] * 3
    assert "never came" not in " ".join(summary["warnings"])
