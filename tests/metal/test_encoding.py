"""Each way to make, encode and commit work."""

import signal

import pytest
from harness import gputally, kernel_counts, report, run, stat
from metal.standins import (
    BUFFER_NS,
    DISPATCH_NS,
    UNMODIFIED,
    counters,
    durations_ns,
    played,
    rows,
    traits,
)


def warnings(summary):
    return " ".join(summary["warnings"])


def test_work_that_is_never_committed_does_not_count():
    summary = played("abandoned=3000")
    assert kernel_counts(summary) == {"kept": 2}
    assert counters(summary) == [2, 1, 1, 1, 1]
    assert len(rows("pass")) == 1  # the abandoned encoders gave their sample slots back


def test_every_way_to_make_a_pipeline_names_it():
    done = gputally("record", "-o", "trace.gtally", "--", UNMODIFIED, "every_pipeline")
    assert done.stdout == "the function does not compile\n"
    names = ["reflected", "described", "later", "cached", "described_later"]
    assert kernel_counts(report("trace.gtally")) == {name: i + 1 for i, name in enumerate(names)}


def test_a_pipeline_from_a_private_method_has_its_label_and_never_anothers_name():
    found = kernel_counts(played("private_pipelines=20"))
    assert found == {"public": 20, "labelled": 20, "unnamed Metal kernel": 20}


def test_every_way_to_make_a_queue_or_a_buffer_counts():
    assert counters(played("every_queue")) == [3, 2, 2, 2, 2]
    assert [row["queue"] for row in rows("batch")] == ["queue 1", "uploads"]


def test_an_indirect_dispatch_counts_with_its_grid_unknown():
    played("indirect=3")
    shapes = [(row["name"], row["grid"], row["block"]) for row in rows("kernel")]
    assert shapes == [("sparse", "", "8 x 4 x 2")] * 3


@pytest.mark.parametrize("depth", [1, 100])
def test_a_dispatch_has_the_innermost_debug_group(depth):
    played(f"groups={depth}", env=traits("unsampled"))  # so the rows are in their order
    found = [(row["name"], row["label"] or "none") for row in rows("kernel")]
    assert found == [(name, name) for name in ("none", "inner", "inner", "outer", "outer", "none")]


def test_a_debug_group_can_mark_steps():
    steps = played("marked=5", flags=("--step-marker", "token", "--capture", 3))["steps"]
    assert (steps["source"], steps["count"], steps["median"]["syncs"]) == ("marks", 5, 2)
    assert [row["step"] for row in rows("batch")] == ["3", "3"]


def test_one_thread_can_have_many_encoders_open():
    assert kernel_counts(played("interleaved=9")) == {f"k{n}": n for n in range(1, 10)}


@pytest.mark.parametrize("pace", ["", "instant"])
def test_threads_whose_buffers_are_freed_during_their_commit(pace):
    summary = played("threads=4", env=traits(pace))
    assert counters(summary) == [3600, 1200, 0, 0, 0]
    assert durations_ns("batch") == pytest.approx([BUFFER_NS + 3 * DISPATCH_NS] * 1200, abs=2)


def test_work_that_is_running_at_the_exit_is_timed():
    played("unawaited=2000")
    assert durations_ns("batch") == pytest.approx([BUFFER_NS + 2000 * DISPATCH_NS], abs=2)


def test_a_killed_program_keeps_what_it_did():
    summary = played("killed=4", is_complete=False, status=128 + signal.SIGKILL)
    assert (kernel_counts(summary), len(rows("batch"))) == ({"plain": 4}, 1)


@pytest.mark.parametrize("env", [traits("unsampled"), {"GPUTALLY_METAL_ENCODER_TIMES": 0}])
def test_without_counters_only_command_buffers_are_timed(env):
    played("plain=3", env=env)
    assert (len(rows("batch")), len(rows("pass"))) == (1, 0)


def test_encoders_beyond_the_limit_are_counted_and_said_to_be_untimed():
    summary = played("many_encoders=2060", env=traits("one_sampler"))
    assert summary["counters"]["dispatches"] == 2060
    assert summary["gpu"]["timed_dispatches"] == 2048
    assert "no sample slot" in warnings(summary)


def test_an_empty_encoder_does_not_take_the_time_that_its_slot_last_held():
    played("empty_encoders=5")
    assert (len(rows("kernel")), rows("pass")) == (5, [])


def test_the_programs_own_samples_are_left_alone():
    done = gputally("record", "-o", "trace.gtally", "--", UNMODIFIED, "own_samples")
    assert int(done.stdout) == 3 * DISPATCH_NS * 2 // 5
    assert (report("trace.gtally")["gpu"]["timed_dispatches"], rows("pass")) == (1, [])


