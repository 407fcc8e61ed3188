"""The way from a launch to its hardware counters, on the stand-ins, which are test doubles."""

from pathlib import Path

import pytest
from cuda.conftest import standin  # noqa: F401
from harness import program, record, report
from pytest import approx
from roofline.made import by_name

pytestmark = pytest.mark.usefixtures("standin")


def recorded(scenario, flags=(), **env):
    env["STANDIN_PM_LOG"] = Path("work.log").resolve()
    return report(record(program("pm_program"), scenario, flags=["--roofline", *flags], env=env))


@pytest.mark.parametrize("scenario", ["eager", "graph", "later_kernel"])
def test_each_kernel_gets_its_own_bytes_and_activity(scenario):
    summary = recorded(scenario)
    tick, tock = (by_name(summary)[name] for name in ("tick", "tock"))
    assert (tick["basis"], tick["bytes"]) == ("counters", approx(50e6, rel=0.01))
    assert tock["bytes"] < 0.5e6 and tick["tensor_activity"] < 0.01
    assert (tock["tensor_activity"], tock["limit"]) == (approx(0.9, abs=0.01), "arithmetic")
    assert summary["complete"] and "counters" not in str(summary["warnings"])


@pytest.mark.parametrize(
    ("scenario", "flags", "env", "cause"),
    [
        ("eager", [], {"STANDIN_PM_FAULT": "forbidden"}, "keeps them for administrators"),
        ("eager", [], {"STANDIN_PM_FAULT": "busy"}, "another tool holds them"),
        ("eager", [], {"STANDIN_PM_FAULT": "old"}, "this chip (SI100) lacks them"),
        ("eager", [], {"STANDIN_PM_FAULT": "crash", "EXPECTS_CRASH": 1}, "crashed or hung"),
        ("eager", [], {"STANDIN_PM_FAULT": "shared"}, "work that is not this process's"),
        ("brief", [], {}, "did not repeat for long enough"),
        ("brief", ["--hotspots"], {}, "--hotspots holds them"),
    ],
)
def test_with_no_counters_the_cause_is_named_and_the_trace_is_kept(scenario, flags, env, cause):
    summary = recorded(scenario, flags, **env)
    assert cause in " ".join(summary["warnings"])
    assert summary["gpu"]["timed_dispatches"] == summary["counters"]["dispatches"] > 0
    assert {kernel["basis"] for kernel in summary["kernels"]} == {None}


def test_sampling_goes_on_after_an_overflow():
    summary = recorded("eager", STANDIN_PM_FAULT="overflow")
    assert "some hardware counters are missing: their buffer overflowed" in str(summary["warnings"])
    assert by_name(summary)["tick"]["bytes"] == approx(50e6, rel=0.01)


def test_a_process_that_outlives_the_program_is_sampled_while_gputally_waits():
    script = '(while kill -0 $$ 2>/dev/null; do sleep 0.02; done; exec "$0" eager) &'
    env = {"STANDIN_PM_LOG": Path("work.log").resolve()}
    words = ["sh", "-c", script, program("pm_program")]
    summary = report(record(*words, flags=["--roofline", "--wait"], env=env))
    assert by_name(summary)["tick"]["bytes"] == approx(50e6, rel=0.01)
