"""What the report, diff and check make of each kind of evidence."""

import json
from pathlib import Path

import pytest
from harness import gputally, report
from pytest import approx
from roofline.made import BF16, F8, F32, Kernel, by_name, made, words

MB = 10**6
SQUARE = (4096, 4096, 4096)  # 1,374 µs of 16-bit arithmetic at best


@pytest.mark.parametrize(
    ("kernel", "share", "limit", "at_roof"),
    [
        (Kernel("k", 1500, matmul=(*SQUARE, BF16)), 0.916, "arithmetic", True),
        (Kernel("k", 2000, matmul=(*SQUARE, BF16)), 0.687, "arithmetic", False),
        (Kernel("k", 15000, matmul=(*SQUARE, F32)), 0.916, "arithmetic", True),
        (Kernel("k", 36, matmul=(1, 4096, 4096, BF16)), 0.932, "memory", False),
        (Kernel("k", 2300, matmul=(1, 32768, 32768, BF16)), 0.934, "memory", True),
        (Kernel("k", 360, matmul=(1, 4096, 4096, BF16)), 0.093, "latency", False),
        (Kernel("k", 360, matmul=(1, 4096, 4096, BF16), grid=32), 0.093, "too few blocks", False),
        (Kernel("k", 360, matmul=(1, 4096, 4096, BF16), grid=128), 0.093, "latency", False),
        # No ceiling was measured for f8, and f32's is plainly not the one that holds.
        (Kernel("k", 800, matmul=(*SQUARE, F8)), 0.063, None, False),
        (Kernel("k", 3000, matmul=(*SQUARE, F32)), 0.067, None, False),
        # A cache served it.
        (Kernel("k", 10, matmul=(1, 4096, 4096, BF16)), 0.034, None, False),
        (Kernel("k", 100, counted=90 * MB), 0.9, "memory", True),
        (Kernel("k", 100, counted=105 * MB), 1, "memory", True),
        (Kernel("k", 100, counted=10 * MB), 0.1, "latency", False),
        (Kernel("k", 100, counted=10 * MB, tensor=0.85), 0.85, "arithmetic", True),
        (Kernel("k", 4, counted=0, grid=1), 0.05, "latency", False),
    ],
)
def test_a_kernel_has_its_share_and_its_limit(kernel, share, limit, at_roof):
    summary = report(made(kernel))
    for found in (
        *summary["kernels"],
        *summary["shapes"],
        *summary["steps"]["kinds"][0]["kernels"],
    ):
        assert found["roofline_share"] == approx(share, abs=0.001)
        assert (found["limit"], found["at_roof"]) == (limit, at_roof)


@pytest.mark.parametrize(("size", "share"), [(30, 0.3), (95, 0.95), (110, 1), (400, None)])
def test_a_bound_is_shown_as_one_and_is_never_at_the_roof(size, share):
    trace = made(Kernel("scan", 100, bound=size * MB))
    summary = report(trace)
    (kernel,) = summary["kernels"]
    assert (kernel["bytes"], kernel["bytes_at_most"], kernel["at_roof"]) == (size * MB, True, False)
    assert (kernel["flops"], kernel["roofline_share"]) == (None, share and approx(share))
    assert kernel["gb_per_s"] == (share and approx(size * 10))
    floor = summary["steps"]["floor"]
    assert floor["floor_ns"] == (share and approx(share * 100_000))
    text = words(gputally("report", trace, "--by", "shape").stdout)
    assert "a step moves at most" in text
    assert "Only less work" not in text
    assert ("More can be saved if it moves fewer bytes" in text) == (share in (0.3, 0.95))
    assert ("If it does move all those bytes" in text) == (share in (0.95, 1))
    assert not share or f"≤{share:.1%}" in text


