"""Decoding loops in the manner of MLX, ggml and PyTorch, through every command."""

import collections
import json
from pathlib import Path

import pytest
from harness import gputally, kernel_counts, stat
from metal.standins import (
    BUFFER_NS,
    DISPATCH_NS,
    TOKEN,
    UNMODIFIED,
    counters,
    durations_ns,
    played,
    rows,
    traits,
)

TOKENS = 12
KERNELS = {name: count * TOKENS for name, count in collections.Counter(TOKEN).items()}

# The five counters for the run, and then for a step. MLX ends with one empty commit and a sync.
EXPECTED = {
    "mlx": ([168, 37, 1, 13, 13], [14, 3, 0, 1, 1]),
    "ggml": ([168, 36, 12, 12, 12], [14, 3, 1, 1, 1]),
    "pytorch": ([168, 24, 12, 12, 12], [14, 2, 1, 1, 1]),
}
LAYERS = {
    "bare": {},
    "validation": {"MTL_DEBUG_LAYER": 1},
    "both": {"MTL_DEBUG_LAYER": 1, "MTL_CAPTURE_ENABLED": 1},
}

each_framework = pytest.mark.parametrize("framework", EXPECTED)


@each_framework
@pytest.mark.parametrize("layers", LAYERS)
def test_counts_names_and_steps(framework, layers):
    summary = played(f"{framework}={TOKENS}", env={**traits("slow"), **LAYERS[layers]})
    whole, step = EXPECTED[framework]
    assert counters(summary) == whole
    assert counters({"counters": summary["steps"]["median"]}) == step
    assert summary["steps"]["count"] == TOKENS
    assert kernel_counts(summary) == KERNELS
    (device,) = summary["processes"][0]["devices"]
    assert (device["name"], device["api"]) == ("Stand-in GPU", "Metal")
    assert len(rows("batch")) == whole[1]


@each_framework
def test_stat_counts_the_same_and_times_nothing(framework):
    summary = stat(UNMODIFIED, f"{framework}={TOKENS}", env=traits("slow"))
    assert counters(summary) == EXPECTED[framework][0]
    assert summary["gpu"]["busy_ns"] is None


def test_a_fast_gpu_takes_mlxs_waits_and_leaves_its_wait_points():
    assert counters(played(f"mlx={TOKENS}", env=traits("instant"))) == [168, 37, 1, 1, 13]


@pytest.mark.parametrize(
    ("scenario", "pace"),
    [
        ("mlx_ahead", "slow"),
        ("mlx_ahead", "instant"),
        ("mlx_ahead", ""),
        ("mlx_just_ahead", "slow"),
    ],
)
def test_a_token_that_is_read_late_has_one_wait_point_at_any_pace(scenario, pace):
    found = stat(UNMODIFIED, f"{scenario}={TOKENS}", env=traits(pace))["counters"]
    assert (found["dispatches"], found["wait_points"]) == (168, TOKENS + 1)
    if scenario == "mlx_just_ahead":  # only the last token and the sync stall
        assert found["waits"] == 2


def test_the_drain_after_an_unread_last_token_cannot_make_a_budget_flake():
    program = ("--", UNMODIFIED, f"mlx_unread={TOKENS}")
    gputally("check", "budget.ini", "--update", *program, env=traits("slow"))
    gputally("check", "budget.ini", *program, env=traits("instant"))


def test_each_token_has_one_wait_point_where_the_gpu_only_sometimes_keeps_up():
    steps = stat(UNMODIFIED, f"mlx_uneven={TOKENS}", env=traits("slow"))["steps"]["list"]
    assert [step["wait_points"] for step in steps][: TOKENS - 1] == [1] * (TOKENS - 1)


def test_launch_sizes_and_pipeline_limits():
    played("ggml=2")
    shown = json.loads(gputally("kernels", "trace.gtally", "--json").stdout)["kernels"]
    found = {
        kernel["name"]: (
            [(launch["grid"], launch["block"]) for launch in kernel["launches"]],
            [kernel[key] for key in ("max_threads", "simd_width", "shared_bytes", "registers")],
        )
        for kernel in shown
    }
    assert found == {
        "embed": ([([16, 1, 1], [256, 1, 1])], [1024, 32, 0, None]),
        "norm": ([([1, 1, 1], [1024, 1, 1])], [1024, 32, 4096, None]),
        "mat_vec": ([([512, 3, 2], [32, 2, 1])], [832, 32, 0, None]),
        "rope": ([([4, 5, 1], [32, 8, 1])], [1024, 32, 0, None]),  # 100 x 33 threads, rounded up
        "argmax": ([([1, 1, 1], [512, 1, 1])], [1024, 32, 0, None]),
    }


