"""The CUDA back end, and Vulkan on real hardware."""

import csv
import statistics
from pathlib import Path

import pytest
from bench.runs import EXAMPLES, LADDER, refusal, results_of, rows_of
from harness import GPUTALLY, gputally, program, report, run, tool

pytestmark = pytest.mark.gpu

TRANSPOSE = (
    *("kernel", EXAMPLES / "transpose.cu", "--grid", "32x32", "--block", "32x8"),
    *("--arg", "in:f32:1000x1000", "--arg", "out:f32:1000x1000"),
)


def test_every_kernel_is_right_at_ragged_shapes():
    right, _, wrong, _ = run(program("every_kernel")).stdout.splitlines()[-1].split()
    assert (int(right) > 70, wrong) == (True, "0")


@pytest.mark.slow
@pytest.mark.parametrize(("check", "shapes"), [("memcheck", "01234"), ("racecheck", "01")])
def test_the_sanitizer_finds_nothing(check, shapes):
    """The first two shapes run every kernel in both types."""
    sanitizer = (tool("compute-sanitizer"), "--tool", check, "--error-exitcode", 9)
    assert "SUMMARY: 0 " in run(*sanitizer, program("every_kernel"), shapes).stdout


def test_the_default_run_verifies_every_row():
    rows = rows_of("qmm")
    assert list(rows)[:6] == [*LADDER, "cublas", "tuned"]
    for row in rows.values():
        assert row["verified"]
        assert row["cold"]["median_ns"] > 0
        assert 0 < row["roofline_share"] < 1.1
    assert rows["tuned"]["repack_ns"] > 0
    assert rows["tuned"]["spill_instructions"] == 0


def test_vulkan_is_right_on_hardware():
    rows = rows_of("qmm", 23, 47, 160, 5, "--backend", "vulkan")
    assert all(row["verified"] or "cooperative_matrix" in row["reason"] for row in rows.values())


def test_times_agree_with_nsight_compute():
    shape = ("qmm", 64, 4096, 4096, *(f"--only={name}" for name in LADDER))
    ours = rows_of(*shape)
    profiler = (tool("ncu"), "--clock-control", "none", "--csv", "--log-file", "ncu.csv")
    metric = ("--metrics", "gpu__time_duration.sum", "--print-units", "base")
    run(*profiler, *metric, GPUTALLY, "bench", *shape, "--plain", "--warmups=0", "--iterations=5")
    lines = [line for line in Path("ncu.csv").read_text().splitlines() if line.startswith('"')]
    launches = list(csv.DictReader(lines))
    for name in LADDER:
        theirs_ns = statistics.median(
            float(launch["Metric Value"].replace(",", ""))
            for launch in launches
            if launch["Kernel Name"] == "qmm_" + name.replace("-", "_")
        )
        print(f"{name}: {ours[name]['median_ns']} ns here, {theirs_ns:.0f} ns by ncu")
        assert ours[name]["median_ns"] == pytest.approx(theirs_ns, rel=0.05)


def test_fusion_records_seven_kernels_against_one():
    rows = rows_of("fusion", "--size", 512)
    for name, kernels in (("eager", 7), ("fused", 1)):
        assert rows[name]["verified"]
        assert report(f"fusion-{name}.gtally")["counters"]["dispatches"] == 110 * kernels


def test_a_users_wrong_kernel_gets_no_time():
    variants = ("naive", "padded entry=tiled<1>", "half entry=naive grid=32x16")
    rows = rows_of(*TRANSPOSE, "--arg=u32=1000", *(f"--variant={v}" for v in variants), status=1)
    assert [row["verified"] for row in rows.values()] == [True, True, False]
    assert rows["padded"]["shared_bytes"] == 32 * 33 * 4
    assert rows["half"]["median_ns"] is None


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ((*TRANSPOSE, "--variant=naive"), "3 parameters"),
        ((*TRANSPOSE, "--arg=u64=1000", "--variant=naive"), "takes 4 bytes"),
        (("qmm", 1, 1000000, 1000000), "too big"),
    ],
)
def test_what_the_device_cannot_run_is_refused(words, complaint):
    assert complaint in refusal(*words)


def test_the_libraries_work_together():
    table = run(program("bench_linear_layer")).stdout
    assert table.count(" ok ") == 2


def test_a_write_outside_the_output_is_wrong():
    Path("stray.cu").write_text(
        "__global__ void copy(float *x, float *y) { y[threadIdx.x] = x[threadIdx.x]; STRAY; }"
    )
    strays = {"right": "", "before": "y[-1]=0", "after": "y[32]=0", "input": "x[threadIdx.x]=0"}
    variants = [f"--variant={name} entry=copy -DSTRAY={code}" for name, code in strays.items()]
    words = ("kernel", "stray.cu", "--grid=1", "--block=32", "--arg=in:f32:32", "--arg=out:f32:32")
    rows = rows_of(*words, *variants, status=1)
    assert [row["verified"] for row in rows.values()] == [True, False, False, False]


def test_a_sweep_ranks_the_right_variants_at_each_size():
    Path("scale.cu").write_text(
        "__global__ void scale(float *x, float *y) {"
        "  int i = blockIdx.x * blockDim.x + threadIdx.x; y[i] = x[i] * (FACTOR); }"
    )
    sweep = ("--sizes=N=4K,1M", "--block=64,256,64K", "-DFACTOR=2,1+1,3", "--html=sweep.html")
    launch = ("--grid=N/BX", "--arg=in:f32:N", "--arg=out:f32:N", "--iterations=20")
    rows = results_of("kernel", "scale.cu", *sweep, *launch, status=1)["variants"]
    for size in (4096, 1 << 20):
        ranked = [row for row in rows if row["size"]["value"] == size and row["rank"]]
        ranked.sort(key=lambda row: row["rank"])
        assert {tuple(row["settings"].values()) for row in ranked} == {
            (block, factor) for block in ("64", "256") for factor in ("2", "1+1")
        }
        times_ns = [row["median_ns"] for row in ranked]
        assert times_ns == sorted(times_ns)
    assert "FACTOR=1+1" in Path("sweep.html").read_text()


def test_a_kernel_that_aborts_is_named():
    Path("stop.cu").write_text("__global__ void stop(float *out) { __trap(); }")
    words = ("kernel", "stop.cu", "--grid=1", "--block=1", "--arg=out:f32:1")
    assert "stop: running on the GPU failed" in gputally("bench", *words, status=1).stderr
