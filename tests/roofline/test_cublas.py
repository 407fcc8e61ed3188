"""The shapes of cuBLAS's matmuls: on a stand-in, which is a test double, and on a GPU."""

import json
import sys
from pathlib import Path

import pytest
from cuda.conftest import standin  # noqa: F401
from cuda.test_frameworks import require
from harness import gputally, program, record, report

on_standin = pytest.mark.usefixtures("standin")


def shapes_of(scenario, flags=(), linking="linked"):
    path = program("cublas_linked") if linking == "linked" else program("cublas_opened")
    return report(record(path, scenario, flags=["--roofline", *flags]))["shapes"]


def known(shapes, *keys):
    return {tuple(shape[key] for key in keys) for shape in shapes if shape["flops"]}


@on_standin
def test_each_form_of_call_gives_its_sizes_types_and_bytes():
    flops = 2 * 3 * 5 * 7
    assert known(shapes_of("forms"), "kernel", "shape", "flops", "bytes") == {
        ("plain", "5x3x7 f32", flops, 4 * (35 + 21 + 15)),
        ("beta", "5x3x7 f32", flops, 4 * (35 + 21 + 30)),
        ("gemm_tf32", "5x3x7 tf32", flops, 4 * (35 + 21 + 15)),
        ("wide", f"1x{2**32}x2 f32", 2**34, 4 * (2 + 3 * 2**32)),
        ("complex", "5x3x7 c64", 4 * flops, 8 * (35 + 21 + 15)),
        ("nested", "5x3x7 f16", flops, 2 * (35 + 21 + 15)),
        ("gemv", "3x1x7 f32", 42, 4 * (21 + 7 + 3)),
        ("ex", "5x3x7 f16", flops, 2 * (35 + 21 + 15)),
        ("strided", "4 x 5x3x7 bf16", 4 * flops, 2 * (4 * 35 + 21) + 4 * 60),
        ("grouped", "2 groups, first 2 x 5x3x7 f32", 2 * flops + 16, 4 * (2 * 71 + 16)),
        ("on_device", "5x3x7 f32", flops, 4 * (35 + 21 + 15)),
        ("lt_fp8", "5x3x7 f8", flops, 35 + 21 + 2 * (15 + 3)),
        ("lt_rows", "4 x 5x3x7 f16", 4 * flops, 2 * (4 * 35 + 21 + 120)),
        ("lt_on_device", "4 x 5x3x7 f32", 4 * flops, 4 * 4 * (35 + 21 + 15)),
    }


@on_standin
def test_other_kernels_and_calls_with_bad_arguments_stay_unknown():
    shapes = shapes_of("unknowns")
    assert len(shapes) == 8
    assert known(shapes, "kernel") == {("known",)}


@on_standin
@pytest.mark.parametrize("is_timed", [True, False])
def test_a_product_counts_once_among_its_kernels(is_timed):
    shapes = shapes_of("splits", flags=[] if is_timed else ["--on-demand"])
    assert known(shapes, "kernel", "shape", "count", "flops") == {
        ("split_gemm", "5x4x7 f32", 2, 280),
        ("twice", "1/2 of 5x4x7 f32", 4, 140),
        *([("long", "5x4x7 f32", 2, 280)] if is_timed else []),
    }


@on_standin
@pytest.mark.parametrize("flags", [[], ["--no-stacks"]])
def test_shapes_follow_graphs_through_updates_clones_and_children(flags):
    counts = {10: 3, 11: 3, 20: 1, 21: 1, 30: 2, 31: 2, 40: 1, 41: 1, 50: 1}  # 51 was edited
    assert known(shapes_of("graphs", flags), "kernel", "shape", "count") == {
        ("gemm", f"{rows}x3x7 f32", count) for rows, count in counts.items()
    }


@on_standin
@pytest.mark.parametrize("linking", ["linked", "opened"])
def test_two_versions_each_get_their_own_calls_however_they_are_loaded(linking):
    assert known(shapes_of("versions", linking=linking), "kernel", "shape") == {
        ("older", "12x3x7 f32"),
        ("newer", "13x3x7 f32"),
    }


@on_standin
def test_without_the_flag_cublas_is_left_alone():
    assert "libcublas.so" in gputally("record", "--", program("cublas_linked"), "owner").stdout


@pytest.fixture
def on_gpu(tmp_path_factory):
    """Records Python under --roofline, with ceilings that are measured once."""

    def run(*words, **env):
        env["XDG_CACHE_HOME"] = tmp_path_factory.getbasetemp()
        flags = ["--roofline", "--step-marker", "step"]
        trace = record(sys.executable, *words, flags=flags, env=env)
        print(gputally("report", trace, "--by", "shape", status=None).stdout)
        return trace

    return run


def show(shapes):
    for shape in shapes:
        facts = (shape[key] for key in ("count", "shape", "flops", "bytes", "mean_ns", "basis"))
        print("   ", *facts, shape["kernel"][:150])


@pytest.mark.gpu
@pytest.mark.slow
def test_flops_equal_the_pytorch_profilers(on_gpu):
    require("transformers")
    trace = on_gpu(Path(__file__).with_name("torch_matmuls.py"), "flops.json")
    theirs, ours, names = json.loads(Path("flops.json").read_text()), {}, {}
    for step, case in enumerate(theirs, 1):
        steps = ("--steps", f"{step}-{step}")
        shapes = report(trace, *steps, status=None)["shapes"]
        ours[case] = sum(shape["count"] * (shape["flops"] or 0) for shape in shapes)
        names[case] = {name for (name,) in known(shapes, "shape")}
        print(f"{case}: {ours[case]} FLOPs, and PyTorch has {theirs[case]}")
        if ours[case] != pytest.approx(theirs[case], rel=1e-6):
            show(shapes)
        if case.startswith("graph"):
            print(gputally("report", trace, *steps, "--by", "shape", status=None).stdout)
    assert ours == pytest.approx(theirs, rel=1e-6)
    assert "1x32000x1024 f16" in names["graph decode"] & names["eager decode"]
    assert names["tf32"] == {"1024x1024x1024 tf32"}
    assert names["mm torch.float32"] == {"96x160x224 f32"}


PRODUCTS = """
a, b = np.ones((3, 96, 224), "float16"), np.ones((3, 224, 160), "float16")
c, d = np.ones((256, 384), "float32"), np.ones((384, 512), "float32")
for _ in range(5):
    assert float(multiply(a, b)[2, 95, 159]) == 224 and float(multiply(c, d)[255, 511]) == 384
"""
JAX = "import jax, jax.numpy as np\nmultiply = jax.jit(np.matmul)"
XLA_FLAGS = "--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"
FRAMEWORKS = {
    "cupy": ("import cupy as np\nmultiply = np.matmul", ""),
    "jax": (JAX, f"{XLA_FLAGS} --xla_gpu_graph_min_graph_size=1"),
}


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.parametrize("package", FRAMEWORKS)
def test_frameworks_that_look_cublas_up_give_their_shapes(on_gpu, package):
    require(package)
    imports, flags = FRAMEWORKS[package]
    trace = on_gpu("-c", imports + PRODUCTS, XLA_FLAGS=flags, XLA_PYTHON_CLIENT_PREALLOCATE="false")
    shapes = report(trace, status=None)["shapes"]
    show(shapes)
    assert {(name.rsplit(" ", 1)[0], *rest) for name, *rest in known(shapes, "shape", "count")} == {
        ("3 x 96x160x224", 5),
        ("256x512x384", 5),
    }
