"""gputally.bench, on NumPy's arrays everywhere and on PyTorch, Triton and CuPy with a GPU."""

import json
import sys

import gputally
import harness
import numpy as np
import pytest
from harness import ROOT

pytestmark = pytest.mark.slow  # Python cannot load a sanitized library

X = np.arange(1, 13, dtype=np.float32).reshape(3, 4)


def test_results_are_checked_against_the_first_and_diff_reads_them():
    variants = {
        "times": lambda: X * 2,
        "columns": lambda: np.asfortranarray(X + X, dtype=np.float64),
        "off": lambda: X * 2 + (X == 6),
        "unwritten": lambda: np.empty_like(X),
    }
    results = gputally.bench(variants, iterations=5, bytes=2 * X.nbytes)
    assert [results[name]["status"] for name in variants] == ["ok", "ok", "wrong", "wrong"]
    assert "output[5] = 13, not 12" in results["off"]["reason"]
    assert results["columns"]["gb_per_s"] > 0
    assert "WRONG" in str(results)
    results.save("a.json")
    compared = json.loads(harness.gputally("diff", "a.json", "a.json", "--json").stdout)
    assert [row["change"] for row in compared["variants"]] == ["same", "same", "wrong", "wrong"]


def test_numpys_scalars_are_results():
    x = X.ravel()
    variants = {
        "dot": lambda: x @ x,
        "sum": lambda: (x * x).sum(),
        "array": lambda: np.array(x @ x),
        "off": x.sum,
    }
    results = gputally.bench(variants, iterations=2)
    assert [results[name]["status"] for name in variants] == ["ok", "ok", "ok", "wrong"]
    assert gputally.bench({"index": x.argmax}, iterations=1)["index"]["status"] == "ok"
    with pytest.raises(TypeError):  # nothing can write to one
        gputally.bench(variants, output=x.sum())


def test_a_given_output_is_poisoned_for_each_variant():
    y = np.empty_like(X)
    variants = {"whole": lambda: np.add(X, X, out=y), "idle": lambda: None}
    assert "never written" in gputally.bench(variants, output=y, iterations=1)["idle"]["reason"]


def test_an_exception_in_a_timed_call_reaches_the_caller():
    calls = iter(range(3))
    with pytest.raises(StopIteration):
        gputally.bench({"tires": lambda: X * (next(calls) >= 0)})


@pytest.mark.parametrize(
    ("other", "complaint"),
    [(lambda: None, "must return"), (lambda: X.T * 1, "shape"), (lambda: X, "same memory")],
)
def test_results_that_cannot_be_compared_are_refused(other, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        gputally.bench({"first": lambda: X, "other": other})


@pytest.mark.gpu
def test_pytorch_is_checked_and_timed_on_the_gpu():
    torch = pytest.importorskip("torch")
    x = torch.rand(1 << 20, device="cuda", dtype=torch.bfloat16)
    variants = {"add": lambda: x + x, "scale": lambda: x * 2, "idle": lambda: torch.empty_like(x)}
    results = gputally.bench(variants, bytes=4 << 20)
    assert [results[name]["status"] for name in variants] == ["ok", "ok", "wrong"]
    assert results["scale"]["hot"]["median_ns"] > 0
    assert results["scale"]["roofline_share"] > 0
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert torch.equal(x + x, x * 2)


@pytest.mark.gpu
def test_cupy_is_checked_and_timed_on_the_gpu():
    x = pytest.importorskip("cupy").arange(1000, dtype="f4")
    results = gputally.bench({"add": lambda: x + x, "scale": lambda: x * 2, "off": lambda: x * 3})
    assert [results[name]["status"] for name in ("scale", "off")] == ["ok", "wrong"]


@pytest.mark.gpu
def test_the_benchmark_of_a_triton_kernel_runs():
    pytest.importorskip("triton")
    assert "do_bench" in harness.run(sys.executable, ROOT / "benchmarks/callables.py").stdout