@pytest.mark.parametrize(("cache_mib", "is_sure"), [(2, True), (50, False), (0, False)])
def test_a_matmul_that_a_cache_may_serve_is_not_said_to_be_at_its_roof(cache_mib, is_sure):
    trace = made(Kernel("gemv", 36, matmul=(1, 4096, 4096, BF16)), cache_bytes=cache_mib << 20)
    (kernel,) = report(trace)["kernels"]
    assert (kernel["at_roof"], kernel["share_at_most"]) == (is_sure, not is_sure)
    assert not kernel["bytes_at_most"]
    text = words(gputally("report", trace, "--by", "shape").stdout)
    for doubt in ("≤93.3% memory?", "Unless a cache serves it", "a cache may hold"):
        assert (doubt in text) != is_sure


def test_a_matmul_whose_span_has_another_launchs_grid_is_unknown():
    kernels = [Kernel("gemm", 10, matmul=(n, 8, 8, BF16), grid=n, span_grid=4) for n in (4, 2)]
    shapes = report(made(*kernels))["shapes"]
    assert {shape["shape"] for shape in shapes} == {"4x8x8 bf16", "grid 4"}


def test_counters_replace_a_shapes_bytes_and_stand_for_the_steps_that_were_not_sampled():
    kernel = Kernel("gemm", 1500, matmul=(*SQUARE, BF16), counted=300 * MB)
    (shape,) = report(made(kernel, sampled=[3]))["shapes"]
    assert (shape["basis"], shape["bytes"], shape["flops"]) == ("counters", 300 * MB, 2 * 4096**3)
    assert (shape["shape"], shape["count"]) == ("4096x4096x4096 bf16", 6)


@pytest.mark.parametrize("skew_ns", [0, -700, 1300, 37_400, -90_100])
def test_counters_find_their_kernels_whatever_their_clock(skew_ns):
    sizes = {"large": (45.3, 128 * MB), "idle": (9.4, 0), "small": (7.1, 16 * MB)}
    kernels = [Kernel(name, us, counted=size) for name, (us, size) in sizes.items()]
    # A run of brief kernels can follow any activity closely, and must not attract that of others.
    kernels += [Kernel("brief", 2.1, counted=0)] * 24
    head = Kernel("head", 100, counted=200 * MB)
    found = by_name(
        report(made(*kernels * 4, head, skew_ns=skew_ns, quiet_ns=1000, sampled=[1, 2, 3, 4]))
    )
    for name, (_, size) in sizes.items():
        assert found[name]["bytes"] == approx(size, rel=0.03, abs=0.2 * MB)
        assert not found[name]["bytes_at_most"]


@pytest.mark.parametrize(
    ("sampled", "untimed", "is_known"),
    [
        ([4, 5, 6], range(5, 9), True),
        ([2, 3, 4], range(4), True),
        ([5, 6], range(5, 9), False),
        ([2, 3], range(4), False),
        ([7, 8], range(5, 9), False),
    ],
)
def test_work_outside_a_capture_does_not_attract_its_counters(sampled, untimed, is_known):
    layer = [Kernel("large", 145, counted=128 * MB), Kernel("idle", 94, counted=0)]
    summary = report(made(*layer * 12, steps=9, sampled=sampled, untimed=untimed, quiet_ns=1000))
    found = {name: kernel["bytes"] for name, kernel in by_name(summary).items()}
    if is_known:
        assert found == approx({"large": 128 * MB, "idle": 0}, abs=MB)
    else:
        assert found == {"large": None, "idle": None}
        assert "time more steps" in str(summary["warnings"])


@pytest.mark.parametrize(
    "unclear", [Kernel("k", 2.3, counted=MB), Kernel("k", 60, counted=MB, early_us=50)]
)
def test_a_brief_or_overlapping_kernel_gets_a_range_and_its_step_the_true_sum(unclear):
    neighbour = Kernel("neighbour", 200.4, counted=160 * MB)
    summary = report(made(*[neighbour, unclear] * 5, neighbour))
    (shape,) = (shape for shape in summary["shapes"] if shape["kernel"] == "k")
    assert shape["bytes_at_most"] and shape["least_bytes"] < MB < shape["bytes"]
    assert (shape["tensor_activity"], shape["at_roof"]) == (None, False)
    floor = summary["steps"]["floor"]
    assert (floor["bytes"], floor["bytes_at_most"]) == (approx(965 * MB, rel=0.001), False)


