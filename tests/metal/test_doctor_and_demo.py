"""What a Mac's first user runs."""

import json
import re
from pathlib import Path

import pytest
from harness import gputally, kernel_counts, program, record, report, run
from metal.standins import DISPATCH_NS, counters, traits

FEATURES = (
    "device shaders counts names times clocks hooks sizes limits groups variants encoders split "
    "gputrace"
)


@pytest.fixture(autouse=True)
def metal_alone(monkeypatch, tmp_path):
    """Hides the other APIs' devices, and keeps doctor's files in the test's folder."""
    monkeypatch.setenv("VK_ICD_FILENAMES", "/nowhere.json")
    monkeypatch.setenv("VK_DRIVER_FILES", "/nowhere.json")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def checks(trait=""):
    found = json.loads(gputally("doctor", "--json", env=traits(trait), status=None).stdout)
    return {check["name"]: check for check in found["checks"] if check["section"] == "metal"}


def not_ok(trait):
    found = checks(trait).values()
    assert all(check["fix"] for check in found if check["status"] in ("failed", "limited"))
    return {check["name"]: check["status"] for check in found if check["status"] != "ok"}


def test_every_feature_passes_and_nothing_is_left_behind():
    found = checks()
    assert {name: check["status"] for name, check in found.items()} == {
        **dict.fromkeys(FEATURES.split(), "ok"),
        "registers": "absent",
    }
    assert "12 dispatches, 4 commits, 1 sync and 5 wait points" in found["counts"]["detail"]
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("trait", "faults"),
    [
        ("unsampled", {"encoders": "absent", "split": "absent"}),
        ("constless", {"variants": "limited"}),
        ("fenceless", {"split": "limited"}),
        ("disk_full", {"gputrace": "limited"}),
        ("retyped", {"hooks": "failed", "split": "limited"}),
        ("untimed", {"times": "limited"}),
    ],
)
def test_a_feature_fails_alone(trait, faults):
    assert not_ok(trait) == {"registers": "absent", **faults}


@pytest.mark.parametrize(
    ("trait", "faults", "reason"),
    [
        ("headless", {"device": "absent"}, "no Metal device"),
        ("idle", {"recording": "failed"}, "wrong result"),
        ("faulty", {"recording": "failed"}, "a page fault"),
    ],
)
def test_a_gpu_that_does_not_work(trait, faults, reason):
    assert not_ok(trait) == faults
    assert reason in gputally("doctor", "--workload", "metal", env=traits(trait), status=1).stderr


def test_the_default_device_serves_where_none_is_listed():
    assert not_ok("unlisted") == {"registers": "absent"}


def test_the_demo_is_recorded():
    summary = report(record(program("metal_demo"), 10, env=traits("slow")))
    assert counters(summary) == [140, 50, 0, 10, 10]
    assert summary["steps"]["count"] == 10
    assert kernel_counts(summary) == {
        **dict.fromkeys(["embed", "argmax"], 10),
        **dict.fromkeys(["rms_norm", "mat_vec", "add_silu"], 40),
    }
    assert {label["name"]: label["step_ns"] for label in summary["labels"]} == {
        "layer": None,
        "sample": pytest.approx(DISPATCH_NS, abs=10),  # its one kernel has an encoder to itself
    }
    titles = [change["title"] for change in summary["verdict"]["changes"]]
    assert titles.count("Speed up layer") <= 1  # an encoder and its buffer are the same time
    table = gputally("report", "trace.gtally").stdout
    assert re.findall(r"^  \[(.*)\] ", table, re.MULTILINE) == ["batch: layer", "layer"]
    assert re.search(r"^  mat_vec +40 +unknown +4 ", table, re.MULTILINE)
    assert re.search(r"^  argmax +10 .* 6\.3%$", table, re.MULTILINE)  # of the GPU's 315 µs
    assert "--split-encoders" in table


def test_the_demo_says_why_it_cannot_run():
    assert "usage" in run(program("metal_demo"), "many", status=2).stderr
    assert "no Metal device" in run(program("metal_demo"), env=traits("headless"), status=1).stderr
