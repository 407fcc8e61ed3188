"""What the layer leaves out so that it costs little, and what it must keep all the same."""

import pytest


@pytest.mark.parametrize(
    ("name", "env", "calls_below"),
    [
        ("ggml_labels", {}, 0),
        ("ggml_labels", {"GGML_VK_DEBUG_MARKERS": 1}, 6),
        ("labels", {}, 6),
    ],
    ids=["asked for by gputally", "asked for by the user", "another program's"],
)
def test_only_labels_that_gputally_asked_for_stop_at_the_layer(scenario, name, env, calls_below):
    recording = scenario(name, traits="call_counts", env=env, validates=False)
    assert recording.printed("labels") == calls_below
    assert [work["label"] for work in recording.works()] == ["outer", "inner", "inner", "outer", ""]


@pytest.mark.parametrize("name", ["mixed", "copies"])
def test_work_with_no_stack_is_recorded_like_work_with_one(scenario, name):
    def described(flag):
        works = scenario(name, flags=[flag]).works()
        columns = ("kind", "name", "grid", "block", "size_bytes")
        return sorted([work[column] for column in columns] for work in works)

    assert described("--on-demand") == described("--native-stacks") != []


def test_only_work_that_may_be_timed_pays_for_a_stack(scenario):
    def has_line(name):
        works = scenario(name, flags=["--native-stacks", "--capture", "4"]).works()
        return [bool(work["line"]) for work in works]

    assert has_line("queue_labels") == [False] * 3 + [True] + [False] * 4
    assert has_line("resubmitted") == [True] * 10  # encoded before the capture, and run in it
