"""Programs as users write them end the same way, and print the same, under every mode."""

import ast
import contextlib
import importlib.util
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, GPUTALLY, gputally, locked, report, run, shared, tool

pytestmark = [pytest.mark.gpu, pytest.mark.slow]

# For each program, the package that it needs and the arguments to try.
PROGRAMS = {
    "hf.py": ("transformers", ["greedy", "sample", "beam", "static", "thread", "moe", "rag"]),
    "hidden.cu": (
        None,
        ["pdl", "devgraph", "free", "freehost", "hostfunc", "h2d 1048576", "batch"],
    ),
    "jx.py": ("jax", ["loop", "async", "scan"]),
    "misc.py": ("timm", ["vit", "train", "empty_cache on"]),
    "server.py": ("torch", ["eager", "graph"]),
    "tri.py": ("triton", [""]),
    "whisper.py": ("transformers", [""]),
}
FLAGS = {
    "record": [],
    "every": ["--every", "2"],
    "steps": ["--capture", "2-5"],
    "hotspots": ["--hotspots"],
    "capture": ["--on-demand"],
}
RUN_GPU_MIB = 10 * 1024  # with room to spare: the largest, `misc.py train`, takes 6 GiB
DEPENDS_ON_TIME = re.compile(r".*_ms|ms_.*|each|stamps|log|iterations|prefills|gcs")


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setenv("SECS", "2")
    monkeypatch.setenv("NOLOCK", "1")
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(BUILD / "tests/workloads/jax"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def ask_gpu(field):
    answer = run("nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits")
    return float(answer.stdout.split()[0])


def command_for(name, arguments=""):
    source, package = shared(f"workloads/cuda/{name}"), PROGRAMS[name][0]
    if package:
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
        return [sys.executable, "-B", source, *arguments.split()]
    if ask_gpu("compute_cap") < 9:
        pytest.skip(f"{name} needs Hopper or later")
    built = BUILD / "tests/workloads" / source.stem
    with locked(built.parent):
        if not built.exists():
            run(tool("nvcc"), "-arch=native", "-rdc=true", source, "-o", built)
    return [built, *arguments.split()]


def run_under(mode, command, name, flags=()):
    """Returns the output of a run that succeeds. Its traces are NAME*.gtally."""
    if mode == "plain":
        return run(*command).stdout
    if mode == "stat":
        return gputally("stat", "--", *command).stdout
    words = [GPUTALLY, "record", "-o", f"{name}.gtally", *FLAGS[mode], *flags, "--", *command]
    out, err = Path(f"{name}.out"), Path(f"{name}.err")
    with out.open("w") as stdout, err.open("w") as stderr:
        launcher = subprocess.Popen(words, stdout=stdout, stderr=stderr)
    count = 0
    while mode == "capture" and launcher.poll() is None:
        asked = ["capture", launcher.pid, "--steps", 3, "-o", f"{name}-{count}.gtally"]
        count += gputally(*asked, status=None).returncode == 0
        with contextlib.suppress(subprocess.TimeoutExpired):
            launcher.wait(0.05)
    assert launcher.wait(300) == 0, f"{mode}: {err.read_text()[-3000:]}"
    return out.read_text()


def without_times(output):
    if not output.startswith("{"):
        return re.sub(r"blocked \d+ us", "blocked", output)
    facts = ast.literal_eval(output)
    return {name: value for name, value in facts.items() if not DEPENDS_ON_TIME.fullmatch(name)}


def side_by_side(action, items):
    """As many at once as the cores and the GPU's free memory allow."""
    count = min(os.cpu_count() // 2, int(ask_gpu("memory.free") / RUN_GPU_MIB))
    with ThreadPoolExecutor(max(count, 1)) as pool:
        return list(pool.map(action, items))


def test_every_program_is_listed():
    names = {path.name for path in shared("workloads/cuda").glob("*.*")}
    assert names - {"common.py"} == set(PROGRAMS)


@pytest.mark.parametrize(
    ("name", "arguments"), [(name, each) for name, (_, tried) in PROGRAMS.items() for each in tried]
)
def test_no_mode_changes_a_programs_status_or_output(name, arguments):
    command, modes = command_for(name, arguments), ["plain", "stat", *FLAGS]
    outputs = side_by_side(lambda mode: without_times(run_under(mode, command, mode)), modes)
    assert dict(zip(modes, outputs)) == dict.fromkeys(modes, outputs[0])
    summary = report("record.gtally", status=None)
    assert summary["complete"] == (arguments != "devgraph"), summary["warnings"]
    assert summary["gpu"]["timed_dispatches"] == summary["counters"]["dispatches"] > 0


@pytest.mark.parametrize("mode", ["record", "every", "capture"])
def test_a_jax_scan_survives_twenty_runs_and_is_timed(mode, monkeypatch):
    """Its graph holds copies. Each call of a jitted function is made a step."""
    monkeypatch.setenv("REQS", "8")
    command = command_for("jx.py", "scan")

    def most_timed(number):
        name = f"{mode}{number:02}"
        run_under(mode, command, name, ["--step-marker", "XlaModule*"])
        summaries = [report(trace, status=None) for trace in Path().glob(f"{name}*.gtally")]
        return max(summary["gpu"]["timed_dispatches"] or 0 for summary in summaries)

    counts = side_by_side(most_timed, range(20))
    # A scan has about 10,000 kernels. A capture from outside may fall between two.
    assert min(counts) > (0 if mode == "capture" else 5000) and max(counts) > 5000


@pytest.mark.parametrize("arguments", ["free", "freehost", "h2d 1048576", "h2d 67108864"])
def test_a_host_that_blocks_is_seen_to_wait(arguments):
    printed = run_under("record", command_for("hidden.cu", arguments), "trace")
    blocked_ns = 30_000 * int(re.search(r"blocked (\d+) us", printed)[1])
    waits = [wait for wait in report("trace.gtally")["waits"] if "Synchronize" not in wait["name"]]
    assert sum(wait["total_ns"] for wait in waits) == pytest.approx(blocked_ns, rel=0.15)


def test_the_advice_names_the_cost_of_emptying_the_cache():
    run_under("record", command_for("misc.py", "empty_cache on"), "trace")
    advice = {each["kind"]: each["title"] for each in report("trace.gtally")["verdict"]["changes"]}
    assert "cuMemFree" in advice["allocation"]
