"""`report`, as a user runs it."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import COUNTERS, GPUTALLY, gputally, program, record, report, shared, stat, vulkan_demo

SCREEN_LINES, SCREEN_COLUMNS = 45, 100
HOSTILE = '</script>"\x1b[31m\n=cmd\u202e'


def script(text):
    return [program("scripted"), *text.split()]


def test_the_json_has_the_promised_keys_and_figures(write_profile):
    summary = report(write_profile("run.json", {"_Z4tickPf": 100, "gemm": 700}))
    assert (summary["schema"], summary["complete"], summary["warnings"]) == (1, True, [])
    assert summary["counters"] == dict(zip(COUNTERS, (20, 20, 10, 10, 10), strict=True))
    assert summary["gpu"] == {"timed_dispatches": 20, "kernel_ns": 8_000_000, "busy_ns": 8_000_000}
    steps = summary["steps"]
    assert (steps["count"], steps["source"], len(steps["list"])) == (10, "rounds", 10)
    assert [steps["median"][name] for name in COUNTERS] == [2, 2, 1, 1, 1]
    assert steps["median"]["wall_ns"] == 824_000 == sum(summary["verdict"]["parts"].values())
    assert summary["verdict"]["bound"] == "gpu"
    assert summary["verdict"]["changes"][0]["title"] == "Speed up gemm"
    gemm, tick = summary["kernels"]
    assert (gemm["name"], gemm["count"], gemm["total_ns"]) == ("gemm", 10, 7_000_000)
    assert (tick["name"], tick["short_name"], tick["symbol"]) == (
        "tick(float*)",
        "tick",
        "_Z4tickPf",
    )
    (wait,) = summary["waits"]
    assert (wait["name"], wait["count_per_step"]) == ("cudaStreamSynchronize", 1)
    assert "cudaStreamSynchronize in aten::item" in gputally("report", "run.json").stdout
    assert [(group["name"], group["share"]) for group in summary["ranges"]] == [("token", 1)]
    assert summary["operators"][0]["step_ns"] == 800_000


@pytest.mark.parametrize(
    "name", ["a100_alexnet", "v100_resnet_ns", "amd_vllm_decode_hipgraph"], ids=str
)
def test_the_text_fits_one_screen(name):
    lines = gputally("report", shared(f"traces/kineto/{name}.json.gz")).stdout.splitlines()
    assert len(lines) <= SCREEN_LINES
    assert max(map(len, lines)) <= SCREEN_COLUMNS
    assert not any("\x1b" in line or line.endswith(" ") for line in lines)


def test_passes_are_not_divided_among_kernels():
    summary = report(shared("traces/xctrace/m1-baseline"))
    assert summary["kernels"] == []
    assert summary["gpu"] == {"timed_dispatches": None, "kernel_ns": None, "busy_ns": 8260945}
    assert summary["steps"]["median"]["dispatches"] is None
    warnings = "\n".join(summary["warnings"])
    assert "time per kernel is unknown" in warnings
    assert "other programs took" in warnings


def test_top_limits_the_rows_and_sums_the_rest(write_profile):
    trace = write_profile("run.json", {f"kernel_{letter}": 50 for letter in "abcdefghijkl"})
    assert "4 more" in gputally("report", trace).stdout
    assert "kernel_l" in gputally("report", "--top", 12, trace).stdout


def test_steps_chooses_and_a_missing_step_is_refused(write_profile):
    trace = write_profile("run.json", {"gemm": 100})
    chosen = report(trace, "--steps", "3-5")
    assert chosen["counters"]["dispatches"] == chosen["steps"]["count"] == 3
    assert [step["step"] for step in chosen["steps"]["list"]] == [3, 4, 5]
    assert "has 10 steps" in gputally("report", trace, "--steps", 11, status=2).stderr


def test_step_marker_marks_steps_afterwards():
    trace = record(*script("repeat 5 [ push token launch a sync launch a sync pop ]"))
    assert report(trace)["steps"]["count"] == 10
    steps = report(trace, "--step-marker", "token")["steps"]
    assert (steps["count"], steps["source"], steps["median"]["syncs"]) == (5, "marks", 2)
    assert "'tok'" in gputally("report", trace, "--step-marker", "tok", status=2).stderr


@pytest.mark.parametrize(
    "words", [["--top", "0"], ["--steps", "3-2"], ["--pid", "x"], ["--json", "--html", "-"], []]
)
def test_bad_usage_gets_one_line(words):
    done = gputally("report", *words, status=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)


def test_a_page_never_replaces_its_trace(write_profile):
    trace = write_profile("run.json", {"gemm": 100})
    gputally("report", trace, "--html", "./run.json", status=2)
    assert report(trace)["counters"]["dispatches"] == 10


def test_the_default_trace_is_the_one_that_record_writes():
    gputally("record", "--", *script("repeat 3 [ launch a sync ]"))
    assert report()["counters"]["dispatches"] == 3


def test_names_stay_text(write_profile):
    trace = write_profile("run.json", {HOSTILE: 100, "b": 3}, step_range=HOSTILE)
    for words in (["report", trace], ["diff", trace, write_profile("b.json", {"b": 3})]):
        text = gputally(*words).stdout
        assert "=cmd" in text
        assert not {"\x1b", "\u202e"} & set(text)
        assert "\n=cmd" not in text
    assert report(trace)["kernels"][0]["name"] == HOSTILE


def test_an_empty_trace_is_loud():
    trace = record(program("scripted"))
    text = gputally("report", trace).stdout
    assert "NO GPU WORK" in text
    assert "warning:" in text
    summary = report(trace)
    assert (summary["steps"]["count"], summary["verdict"]["bound"]) == (0, None)
    assert summary["gpu"]["busy_ns"] is None


def test_stat_knows_steps_and_no_times():
    summary = stat(*script("repeat 6 [ launch a launch b sync launch c wait ]"))
    assert (summary["steps"]["count"], summary["steps"]["median"]["wait_points"]) == (6, 2)
    assert summary["gpu"]["kernel_ns"] is None
    assert summary["kernels"][0]["total_ns"] is None
    assert summary["verdict"]["bound"] is None


def test_a_capture_times_only_its_steps():
    trace = record(*script("repeat 10 [ step launch a launch b sync ]"), flags=["--capture", "4-5"])
    summary = report(trace)
    assert [step["step"] for step in summary["steps"]["list"] if step["timed"]] == [4, 5]
    assert (summary["counters"]["dispatches"], summary["gpu"]["timed_dispatches"]) == (20, 4)
    assert {kernel["step_ns"] for kernel in summary["kernels"]} == {1000}


def test_each_rank_has_a_row_and_the_straggler_is_named(write_profile):
    Path("ranks").mkdir()
    for rank, gemm_us in enumerate((500, 500, 900)):
        kernels = {"gemm": gemm_us, "ncclDevKernel_AllReduce": 1000 - gemm_us}
        write_profile(f"ranks/{rank}.json", kernels, rank=rank)
    summary = report("ranks")
    assert [process["rank"] for process in summary["processes"]] == [0, 1, 2]
    assert summary["straggler"]["rank"] == 2
    text = gputally("report", "ranks").stdout
    assert "Straggler: rank 2" in text
    assert all(f"\n  rank {rank} " in text for rank in range(3))


def test_a_hang_names_the_wait_and_the_work():
    command = script("repeat 4 [ launch fine sync ] launch stuck hang")
    with subprocess.Popen(
        [
            GPUTALLY,
            "stat",
            "--json",
            "stat.json",
            "--",
            "sh",
            "-c",
            'echo $$; exec "$@"',
            "-",
            *command,
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as launcher:
        pid = int(launcher.stdout.readline())
        assert launcher.stdout.readline() == "hanging\n"
        os.kill(pid, signal.SIGKILL)
        text = launcher.stderr.read()
    assert "never returned" in text
    assert "never seen to finish, oldest first: stuck\n" in text
    summary = json.loads(Path("stat.json").read_text())
    assert not summary["complete"]
    assert [work["short_name"] for work in summary["unfinished"]["work"]] == ["stuck"]
    assert len(summary["unfinished"]["waits"]) == 1


def test_kinds_whose_long_names_differ_at_the_end_can_be_told_apart():
    first, second = (f"step_named {'pipeline_' * 8}{end} launch a sync" for end in ("ff", "ee"))
    text = gputally("report", record(*script(f"repeat 5 [ {first} {second} ]"))).stdout
    rows = text.split("kind of step")[1].splitlines()[1:3]
    assert sorted(row.split()[0][-3:] for row in rows) == ["_ee", "_ff"]


def test_a_run_with_times_of_whole_steps_is_not_said_to_have_none():
    trace = record(vulkan_demo(), "--tokens", "12", "--layers", "1", flags=["--on-demand"])
    text = " ".join(gputally("report", trace).stdout.split())
    assert "GPU time is" in text and "Only whole steps were timed" in text
    assert "no GPU times" not in text


def test_a_killed_run_is_reported_with_status_3():
    trace = record(*script("repeat 4 [ launch a sync ] kill"), status=137)
    text = gputally("report", trace, status=3).stdout
    assert "cut short" in text
    assert "signal 9" in text


@pytest.mark.parametrize("bound", ["host", "gpu", "sync"])
def test_a_program_built_to_have_a_bound_gets_it(bound):
    summary = report(record(program("paced"), bound))
    verdict = summary["verdict"]
    assert verdict["bound"] == bound, verdict
    remedy = {"host": "host", "gpu": "kernel", "sync": "wait"}[bound]
    assert remedy in [change["kind"] for change in verdict["changes"][:2]]
    assert sum(verdict["parts"].values()) == summary["steps"]["median"]["wall_ns"]


def test_llama_cpp_has_tokens_and_operations(llama_bench):
    summary = report(record(*llama_bench))
    assert summary["steps"]["count"] in (16, 17)  # its warm-up is a token too
    assert summary["steps"]["rounds_per_step"] == 1
    assert "MUL_MAT" in {label["name"] for label in summary["labels"]}


@pytest.mark.parametrize(
    ("flags", "timed"),
    [
        (["--capture", "8"], [8]),
        (["--every", "4"], [4, 8, 12]),
        (["--step-marker", "token", "--capture", "3"], [3]),
    ],
)
def test_a_captured_step_is_of_the_kind_of_its_untimed_neighbours(flags, timed):
    summary = report(record(vulkan_demo(), "--tokens", "12", "--layers", "1", flags=flags))
    steps = summary["steps"]["list"]
    assert [step["first_round"] for step in steps if step["timed"] and step["steady"]] == timed
    kinds = [step["kind"] for step in steps[-12:]]  # after a stall the first of them is not steady
    assert kinds == kinds[:1] * 12
    assert summary["verdict"]["bound"] is not None


@pytest.mark.parametrize(
    "words",
    [
        "report --html kept.json",
        "report gputally.gtally --html gputally.gtally",
        "diff gputally.gtally gputally.gtally --html kept.json",
        "export -o kept.json",
        "stat --json kept.json -- true",
        "check budget.ini gputally.gtally --junit budget.ini",
        "check budget.ini --markdown gputally.gtally -- true",
    ],
)
def test_no_output_replaces_a_trace_or_an_input(words, write_profile):
    record(*script("repeat 4 [ launch a sync ]"), trace="gputally.gtally")
    write_profile("kept.json", {"gemm": 700})
    Path("budget.ini").write_text("[total]\ndispatches = 4\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "names the file to write" in gputally(*words.split(), status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("words", ["report", "kernels", "export --format csv -o -"])
def test_each_reader_takes_the_default_trace_or_says_how_to_make_it(words):
    assert "gputally record" in gputally(*words.split(), status=2).stderr
    gputally("record", "--", *script("repeat 4 [ launch lone_kernel sync ]"))
    assert "lone_kernel" in gputally(*words.split()).stdout


def test_an_earlier_output_is_replaced(write_profile):
    trace = write_profile("run.json", {"gemm": 700})
    gputally("export", trace, "-o", "out.json")
    size = Path("out.json").stat().st_size
    gputally("export", trace, "-o", "out.json", "--steps", "2")
    assert 0 < Path("out.json").stat().st_size < size


def test_every_reader_gives_status_3_for_a_trace_that_is_cut_short(write_profile):
    trace = write_profile("cut.json", {"gemm": 700})
    trace.write_text(trace.read_text()[:-400])
    for words in (["report"], ["kernels"], ["diff", trace], ["export", "--format=csv", "-o", "-"]):
        done = gputally(*words, trace, status=3)
        assert "cut short" in done.stdout + done.stderr
