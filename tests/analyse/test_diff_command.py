"""`diff`, as a user runs it."""

import json

import pytest
from harness import gputally, program, record, refusal, report, shared
from profiles import Profile, decode


def diff(*words, **options):
    return json.loads(gputally("diff", "--json", *words, **options).stdout)


def test_runs_of_different_length_compare_per_step(write_profile):
    a = write_profile("a.json", {"gemm": 500, "add": 200, "mul": 200, "norm": 100}, steps=10)
    b = write_profile("b.json", {"gemm": 250, "fused": 100, "norm": 150}, steps=30)
    result = diff(a, b)
    assert (result["a"], result["b"]) == (report(a), report(b))
    assert result["speedup"] == pytest.approx(1024 / 524)
    assert (result["outcome"], result["significant"]) == ("faster", True)
    assert {kernel["name"]: kernel["outcome"] for kernel in result["kernels"]} == {
        "gemm": "faster",
        "add": "removed",
        "mul": "removed",
        "fused": "added",
        "norm": "slower",
    }
    assert "B is 1.95x faster" in gputally("diff", a, b).stdout
    assert "B is 1.95x slower" in gputally("diff", b, a).stdout


def test_a_little_host_noise_is_no_change(write_profile):
    a = write_profile("a.json", {"add": 2, "mul": 2}, host_us=100)
    b = write_profile("b.json", {"add": 2, "mul": 2}, host_us=115)
    assert diff(a, b)["outcome"] == "same"
    assert "No significant change" in gputally("diff", a, b).stdout


def test_a_large_move_within_the_noise_is_not_passed_off_as_none():
    def uneven(name, pauses_us):
        profile = Profile()
        for pause_us in pauses_us:
            profile.now += pause_us
            profile.launch("add")
            profile.wait()
        return profile.write(name)

    a, b = uneven("a.json", [500] * 12), uneven("b.json", [500, 2000, 2000] * 4)
    result = diff(a, b)
    assert result["outcome"] == "same" and result["speedup"] < 0.5
    assert "vary too much to tell" in result["summary"]
    assert "vary" not in diff(a, a)["summary"]


def test_a_kernel_that_runs_more_often_is_not_shown_as_slower():
    a = decode(["norm", "add"], steps=10).write("a.json")
    b = decode(["norm", "add", "add", "add"], steps=10).write("b.json")
    assert ["more", "add", "1", "3"] in [
        line.split()[:4] for line in gputally("diff", a, b).stdout.splitlines()
    ]
    changes = {kernel["name"]: kernel["change"] for kernel in diff(b, a)["kernels"]}
    assert changes == {"add": "fewer", "norm": "same"}


def test_kernels_are_not_called_removed_by_a_source_that_names_none(write_profile):
    a, export = write_profile("a.json", {"gemm": 100}), shared("traces/xctrace/m1-baseline")
    result = diff(a, export)
    assert result["b"]["counters"]["dispatches"] is None and result["b"]["counters"]["commits"]
    assert result["kernels"] == []


def test_unrelated_programs_are_called_so(write_profile):
    a, b = write_profile("a.json", {"gemm": 100}), write_profile("b.json", {"blur": 100})
    assert diff(a, b)["related"] is False
    assert "unrelated programs" in gputally("diff", a, b).stdout


def test_an_empty_trace_has_no_speedup(write_profile):
    a, empty = write_profile("a.json", {"gemm": 100}), record(program("scripted"))
    result = diff(a, empty)
    assert (result["speedup"], result["outcome"]) == (None, None)
    assert "B holds no GPU work" in gputally("diff", a, empty).stdout


def test_traces_with_no_times_compare_their_counts():
    def counted(name, words):
        return record(program("scripted"), *words.split(), trace=name, flags=["--capture", "99"])

    a, b = counted("a.gtally", "launch x"), counted("b.gtally", "launch x launch y")
    text = gputally("diff", a, b).stdout
    assert "only the counts compare" in text
    assert ["dispatches", "1", "2", "+1"] in [line.split() for line in text.splitlines()]


@pytest.mark.parametrize("words", [[], ["a.json"], ["a.json", "missing"], ["a.json"] * 3])
def test_bad_usage_gets_one_line(words, write_profile):
    write_profile("a.json", {"gemm": 100})
    assert refusal("diff", *words)
