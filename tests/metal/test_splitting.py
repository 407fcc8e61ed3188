"""Time for each kernel: from an encoder of its own, and with --split-encoders."""

import json

import pytest
from harness import gputally, kernel_counts, report, run
from metal.standins import (
    COMMAND,
    DISPATCH_NS,
    TOKEN,
    UNMODIFIED,
    counters,
    durations_ns,
    played,
    rows,
    traits,
)

SPLIT = ("--split-encoders",)


def warnings(summary):
    return " ".join(summary["warnings"])


def timed(kind="kernel"):
    return [row for row in rows(kind) if row["duration_ns"]]


def log_of(done):
    """Each dispatch's state, and for each earlier dispatch whether it is sure to have finished."""
    return tuple(zip(*(line.split(" | ") for line in done.stdout.splitlines()), strict=True))


def logs(scenario, trait="", flags=SPLIT):
    """The stand-in's log of the program alone, and of it under `record`."""
    env = traits(f"logged,{trait}")
    recorded = gputally("record", "-o", "trace.gtally", *flags, "--", UNMODIFIED, scenario, env=env)
    return log_of(run(UNMODIFIED, scenario, env=env)), log_of(recorded)


def titles(summary):
    return [change["title"] for change in summary["verdict"]["changes"]]


def test_an_encoder_with_one_dispatch_gives_its_time_to_the_kernel():
    summary = played("many_encoders=3000")  # more than one buffer of samples holds
    assert durations_ns("kernel") == pytest.approx([DISPATCH_NS] * 3000, abs=10)
    assert (rows("pass"), summary["warnings"]) == ([], [])


def test_a_kernel_that_is_only_sometimes_alone_has_no_step_time_and_swells_no_share():
    summary = played("partly_alone=8")
    plain, last = (
        next(kernel for kernel in summary["kernels"] if kernel["name"] == name)
        for name in ("plain", "last")
    )
    assert (plain["step_ns"], plain["mean_ns"]) == (None, pytest.approx(DISPATCH_NS, abs=10))
    assert last["step_ns"] == pytest.approx(DISPATCH_NS, abs=10)
    assert last["step_share"] < 1 / 6
    assert "unknown for some dispatches" in warnings(summary)


@pytest.mark.parametrize("layers", [{}, {"MTL_DEBUG_LAYER": 1}])
@pytest.mark.parametrize("framework", ["mlx", "ggml", "pytorch"])
def test_splitting_times_every_kernel_and_counts_the_same(framework, layers):
    env = {**traits("slow"), **layers}
    whole = played(f"{framework}=6", env=env)
    summary = played(f"{framework}=6", flags=SPLIT, env=env)
    assert (counters(summary), kernel_counts(summary)) == (counters(whole), kernel_counts(whole))
    assert durations_ns("kernel") == pytest.approx([DISPATCH_NS] * 6 * len(TOKEN), abs=10)
    assert "serialised" in warnings(summary)
    assert "serialised" not in warnings(whole)
    assert "unknown" not in warnings(summary)
    by_start = sorted(rows("kernel"), key=lambda row: int(row["start_ns"]))
    assert [row["name"] for row in by_start] == TOKEN * 6


def test_each_dispatch_keeps_its_state_and_follows_all_before_it():
    (states, order), (split_states, split_order) = logs("bindings")
    assert split_states == states
    assert order[3] == "110"  # as written, it may run beside the dispatch before it
    assert split_order == tuple("1" * number for number in range(10))
    assert len(timed()) == 10
    for bound in ("b2=44332211", "b3=88776655", "s1=clamped+0*0[0.5,2.5]", "m1=64", "use=heap"):
        assert bound in states[3]


def test_a_debug_group_inside_an_encoder_can_begin_the_step_that_is_split():
    played("marked_inside=6", flags=(*SPLIT, "--capture", 4, "--step-marker", "token"))
    assert [row["step"] for row in timed()] == ["4"] * 3


