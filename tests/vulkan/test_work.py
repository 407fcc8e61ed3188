"""What the layer counts and times. Each scenario also runs under the validation layer."""

import json
import re
from pathlib import Path

import pytest
from harness import gputally, kernel_counts, program, run, stat

# The scenario, and its dispatches and commits.
COUNTS = [
    ("mixed", 3, 1),
    ("vulkan_1_0", 3, 1),
    ("unsubmitted", 1, 1),
    ("long_buffer", 100, 1),
    ("indirect", 2, 1),
    ("resubmitted", 10, 5),
    ("simultaneous", 16, 6),
    ("secondaries", 12, 2),
    ("submit2", 3, 1),
    ("submit2_khr", 3, 1),
    ("wait_before_signal", 22, 22),
]


def end_ns(work):
    return int(work["start_ns"]) + int(work["duration_ns"])


def assert_in_sequence(works, slack_ns=0):
    for earlier, later in zip(works, works[1:]):
        assert end_ns(earlier) <= int(later["start_ns"]) + slack_ns


def test_pipeline_creation_is_on_the_timeline(scenario):
    loads = [row["name"] for row in scenario("mixed").events() if row["kind"] == "loading"]
    assert set(loads) == {"vkCreateComputePipelines"}


@pytest.mark.parametrize(("name", "dispatches", "commits"), COUNTS)
def test_every_dispatch_is_counted_and_timed(scenario, traits, name, dispatches, commits):
    recording = scenario(name, traits=traits)
    assert recording.printed("ran") == dispatches
    assert recording.counts("dispatches", "commits") == (dispatches, commits)
    assert recording.report["gpu"]["timed_dispatches"] == dispatches
    assert_in_sequence(recording.works())


@pytest.mark.parametrize(("name", "dispatches", "commits"), COUNTS[4:9])
def test_stat_gives_the_same_counts(name, dispatches, commits):
    summary = stat(program("vulkan_scenarios"), name)
    assert summary["counters"]["dispatches"] == sum(kernel_counts(summary).values()) == dispatches
    assert summary["counters"]["commits"] == commits
    assert summary["gpu"]["kernel_ns"] is None


@pytest.mark.parametrize("name", ["warmed", "resubmitted", "simultaneous", "secondaries"])
def test_time_goes_to_the_kernel_that_took_it(scenario, name):
    least = {kernel["name"]: kernel["min_ns"] for kernel in scenario(name).report["kernels"]}
    assert least["heavy"] > 4 * least["light"] > 0


def test_times_agree_with_the_programs_own_timestamps(scenario):
    recording = scenario("own_queries")
    own_ns = recording.printed("own_ns")
    assert own_ns / 2 < recording.report["gpu"]["kernel_ns"] <= own_ns * 1.001


def test_a_secondary_that_overwrites_its_own_timestamps_is_counted_as_lost(scenario):
    recording = scenario("secondaries_in_simultaneous", complete=False)
    assert recording.counts("dispatches") == (recording.printed("ran"),) == (12,)
    assert recording.report["lost"]["gpu_times"] == 4
    timed = [bool(work["duration_ns"]) for work in recording.works()]
    assert timed == [True, True, True, True, False, False] * 2


def test_shapes_follow_specialisation_and_indirect_grids_are_unknown(scenario):
    def shapes(name):
        return [
            (work["name"], re.findall(r"\d+", work["grid"]), re.findall(r"\d+", work["block"]))
            for work in scenario(name).works()
        ]

    assert shapes("mixed")[1] == ("heavy", ["16", "1", "1"], ["32", "2", "1"])
    assert shapes("indirect") == [
        ("light", [], ["8", "2", "1"]),
        ("based", ["3", "2", "1"], ["8", "2", "1"]),
    ]


def test_copies_and_fills_are_work_but_not_dispatches(scenario, traits):
    recording = scenario("copies", traits=traits)
    works = recording.works()
    assert [(work["kind"], work["name"], work["size_bytes"]) for work in works] == [
        ("fill", "vkCmdFillBuffer", "256"),
        ("copy", "vkCmdUpdateBuffer", "8"),
        ("copy", "vkCmdCopyBuffer", "128"),
        ("copy", "vkCmdCopyBuffer2", "64"),
    ]
    assert_in_sequence(works)
    assert recording.counts("dispatches", "commits") == (0, 1)


def test_images(scenario):
    works = scenario("images").works()
    names = ["vkCmdClearColorImage", "vkCmdBlitImage", "vkCmdCopyImageToBuffer"]
    assert [work["name"] for work in works] == names
    assert_in_sequence(works)


def test_a_multiview_pass_is_timed_and_a_suspended_one_is_left_alone(scenario):
    works = scenario("passes").works()
    assert [(work["kind"], bool(work["duration_ns"])) for work in works] == [
        ("pass", True),
        ("kernel", True),
        ("kernel", True),
        ("pass", False),
    ]


