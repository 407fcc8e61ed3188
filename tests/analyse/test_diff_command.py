"""`diff`, as a user runs it."""

import json

import pytest
from harness import gputally, program, record, refusal, report, shared
from profiles import DEVICE, Profile, decode
from roofline.made import Kernel, made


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
    assert "B is 13% slower, from one run each, but" in diff(a, b)["summary"]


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


def test_a_change_in_the_hosts_time_alone_is_stated(write_profile):
    a = write_profile("a.json", {"add": 2}, host_us=990)
    b = write_profile("b.json", {"add": 2}, host_us=1220)
    assert diff(a, b)["outcome"] == "slower"
    assert diff(a, b)["summary"].startswith("B is 23% slower, from one run each: ")


@pytest.mark.parametrize(
    ("given", "threshold", "outcome"),
    [("5%", 0.05, "slower"), ("0.5%", 0.005, "slower"), ("0", 0, "slower"), ("30", 0.3, "same")],
)
def test_threshold_sets_the_least_change(given, threshold, outcome, write_profile):
    a = write_profile("a.json", {"add": 2}, host_us=1000)
    b = write_profile("b.json", {"add": 2}, host_us=1080)
    result = diff(a, b, "--threshold", given)
    assert (result["threshold"], result["outcome"]) == (threshold, outcome)
    assert ("within --threshold" in result["summary"]) == (outcome == "same")
    assert diff(a, a, "--threshold", given)["outcome"] == "same"


@pytest.fixture
def write_runs(write_profile):
    def write(side, *host_us):
        return [write_profile(f"{side}{us}.json", {"add": 2}, host_us=us) for us in host_us]

    return write


def test_runs_that_agree_show_a_small_change(write_runs):
    a, b = write_runs("a", 995, 1000, 1005), write_runs("b", 1055, 1060, 1065)
    assert diff(a[1], b[1])["outcome"] == "same"
    result = diff(*a, "vs", *b)
    assert (result["outcome"], result["noise"]) == ("slower", "runs")
    assert (result["a_runs"], result["b_runs"], result["a"]) == (3, 3, report(a[0]))
    assert "6% slower, from 3 runs each" in result["summary"]
    # Student's t with four degrees of freedom, from a deviation of 5 µs in about 1,045.
    margin = 2.776 * 5 / 1045 * (2 / 3) ** 0.5
    assert result["speedup_high"] / result["speedup"] - 1 == pytest.approx(margin, rel=0.02)
    assert diff(*a, "vs", *b, "--threshold", "10")["outcome"] == "same"
    assert "from 3 runs of A and 1 of B" in diff(*a, "vs", b[1])["summary"]


def test_runs_that_disagree_show_that_a_large_change_is_noise(write_runs):
    a, b = write_runs("a", 1000, 1500, 1200), write_runs("b", 1600, 1100, 1300)
    assert diff(a[0], b[0])["outcome"] == "slower"
    result = diff(*a, "vs", *b)
    assert result["outcome"] == "same" and result["speedup_low"] < 1 < result["speedup_high"]
    assert "the runs vary too much to tell" in result["summary"]


def test_one_more_run_does_not_hide_a_plain_change(write_runs):
    result = diff(*write_runs("a", 1000, 1100), "vs", *write_runs("b", 2000))
    assert result["speedup_high"] > 1 and result["outcome"] == "slower"


def test_a_kernel_must_change_by_more_than_it_does_between_runs(write_profile):
    def runs(side, *times_us):
        return [write_profile(f"{side}{us}.json", {"gemm": us}) for us in times_us]

    for a, outcome in (runs("a", 99, 100, 101), "slower"), (runs("c", 60, 100, 140), "same"):
        [kernel] = diff(*a, "vs", *runs("b", 129, 130, 131))["kernels"]
        assert (kernel["a_step_ns"], kernel["outcome"]) == (100_000, outcome)


def test_an_empty_run_among_several_is_named(write_profile):
    a, empty = write_profile("a.json", {"gemm": 100}), record(program("scripted"))
    result = diff(a, empty, "vs", empty, a)
    assert result["warnings"] == [
        f"run {run} holds no GPU work, and is left out" for run in ("2 of A", "1 of B")
    ]
    assert (result["speedup"], result["noise"], result["b"]) == (1, "steps", report(a))


def test_two_operands_are_traces_whatever_their_names(write_profile):
    assert diff(write_profile("vs", {"gemm": 100}), "vs")["speedup"] == 1


def test_a_devices_noise_is_measured_and_its_name_says_nothing():
    def run(name, duration_us, noise_us, device):
        profile = Profile(deviceProperties=[{**DEVICE, "name": device}])
        for step in range(40):
            profile.launch("gemm", duration_us + (noise_us if step % 5 else 0))
            profile.wait()
        return profile.write(name)

    for device in "llvmpipe", "H100":
        assert diff(run("a", 1000, 0, device), run("b", 1150, 0, device))["outcome"] == "slower"
        assert diff(run("a", 700, 300, device), run("b", 850, 300, device))["outcome"] == "same"
    [warning] = diff(run("a", 700, 300, "H100"), run("b", 2000, 300, "H100"))["warnings"]
    assert "other load on the device" in warning


@pytest.mark.parametrize(
    ("last", "is_doubted"),
    [
        (Kernel("d", 10, bound=1 << 20), True),
        (Kernel("e", 10, bound=1 << 20), False),
        (Kernel("c", 10, bound=1 << 20), False),
        (Kernel("d", 10, bound=2 << 20), False),
    ],
)
def test_other_load_is_blamed_only_where_kernels_and_bytes_are_the_same(last, is_doubted):
    def run(name, duration_us, last):
        hot = [Kernel(each, duration_us, bound=1 << 20) for each in "abc"]
        return made(*hot, last, name=name, steps=20)

    result = diff(run("a", 1000, Kernel("d", 10, bound=1 << 20)), run("b", 2000, last))
    assert result["outcome"] == "slower"
    assert any("other load" in warning for warning in result["warnings"]) == is_doubted


def test_stalls_that_leave_the_median_alone_get_a_warning():
    def run(name, stall_us):
        profile = Profile()
        for step in range(40):
            profile.launch("gemm", 1000)
            profile.now += stall_us if step % 5 == 3 else 0
            profile.launch("norm", 10)
            profile.wait()
        return profile.write(name)

    result = diff(run("a.json", 0), run("b.json", 6000))
    assert (result["outcome"], result["speedup"]) == ("same", 1)
    assert result["b_mean_ns"] == pytest.approx(2 * result["a_mean_ns"], rel=0.05)
    assert "by the mean step B is" in result["warnings"][0]


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["a.json"],
        ["a.json", "missing"],
        ["a.json"] * 3,
        ["vs", "a.json", "a.json"],
        ["a.json", "a.json", "vs"],
        ["a.json", "vs", "a.json", "vs", "a.json"],
        ["a.json", "vs", "a.json", "missing"],
        *(
            ["a.json", "a.json", f"--threshold={text}"]
            for text in ("", "x", "-5", "0.1", "nan", "5%%", "1e3", ".")
        ),
    ],
)
def test_bad_usage_gets_one_line(words, write_profile):
    write_profile("a.json", {"gemm": 100})
    assert refusal("diff", *words)