def test_only_the_timed_steps_are_split():
    (_, order), (_, split_order) = logs("mlx=4", "slow", flags=(*SPLIT, "--capture", 3))
    changed = [i // len(TOKEN) + 1 for i in range(len(order)) if order[i] != split_order[i]]
    assert set(changed) == {3}


def test_shaders_that_really_run_give_the_same_results_when_split():
    bench = (COMMAND, "bench", "fusion", "--backend=metal", "--size=33", "--iterations=1", "--json")
    done = gputally("record", "-o", "trace.gtally", *SPLIT, "--", *bench, "--warmups=0")
    assert [row["verified"] for row in json.loads(done.stdout)["variants"]] == [True, True]
    summary = report("trace.gtally")
    assert summary["gpu"]["timed_dispatches"] == summary["counters"]["dispatches"]
    assert summary["counters"]["dispatches"] > summary["counters"]["commits"]


def test_a_call_that_cannot_be_carried_leaves_its_encoder_whole():
    (states, order), (split_states, split_order) = logs("private_state")
    assert (split_states, split_order[:3]) == (states, order[:3])
    assert [row["name"] for row in timed()] == ["parted"] * 2
    assert [row["name"] for row in timed("pass")] == ["private"]
    assert "the effect of setPrivateMode:" in warnings(report("trace.gtally"))


@pytest.mark.parametrize(
    ("trait", "cause", "timed_count"),
    [
        ("unsampled", "no timestamp counters", 0),
        ("fenceless", "refused a fence", 0),
        ("two_passes", "refused another encoder", 6),
    ],
)
def test_a_failure_to_split_has_its_cause_and_the_program_runs_on(trait, cause, timed_count):
    (states, order), (split_states, split_order) = logs("bindings", trait)
    assert split_states == states
    for before, after in zip(order, split_order, strict=True):
        assert int("0" + before, 2) & ~int("0" + after, 2) == 0
    assert len(timed()) == timed_count
    assert cause in warnings(report("trace.gtally"))


def test_what_has_no_sample_slot_stays_in_the_last_encoder():
    summary = played("plain=2100", "plain=2", flags=SPLIT, env=traits("one_sampler"))
    assert len(timed()) == 2047 + 2
    assert durations_ns("pass") == pytest.approx([53 * DISPATCH_NS], abs=10)
    assert "sample slots" in warnings(summary)


@pytest.mark.parametrize(
    ("scenario", "cause"), [("own_samples", "samples their counters"), ("metal4", "Metal 4")]
)
def test_encoders_that_cannot_be_sampled_are_left_alone(scenario, cause):
    assert cause in warnings(played(scenario, flags=SPLIT))


def test_an_indirect_command_buffer_gives_its_time_to_no_kernel():
    played("mixed_commands=0", is_complete=False)
    assert timed() == []
    played("mixed_commands=2", flags=SPLIT, is_complete=False)
    assert [row["name"] for row in timed()] == ["first", "second", "second"]


def test_splitting_leaves_no_object_behind():
    scenarios = ["bindings", "private_state", "mlx=2", "ggml=2", "abandoned=3", "objects"]
    alone = run(UNMODIFIED, *scenarios).stdout
    split = gputally("record", *SPLIT, "--", UNMODIFIED, *scenarios).stdout
    assert int(split) == int(alone) + 1  # the buffer of samples


@pytest.mark.parametrize("trait", ["", "unsampled"])
def test_the_advice_names_a_kernel_or_the_way_to_find_one(trait):
    changes = played("mlx_throttled=6", env=traits(f"heavy {trait}"))["verdict"]["changes"]
    assert not [change for change in changes if change["title"].startswith("Speed up")]
    assert sum("--split-encoders" in change["evidence"] for change in changes) == 1


def test_with_splitting_the_advice_names_kernels_and_not_their_command_buffers():
    found = titles(played("mlx_throttled=6", flags=SPLIT, env=traits("heavy")))
    named = {title.removeprefix("Speed up ") for title in found if "peed" in title}
    assert named and named <= {"norm", "mat_vec", "rope"}