def test_names(scenario):
    names = [kernel["name"] for kernel in scenario("names").report["kernels"]]
    unnamed = {name for name in names if re.fullmatch(r"pipeline_[0-9a-f]{8}", name)}
    assert len(unnamed) == 2  # one shader, specialised in two ways
    assert set(names) - unnamed == {
        "from_module",
        "own_name",
        "later_name",
        'quote" \x1b[31m \\xff',
    }
    assert unnamed < set(kernel_counts(stat(program("vulkan_scenarios"), "names")))


def test_debug_markers(scenario):
    # Validation would ask for VK_EXT_debug_report too.
    (work,) = scenario("markers", traits="markers", validates=False).works()
    assert (work["name"], work["label"]) == ("marked", "marker")


def test_the_innermost_label_names_the_work(scenario):
    labels = [work["label"] for work in scenario("labels").works()]
    assert labels == ["outer", "inner", "inner", "outer", ""]


def test_labels_that_are_empty_long_or_left_open(scenario):
    labels = [work["label"] for work in scenario("odd_labels").works()]
    assert labels == ["op", "heavy (1,1,1)", "x" * 300, "left open"]


def test_a_secondary_takes_its_primarys_label(scenario):
    labels = [work["label"] for work in scenario("secondaries").works()]
    assert labels == ["", "around", "around", "around", "around", ""] * 2


def test_queue_labels_are_ranges_and_can_mark_steps(scenario):
    summary = scenario("queue_labels", flags=["--step-marker", "frame"]).report
    assert [(group["name"], group["count"]) for group in summary["ranges"]] == [("frame", 8)]
    assert (summary["steps"]["count"], summary["steps"]["median"]["dispatches"]) == (4, 2)


def test_nested_labels_mark_one_step(scenario):
    summary = scenario("nested_markers", flags=["--step-marker", "pass *"]).report
    assert (summary["steps"]["count"], summary["warnings"]) == (4, [])


def test_queues(scenario, queue_traits):
    recording = scenario("queues", traits=queue_traits)
    works, queue_count = recording.works(), recording.printed("queues")
    assert len({work["queue"] for work in works}) == queue_count >= 3
    assert recording.counts("dispatches", "syncs") == (recording.printed("ran"), queue_count)
    assert_in_sequence(works, slack_ns=50_000)  # a queue with 32 bits has a clock of its own


def test_a_command_buffer_on_two_queues_at_once_is_untimed(scenario, queue_traits):
    # Validation of this release reports the program's own two runs as a hazard.
    recording = scenario("shared_by_queues", traits=queue_traits, complete=False, validates=False)
    assert recording.counts("dispatches") == (2,)
    assert recording.report["lost"]["gpu_times"] == 2


def test_a_queue_without_timestamps_is_counted_and_says_why(scenario):
    summary = scenario("mixed", traits="no_timestamps", complete=None).report
    assert (summary["counters"]["dispatches"], summary["gpu"]["kernel_ns"]) == (3, None)
    assert any("no usable timestamps" in warning for warning in summary["warnings"])


@pytest.mark.parametrize(("traits", "buffers"), [("few_queries", 256), (None, 16384)])
def test_running_out_of_query_slots_is_counted(scenario, traits, buffers):
    recording = scenario(
        "exhausting", buffers, traits=traits, complete=False, validates=bool(traits)
    )
    assert [bool(work["duration_ns"]) for work in recording.works()] == [True, False, True]
    assert recording.report["lost"]["gpu_times"] == 1


@pytest.mark.parametrize(
    "traits",
    [
        None,
        "uncalibrated",
        "discrete,ticks",
        "discrete,ticks,narrow",
        "discrete,ticks,narrow,uncalibrated",
    ],
)
def test_work_lies_between_its_submission_and_the_end_of_its_wait(scenario, traits):
    recording = scenario("warmed", traits=traits)
    events = recording.events()
    submits = [row for row in events if row["name"] == "vkQueueSubmit"]
    waits = [row for row in events if row["name"] == "vkWaitForFences"]
    works = recording.works()
    assert len(works) == 3 * len(submits) == 3 * len(waits) == 18
    slack_ns = 50_000
    covered = []
    for index, (submit, wait) in enumerate(zip(submits, waits)):
        start_ns, stop_ns = int(works[3 * index]["start_ns"]), end_ns(works[3 * index + 2])
        assert int(submit["start_ns"]) - slack_ns <= start_ns < stop_ns
        # Without calibration, only the time of the readback is known: just after the wait.
        is_estimated = "uncalibrated" in (traits or "")
        limit = submits[index + 1 :] if is_estimated else [wait]
        assert not limit or stop_ns <= end_ns(limit[0]) + slack_ns
        covered.append((stop_ns - start_ns) / (end_ns(wait) - int(submit["start_ns"])))
    assert max(covered) > 0.5  # ticks taken for nanoseconds would give 0.4 at most


def call_counts(scenario, name, **options):
    recording = scenario(name, traits="call_counts", **options)
    return {word: recording.printed(word) for word in ("barriers", "timestamps", "submissions")}