def test_a_persistent_kernel_moves_bytes_by_its_time_in_each_kind_of_step():
    decode, prefill = (Kernel("k", us, counted=us * MB // 2, grid=132) for us in (100, 800))
    kinds = report(made(decode, prefill=[prefill], sampled=[3], steps=12))["steps"]["kinds"]
    assert {kind["name"]: kind["floor"]["bytes"] for kind in kinds} == {
        "prefill": approx(400 * MB, rel=0.01),
        "decode": approx(50 * MB, rel=0.01),
    }


def test_a_kernel_at_its_roof_in_only_one_kind_of_step_is_still_worth_tuning():
    decode = Kernel("gemm", 1200, matmul=(1, 4096, 4096, BF16))
    summary = report(made(decode, prefill=[Kernel("gemm", 1500, matmul=(*SQUARE, BF16))], steps=12))
    assert summary["run"]["at_roof"] is None
    (change,) = summary["run"]["changes"]
    assert change["kernel"] == "gemm"
    assert f"{summary['kernels'][0]['roofline_share']:.1%} of its roof" in change["evidence"]


def test_advice_goes_by_headroom_and_names_the_kernel_at_its_roof():
    kernels = [
        Kernel("gemm", 1500, matmul=(*SQUARE, BF16)),
        Kernel("coalesced", 600, counted=450 * MB),
        Kernel("strided", 400, counted=40 * MB),
    ]
    verdict = report(made(*kernels))["verdict"]
    changes = [(change["kernel"], change["saving_ns"]) for change in verdict["changes"]]
    assert changes == [
        ("strided", approx(360_000, rel=0.01)),
        ("coalesced", approx(150_000, rel=0.01)),
    ]
    assert "10.0% of the memory roof" in verdict["changes"][0]["evidence"]
    assert verdict["at_roof"] == (
        "gemm takes 1.50 ms a step, at 91.6% of the arithmetic roof. Only less work will help."
    )
    without = report(made(*kernels, rates=None))
    assert without["verdict"]["changes"][0]["kernel"] == "gemm"
    assert by_name(without)["gemm"]["tflop_per_s"] == approx(91.6, abs=0.1)
    assert by_name(without)["gemm"]["roofline_share"] is None
    assert "Ceilings unknown" in words(gputally("report", "made.gtraw", "--by", "shape").stdout)


def test_a_steps_floor_says_what_it_covers():
    weights = [Kernel("mat_vec", 1000, counted=size * MB) for size in (500, 330)]
    text = words(gputally("report", made(*weights)).stdout)
    assert "Floor a step moves 792 MiB, which takes 830 µs at best; it takes 2.00 ms" in text
    summary = report(made(*weights, Kernel("other", 2000)))
    floor = summary["steps"]["kinds"][0]["floor"]
    assert (floor["bytes"], floor["floor_ns"], floor["time_coverage"]) == approx(
        (830 * MB, 830_000, 0.5), rel=0.001
    )
    assert "leaving out 50.0% of its kernel time" in floor["summary"]
    assert by_name(summary)["other"]["bytes"] is None


def test_problems_that_share_a_kernel_and_a_grid_are_shapes_of_their_own():
    summary = report(made(*[Kernel("mat_vec", 10 * size, bound=size * MB) for size in (1, 4, 1)]))
    assert [(row["bytes"], row["count"]) for row in summary["shapes"]] == [(4 * MB, 6), (MB, 12)]
    assert summary["kernels"][0]["bytes"] == 2 * MB


@pytest.mark.parametrize(
    ("grids", "size"),
    [
        ({"mat_vec": [4, 16], "rope": [6]}, None),
        ({"mat_vec": [128, 512]}, MB),  # a product and its transpose
        ({"add": [256], "norm": [16], "copy": [64]}, MB),
    ],
)
def test_bytes_that_do_not_follow_the_grid_are_a_pools(grids, size):
    kernels = [Kernel(name, 10, bound=MB, grid=grid) for name in grids for grid in grids[name]]
    summary = report(made(*kernels))
    assert {kernel["bytes"] for kernel in summary["kernels"]} == {size}
    assert any("whole pools" in warning for warning in summary["warnings"]) == (size is None)


def test_a_trace_with_no_evidence_lists_its_shapes_only_on_request():
    trace = made(Kernel("k", 10), Kernel("k", 20, grid=8))
    summary = report(trace)
    assert (summary["shapes"], summary["steps"]["floor"]) == ([], None)
    assert [summary["kernels"][0][key] for key in ("basis", "bytes", "limit")] == [None] * 3
    text = words(gputally("report", trace, "--by", "shape").stdout)
    assert "k grid 8 6 20.0 µs" in text
    assert "Bytes and FLOPs are unknown" in text


def test_figures_from_a_damaged_file_are_unknown():
    huge = 2**64 - 1
    kernels = [
        Kernel("a", 1, bound=huge),
        Kernel("b", 1, matmul=(huge, huge, huge, 99)),
        Kernel("c", 1, counted=2**62),
        Kernel("instant", 0, bound=100),
    ]
    found = by_name(report(made(*kernels, rates=(huge, 1, 0))))
    assert [found[name]["bytes"] for name in ("a", "b", "c", "instant")] == [None, None, None, 100]
    assert found["instant"]["roofline_share"] is None


def test_a_few_samples_among_thousands_of_kernels_are_no_window():
    found = by_name(report(made(*[Kernel("k", 0.2)] * 3000, Kernel("seen", 2, counted=MB))))
    assert found["seen"]["bytes"] is None


def test_rates_are_tracks_of_an_export():
    trace = made(Kernel("gemm", 1500, matmul=(*SQUARE, BF16)), Kernel("other", 10))
    gputally("export", trace, "--format", "chrome", "-o", "out.json")
    values = {}
    for event in json.loads(Path("out.json").read_text())["traceEvents"]:
        if event["ph"] == "C":
            values.setdefault(event["name"], set()).update(event["args"].values())
    assert sorted(values["known bytes"]) == [0, approx(6 * 4096**2 / 1500e-6)]
    assert sorted(values["known arithmetic"]) == [0, approx(2 * 4096**3 / 1500e-6)]


APART = [Kernel(name, 10, bound=2 << 20) for name in ("add", "relu")]
FUSED = [Kernel("add_relu", 10, bound=2 << 20)]
REST = [Kernel("mat_vec", 50, bound=4 << 20)]


def test_a_diff_shows_what_fusion_saves():
    traces = made(*REST, *APART, name="a"), made(*REST, *FUSED, name="b")
    text = words(gputally("diff", *traces).stdout)
    assert "bytes ≤8.00 MiB ≤6.00 MiB -25.0%" in text
    assert "removed relu 1 - 10.0 µs - ≤2.00 MiB -" in text
    diff = json.loads(gputally("diff", "--json", *traces).stdout)
    assert [diff["kinds"][0][side]["floor"]["bytes"] for side in "ab"] == [8 << 20, 6 << 20]
    for changes in (diff["kernels"], diff["kinds"][0]["kernels"]):
        rows = {row["name"]: (row["a_step_bytes"], row["b_step_bytes"]) for row in changes}
        assert (rows["relu"], rows["mat_vec"]) == ((2 << 20, 0), (4 << 20, 4 << 20))


@pytest.mark.parametrize("section", ["step", "step decode"])
def test_a_budget_caps_the_bytes_of_a_step(section):
    Path("budget.ini").write_text(f"[{section}]\nbytes = 7M\n")
    gputally("check", "budget.ini", made(*REST, *FUSED, timed=False))
    text = words(gputally("check", "budget.ini", made(*REST, *APART), status=1).stdout)
    assert "over by 1.00 MiB in step" in text
    assert "4.00 MiB from mat_vec" in text
    unknown = [Kernel("other", 100)] * 3
    many = made(*REST, *unknown, name="many", timed=False)
    for trace in (many, made(*REST, *FUSED, Kernel("long", 9000))):
        assert "most of the work" in gputally("check", "budget.ini", trace, status=3).stdout
    assert "--roofline" in gputally("check", "budget.ini", made(*unknown), status=3).stdout
    gputally("check", "--update", "budget.ini", made(*REST, *APART))
    assert "bytes = 8M\n" in Path("budget.ini").read_text()