@pytest.mark.parametrize(
    ("trait", "reason"), [("untimed", "Metal gave no times"), ("reversed", "reversed")]
)
def test_times_that_metal_spoils_are_unknown_and_said_to_be(trait, reason):
    summary = played("plain=3", env=traits(f"{trait},unsampled"), is_complete=trait == "untimed")
    assert (summary["gpu"]["busy_ns"], summary["counters"]["dispatches"]) == (None, 3)
    assert reason in warnings(summary)


@pytest.mark.parametrize(("pace", "waits"), [("slow", 6), ("instant", 0)])
def test_metal_4_is_counted_named_and_timed_by_commit(pace, waits):
    summary = played("metal4=6", env=traits(pace))
    assert counters(summary) == [30, 6, 0, waits, 6]
    assert [(row["name"], row["label"], row["grid"]) for row in rows("kernel")] == [
        ("groups", "direct", "1 x 1 x 1"),
        ("groups", "direct", "1 x 1 x 1"),
        ("threads", "direct", "3 x 1 x 1"),
        ("indirect_groups", "", ""),
        ("indirect_threads", "", ""),
    ] * 6
    assert durations_ns("batch") == pytest.approx([BUFFER_NS + 5 * DISPATCH_NS] * 6, abs=2)


def test_a_metal_4_commit_with_its_own_options_keeps_them_and_is_not_timed():
    done = gputally("record", "-o", "trace.gtally", "--", UNMODIFIED, "metal4_feedback=3")
    assert done.stdout == "feedback\n" * 3
    summary = report("trace.gtally")
    assert (summary["counters"]["dispatches"], summary["gpu"]["busy_ns"]) == (15, None)
    assert "counted but not timed" in warnings(summary)


def test_work_counts_once_where_every_layers_classes_are_hooked():
    env = {"MTL_DEBUG_LAYER": 1, "MTL_CAPTURE_ENABLED": 1}
    summary = played("every_layer=5", env=env)
    assert counters(summary) == [15, 3, 3, 3, 3]
    assert (len(rows("batch")), len(rows("pass"))) == (3, 3)


@pytest.mark.parametrize(
    ("trait", "reason"),
    [
        ("missing", "does not exist"),
        ("forwarded", "is forwarded"),
        ("retyped", "has an unexpected signature"),
    ],
)
def test_a_hook_skips_a_method_that_is_not_as_expected(trait, reason):
    summary = played("plain=3", env=traits(trait), is_complete=False)
    assert counters(summary) == [3, 1, 1, 1, 1]
    assert f"Encoder dispatchThreads:threadsPerThreadgroup:] {reason}" in warnings(summary)


def test_a_method_that_was_left_alone_still_works():
    summary = played("pytorch=1", env=traits("retyped"), is_complete=False)
    assert kernel_counts(summary) == {"norm": 4, "mat_vec": 4, "argmax": 1}
    assert summary["gpu"]["busy_ns"] == pytest.approx(2 * BUFFER_NS + 14 * DISPATCH_NS, abs=100)


def test_the_probe_keeps_no_object_beyond_its_one_buffer_of_samples():
    scenarios = [
        "mlx=3",
        "ggml=3",
        "pytorch=3",
        "metal4=3",
        "abandoned=3",
        "own_samples",
        "objects",
    ]
    alone = run(UNMODIFIED, *scenarios).stdout.split()[-1]
    recorded = gputally("record", "--", UNMODIFIED, *scenarios).stdout.split()[-1]
    assert int(recorded) == int(alone) + 1


def test_a_program_that_makes_no_metal_call_is_left_alone():
    assert gputally("record", "--", UNMODIFIED, "objects").stdout == "0\n"
    assert stat(UNMODIFIED, "objects")["processes"] == []


@pytest.mark.parametrize(
    ("scenarios", "rule"),
    [
        (["late_handler"], "no handler is added after the commit"),
        (["second_commit"], "a command buffer is committed once"),
        (["sample_inside"], "counters are not sampled inside an encoder"),
        (["start_capture", "stop_capture", "start_capture"], "a capture's path does not exist"),
    ],
)
def test_a_programs_misuse_fails_for_its_own_reason(scenarios, rule):
    env = {"MTL_CAPTURE_ENABLED": 1} if "start_capture" in scenarios else {}
    done = gputally("record", "--", UNMODIFIED, *scenarios, env=env, status=128 + signal.SIGABRT)
    assert f"stand-in Metal: {rule}" in done.stderr


def test_a_command_buffers_time_is_not_counted_again_with_its_encoders():
    shares = {work["kind"]: work["share"] for work in played("plain=3")["other_work"]}
    inside = 3 * DISPATCH_NS / (BUFFER_NS + 3 * DISPATCH_NS)
    assert shares == pytest.approx({"batch": 1, "pass": inside}, abs=1e-3)


def test_an_untimed_metal_4_commit_has_its_time_as_a_whole():
    timed, untimed = (played("metal4=6", flags=flags)["steps"] for flags in ((), ["--on-demand"]))
    assert untimed["timed_count"] == 0
    assert untimed["gpu_bound"]["median_ns"] == pytest.approx(timed["median"]["busy_ns"], abs=100)