def test_ggmls_threads_and_debug_groups_are_kept():
    played("ggml=1")
    assert len({row["thread"] for row in rows("commit")}) == 3
    labels = collections.Counter((row["label"], row["name"]) for row in rows("kernel"))
    assert labels == {
        ("ends", "embed"): 1,
        ("ends", "argmax"): 1,
        **{("layers", name): 4 for name in ("norm", "mat_vec", "rope")},
    }


def test_command_buffers_and_encoders_are_timed_and_kernels_are_not():
    summary = played("pytorch=3")
    buffers_ns = [BUFFER_NS + count * DISPATCH_NS for count in (6, 8)] * 3
    assert durations_ns("batch") == pytest.approx(buffers_ns, abs=2)
    encoders_ns = [count * DISPATCH_NS for count in (2, 4, 4, 4)] * 3
    assert durations_ns("pass") == pytest.approx(encoders_ns, abs=10)
    assert [row["name"] for row in rows("pass")] == ["graph", *["coalesced"] * 3] * 3
    first_buffer, first_encoder = (int(rows(kind)[0]["start_ns"]) for kind in ("batch", "pass"))
    assert first_encoder - first_buffer == pytest.approx(BUFFER_NS, abs=100)

    assert summary["gpu"]["busy_ns"] == pytest.approx(sum(buffers_ns), abs=100)
    assert (summary["gpu"]["timed_dispatches"], summary["gpu"]["kernel_ns"]) == (0, None)
    assert {kernel["total_ns"] for kernel in summary["kernels"]} == {None}
    assert "time per kernel is unknown" in " ".join(
        gputally("report", "trace.gtally").stdout.split()
    )


@each_framework
def test_a_capture_times_one_step_and_counts_all(framework):
    summary = played(f"{framework}={TOKENS}", flags=("--capture", 8), env=traits("slow"))
    whole, step = EXPECTED[framework]
    assert counters(summary) == whole
    assert [row["step"] for row in rows("batch")] == ["8"] * step[1]
    assert summary["gpu"]["busy_ns"] == pytest.approx(
        14 * DISPATCH_NS + step[1] * BUFFER_NS, abs=100
    )
    steps = summary["steps"]
    assert steps["gpu_bound_exact"] and steps["timed_count"] == 1
    assert steps["gpu_bound"]["median_ns"] == pytest.approx(summary["gpu"]["busy_ns"], abs=100)


@each_framework
def test_a_budget_holds_and_catches_one_dispatch_more(framework):
    command = ("--", UNMODIFIED, f"{framework}={TOKENS}")
    gputally("check", "budget.ini", "--update", *command)
    gputally("check", "budget.ini", *command, env=traits("slow"))
    Path("tight.ini").write_text("[step]\ndispatches = 13\n")
    assert "over by 1" in gputally("check", "tight.ini", *command, status=1).stdout


def test_a_step_that_is_one_commit_is_told_to_commit_early():
    summary = played(f"gpt_oss={TOKENS}", env=traits("heavy"))
    assert summary["gpu"]["timed_dispatches"] == summary["counters"]["dispatches"] == 42 * TOKENS
    assert "commit the first dispatches early" in json.dumps(summary["verdict"]["changes"])
    for other in ("ggml", "tinygrad"):
        assert "dispatches early" not in json.dumps(played(f"{other}={TOKENS}")["verdict"])


def test_untimed_kernels_of_the_steps_are_listed_before_those_of_the_prompt():
    played("prompted=40", env=traits("heavy"))
    shown = gputally("report", "trace.gtally", "--top", 10).stdout
    listed = [line.split()[0] for line in shown.splitlines() if line.startswith("  mat_")]
    assert listed == ["mat_vec", "mat_mat"]


def test_a_gpu_bound_step_is_first_told_to_find_its_kernels():
    verdict = played(f"gpt_oss={TOKENS}", env=traits("heavy unsampled"))["verdict"]
    if verdict["bound"] != "gpu":
        pytest.skip("the machine is too busy for the host to keep up")
    assert [change["kind"] for change in verdict["changes"]][:2] == ["kernel", "wait"]
