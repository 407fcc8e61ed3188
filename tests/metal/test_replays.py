"""Indirect command buffers, from which tinygrad's JIT replays its kernels."""

import json

import pytest
from harness import gputally, kernel_counts, run, stat
from metal.standins import DISPATCH_NS, UNMODIFIED, counters, played, rows, traits

SPLIT = ("--split-encoders",)
TOKEN = ["norm", "attend", "mat_vec"] * 2


@pytest.mark.parametrize("scenario", ["tinygrad", "tinygrad_on_m1"])
def test_each_replay_counts_what_the_host_wrote_and_no_empty_dispatch(scenario):
    summary = played(f"{scenario}=8")
    assert counters(summary) == counters(stat(UNMODIFIED, f"{scenario}=8")) == [48, 8, 8, 8, 8]
    assert kernel_counts(summary) == dict.fromkeys(TOKEN, 16)
    assert summary["steps"]["count"] == 8
    assert [row["grid"] for row in rows("kernel")[1::6]] == [f"{n} x 1 x 1" for n in range(1, 9)]


@pytest.mark.parametrize("flags", [(), SPLIT])
def test_ranges_threads_threadgroup_memory_and_inherited_pipelines(flags):
    played("every_command", flags=flags)
    assert sorted(
        (row["name"], row["grid"], bool(row["duration_ns"])) for row in rows("kernel")
    ) == [
        ("inherited", "5 x 1 x 1", True),
        ("own", "4 x 1 x 1", False),
        ("own", "7 x 1 x 1", False),
    ]
    shown = json.loads(gputally("kernels", "trace.gtally", "--json").stdout)["kernels"]
    launches = [launch for kernel in shown for launch in kernel["launches"]]
    assert sorted(launch["dynamic_shared_bytes"] for launch in launches) == [0, 0, 96]


def test_splitting_times_each_command():
    played("tinygrad=3", flags=SPLIT)
    assert [row["name"] for row in rows("kernel")] == TOKEN * 3
    assert [int(row["duration_ns"]) for row in rows("kernel")] == pytest.approx(
        [DISPATCH_NS] * 18, rel=0.05
    )


@pytest.mark.parametrize("trait", ["", "two_passes"])
def test_split_commands_keep_their_order_and_resources(trait):
    env = traits(f"logged,{trait}")
    split = gputally("record", *SPLIT, "--", UNMODIFIED, "tinygrad=1", env=env)
    assert split.stdout == run(UNMODIFIED, "tinygrad=1", env=env).stdout != ""


def test_empty_dispatches_are_never_parted_from_the_commands_that_need_them():
    summary = played("tinygrad_on_m1=3", flags=SPLIT)
    assert "pipelines resident" in " ".join(summary["warnings"])
    assert len(rows("pass")) == 3


@pytest.mark.parametrize(
    "scenario", [*(f"unknown_commands={why}" for why in range(1, 9)), "metal4_indirect_commands"]
)
def test_commands_that_the_gpu_may_write_make_the_trace_incomplete(scenario, tmp_path):
    summary = played(scenario, is_complete=False)
    assert summary["lost"]["uncounted_submissions"] == 1
    assert summary["counters"]["dispatches"] == 1
    assert "indirect command buffers" in " ".join(summary["warnings"])
    (tmp_path / "budget.ini").write_text("[total]\ndispatches = 5\n")
    gputally("check", "budget.ini", "trace.gtally", status=3)


def test_the_same_commands_count_where_nothing_rewrites_them():
    assert played("unknown_commands=0")["counters"]["dispatches"] == 3


def test_a_few_kernels_that_ran_alone_do_not_stand_for_the_replayed_ones():
    summary = played("plain=1", "tinygrad=12", env=traits("heavy"))
    assert summary["gpu"]["timed_dispatches"] == 1
    assert summary["steps"]["median"]["kernel_ns"] is None
    shown = gputally("report", "trace.gtally").stdout
    assert shown.index("  mat_vec ") < shown.index("  plain ")