@pytest.mark.parametrize("name", ["warmed", "simultaneous", "secondaries"])
def test_timing_adds_no_barrier_or_submission_and_counting_adds_nothing(scenario, name):
    counted = call_counts(scenario, name, env={"GPUTALLY_COUNT_ONLY": 1})
    timed = call_counts(scenario, name)
    assert counted["timestamps"] == 0 < timed["timestamps"]
    assert {**timed, "timestamps": 0} == counted


def test_a_capture_has_a_timestamp_for_each_dispatch_and_other_steps_two(scenario):
    untimed = call_counts(scenario, "warmed", flags=["--on-demand"])
    captured = call_counts(scenario, "warmed", flags=["--capture", "3"])
    assert captured["timestamps"] == untimed["timestamps"] - 2 + (3 + 1)


def test_a_capture_times_a_command_buffer_recorded_before_it(scenario, traits):
    works = scenario("resubmitted", traits=traits, flags=["--capture", "4"]).works()
    assert [bool(work["duration_ns"]) for work in works] == [False] * 6 + [True] * 2 + [False] * 2


def test_short_kernels_that_overlap_share_their_timestamps(scenario):
    # Validation takes the kernels' atomic additions for a hazard.
    options = {"traits": "short_times,uncalibrated,call_counts", "validates": False}
    recording = scenario("overlapping", 2, **options)
    assert 10 * 3 < recording.printed("timestamps") < 10 * 5  # alone at first, and then in a group
    assert recording.report["gpu"]["timed_dispatches"] == 40
    assert any("timed together" in warning for warning in recording.report["warnings"])
    assert_in_sequence(recording.works())
    isolated = scenario("overlapping", 2, env={"GPUTALLY_VULKAN_ISOLATE": 1}, **options)
    assert isolated.printed("timestamps") == 10 * 5


@pytest.mark.parametrize("is_heavy", [0, 1])
def test_overlapping_kernels_keep_their_own_times(scenario, is_heavy):
    recording = scenario("overlapping", is_heavy, validates=False)
    assert recording.report["gpu"]["timed_dispatches"] == 40
    assert_in_sequence(recording.works())
    least = {kernel["name"]: kernel["min_ns"] for kernel in recording.report["kernels"]}
    assert least["apart"] > 0
    assert not is_heavy or least["heavy"] > 4 * least["apart"]


def test_isolation_adds_a_barrier_for_each_dispatch(scenario):
    assert call_counts(scenario, "mixed", env={"GPUTALLY_VULKAN_ISOLATE": 1})["barriers"] == 3 + 3


def test_statistics_become_kernel_facts(scenario):
    trace = scenario("mixed", traits="statistics").trace
    for kernel in json.loads(gputally("kernels", "--json", trace).stdout)["kernels"]:
        assert (kernel["registers"], kernel["shared_bytes"], kernel["local_bytes"]) == (40, 512, 48)
        assert kernel["spill_instructions"] is None
        assert kernel["statistics"] == [{"name": "Binary Size", "value": 1280}]


def test_amds_compiler_reports_its_spills(scenario):
    drivers = sorted(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json"))
    if not drivers:
        pytest.skip("RADV is not installed")
    env = dict.fromkeys(("VK_ICD_FILENAMES", "VK_DRIVER_FILES"), drivers[0])
    options = {"traits": "idle", "flags": ["--on-demand"], "validates": False}
    trace = scenario("spills", env={**env, "RADV_FORCE_FAMILY": "navi21"}, **options).trace
    listed = json.loads(gputally("kernels", "--json", trace).stdout)["kernels"]
    light, spills = sorted(listed, key=lambda kernel: kernel["name"])
    given = {statistic["name"]: statistic["value"] for statistic in spills["statistics"]}
    assert spills["spill_bytes"] == 4 * given["Spilled VGPRs"] > 0
    assert spills["local_bytes"] in (given["Scratch size"] / 32, given["Scratch size"] / 64)
    assert (light["spill_bytes"], light["local_bytes"]) == (0, 0)
    Path("spills.ini").write_text("[kernels]\nspill_bytes = 0\n")
    assert "in spills" in gputally("check", "spills.ini", trace, status=1).stdout


def test_a_device_that_refuses_the_layers_additions_is_made_without_them(scenario):
    summary = scenario("mixed", traits="statistics,refuses", validates=False).report
    assert summary["gpu"]["timed_dispatches"] == 3


def test_a_driver_without_statistics_is_named_as_the_cause(scenario):
    shown = gputally("kernels", scenario("mixed", traits="").trace)
    assert "VK_KHR_pipeline_executable_properties" in shown.stdout + shown.stderr


def test_the_validation_layer_does_report_errors(validation):
    """Without this, a layer that failed to load would make every scenario look clean."""
    assert "Validation" in run(program("vulkan_scenarios"), "leaks_a_fence", env=validation).stdout
