"""ONNX Runtime's profile."""

import csv
import gzip
import json
from pathlib import Path

import pytest
from harness import COUNTERS, gputally, kernel_counts, kernel_shapes, report

NODES = [("MatMul", "gemm", 40), ("Add", "add", 3), ("MemcpyToHost", "MemcpyDeviceToHost", 2)]


def event(category, name, start, duration, **args):
    owner = -1 if category == "Kernel" else 77
    head = {"cat": category, "pid": owner, "tid": owner, "dur": duration, "ts": start, "ph": "X"}
    return {**head, "name": name, "args": args}


def profile(runs=5):
    """The GPU lags a whole run behind the host."""
    events = [event("Session", "session_initialization", 1, 900)]
    for start in range(1000, 1000 + 400 * runs, 400):
        events.append(event("Session", "model_run", start, 350))
        for i, (operator, kernel, duration) in enumerate(NODES):
            now, name = start + 10 + 110 * i, f"/layer/{operator}"
            node = {"op_name": operator, "provider": "CUDAExecutionProvider"}
            sides = ["-1"] * 6 if "Memcpy" in kernel else ["8", "2", "1", "256", "1", "1"]
            shape = dict(zip([f"{a}_{b}" for a in ("grid", "block") for b in "xyz"], sides))
            events += [
                event("Node", f"{name}_fence_before", now, 0, op_name=operator),
                event("Node", f"{name}_kernel_time", now, 100, **node, shapes=[{"name": "x"}]),
                event("Kernel", kernel, now + 400, duration, stream="13", **shape),
            ]
    return events


def written(text, name="profile.json"):
    Path(name).write_text(text)
    return name


def test_kernels_belong_to_their_nodes_and_runs():
    path = written(json.dumps(profile()))
    summary = report(path, "--step-marker", "model_run")
    assert (summary["source"], summary["complete"]) == ("onnxruntime", True)
    assert [summary["counters"][name] for name in COUNTERS] == [10, None, None, None, None]
    assert (kernel_counts(summary), summary["gpu"]["kernel_ns"]) == ({"gemm": 5, "add": 5}, 215_000)
    assert [step["dispatches"] for step in summary["steps"]["list"]] == [2] * 5
    assert summary["steps"]["median"]["syncs"] is None
    operators = {one["name"]: one["total_ns"] for one in summary["operators"]}
    assert (operators["MatMul"], operators["Add"]) == (200_000, 15_000)
    assert kernel_shapes(path)[0] == ("gemm", "8 x 2 x 1", "256 x 1 x 1", "")
    text = gputally("report", path).stdout
    assert "ONNX Runtime profile" in text.splitlines()[0]
    assert "waiting for the host" in text and "launch calls" not in text and "refilling" not in text


@pytest.mark.parametrize(
    "save",
    [
        lambda events: json.dumps(events, indent=2, sort_keys=True).encode(),
        lambda events: json.dumps({"traceEvents": events}, separators=(" , ", " : ")).encode(),
        lambda events: gzip.compress(json.dumps(events).encode("utf-16")),
    ],
)
def test_a_profile_reads_the_same_however_it_was_saved(save):
    Path("saved").write_bytes(save(profile()))
    assert report("saved") == report(written(json.dumps(profile())))


def test_a_profile_that_is_cut_short_gives_what_it_holds():
    text = json.dumps(profile())
    summary = report(written(text[: text.rindex('"add"')]), status=3)
    assert kernel_counts(summary) == {"gemm": 5, "add": 4}
    assert "cut short" in json.dumps(summary["warnings"])
    assert "before any kernel" in gputally("report", written(text[:200]), status=2).stderr


@pytest.mark.parametrize(
    ("kept", "provider", "cause"),
    [
        (("Session", "Node"), "CUDA", "its build of CUDAExecutionProvider does not time them"),
        (("Session", "Node"), "CPU", "every node ran on the CPU"),
        (("Session",), "CUDA", "no node ran"),
    ],
)
def test_a_profile_with_no_kernels_is_refused_with_the_cause(kept, provider, cause):
    text = json.dumps([one for one in profile() if one["cat"] in kept]).replace("CUDA", provider)
    said = gputally("report", written(text), status=2).stderr
    assert f"ONNX Runtime profile with no kernels, since {cause}" in said


@pytest.mark.parametrize(("duration", "warned"), [(35, ["10.0%", "NonZero"]), (3, [])])
def test_nodes_that_fall_back_to_the_cpu_are_named_where_they_matter(duration, warned):
    args = {"op_name": "NonZero", "provider": "CPUExecutionProvider"}
    nodes = [event("Node", "n_kernel_time", 1310 + 400 * i, duration, **args) for i in range(5)]
    warnings = report(written(json.dumps(profile() + nodes)))["warnings"]
    assert len(warnings) == bool(warned) and all(word in warnings[0] for word in warned)


def webgpu_profile(nodes, clock=0):
    """Four runs of (name, operator, kernel count). Each kernel starts 30 µs after its node."""
    host, gpu = [], []
    for start in range(9000, 13_000, 1000):
        for place, (name, operator, count) in enumerate(nodes):
            now, args = start + 100 * place, {"provider": "WebGpuExecutionProvider"}
            title = f"{name or f'{operator}_{place}'}_kernel_time"
            host.append(event("Node", title, now, 50, op_name=operator, **args))
            for part in range(count):
                kernel = f"{name}&{operator}&Part{part}"
                gpu.append(
                    {**event("Kernel", kernel, now + 30 + 20 * part + clock, 10), "cat": "Api"}
                )
        host.append(event("Session", "model_run", start - 10, 900))
    return written(json.dumps(host + gpu))


@pytest.mark.parametrize("names", [["mm"], ["mm", "act"]])
@pytest.mark.parametrize("clock", [-9130, 5_000_000], ids=["first session", "later session"])
def test_webgpu_kernels_come_last_on_their_own_clock(names, clock):
    nodes = [("reshape", "Reshape", 0), *((name, name.title(), 2) for name in names)]
    summary = report(webgpu_profile(nodes, clock))
    assert summary["steps"]["median"]["wall_ns"] == 1_000_000
    assert kernel_counts(summary) == {"Part0": 4 * len(names), "Part1": 4 * len(names)}
    assert [step["dispatches"] for step in summary["steps"]["list"]] == [2 * len(names)] * 4
    operators = {one["name"]: one["total_ns"] for one in summary["operators"]}
    assert operators == {name.title(): 80_000 for name in names}
    assert "clock of their own" in summary["warnings"][0]


def test_webgpu_kernels_find_nodes_with_no_name_or_an_odd_one():
    product = ("", "MatMul", 1)
    nodes = [product, ("", "Reshape", 0), product, ("q&a", "Add", 2), ("", "Relu", 1), product]
    path = webgpu_profile(nodes)
    summary = report(path)
    assert [step["dispatches"] for step in summary["steps"]["list"]] == [6] * 4
    rows = csv.DictReader(gputally("export", path, "--format", "csv", "-o", "-").stdout.split("\n"))
    labels = [row["label"] for row in rows if row["kind"] == "kernel"]
    assert labels == ["MatMul_0", "MatMul_2", "q&a", "q&a", "Relu_4", "MatMul_5"] * 4
    assert not summary["warnings"]
