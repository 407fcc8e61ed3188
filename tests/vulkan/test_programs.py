"""Real programs, against someone else's count of the same run."""

import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median

import pytest
from harness import GPUTALLY, gputally, kernel_counts, record, report, run, stat, tool

GFXRECONSTRUCT = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_LUNARG_gfxreconstruct",
    "GFXRECON_MEMORY_TRACKING_MODE": "assisted",
    "GFXRECON_CAPTURE_FILE": "calls.gfxr",
    "GFXRECON_CAPTURE_FILE_TIMESTAMP": "false",
    "GFXRECON_LOG_LEVEL": "fatal",
}
BLUR = shlex.split(
    "-v error -init_hw_device vulkan=v:0 -filter_hw_device v -f lavfi -i testsrc=s=320x240 "
    "-frames:v 10 -vf format=rgba,hwupload,avgblur_vulkan,hwdownload,format=rgba -f framemd5 -"
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("demo")]


def gfxreconstructs_counts():
    """Replays the capture's calls on paper: a dispatch counts each time that it is submitted."""
    run(tool("gfxrecon-convert"), "--output", "calls.jsonl", "calls.gfxr")
    recorded, counts = Counter(), Counter(dispatches=0, commits=0, syncs=0)
    for line in Path("calls.jsonl").read_text(errors="replace").splitlines():
        name = re.search(r'"name":\s*"(vk\w+)"', line)
        name = name[1] if name else ""
        if name == "vkBeginCommandBuffer" or name.startswith("vkCmdDispatch"):
            commands = re.search(r'"commandBuffer":\s*(\d+)', line)[1]
            recorded[commands] = 0 if name == "vkBeginCommandBuffer" else recorded[commands] + 1
        elif name.startswith("vkQueueSubmit"):
            lists = re.findall(r'"pCommandBuffers":\s*\[(.*?)\]|"commandBuffer":\s*(\d+)', line)
            counts["dispatches"] += sum(recorded[each] for each in re.findall(r"\d+", str(lists)))
            counts["commits"] += 1
        counts["syncs"] += name in ("vkQueueWaitIdle", "vkDeviceWaitIdle")
    return dict(counts)


def record_beside_gfxreconstruct(*command):
    tool("gfxrecon-convert")
    done = gputally("record", "-o", "trace.gtally", "--", *command, env=GFXRECONSTRUCT)
    summary, theirs = report("trace.gtally"), gfxreconstructs_counts()
    assert {name: summary["counters"][name] for name in theirs} == theirs
    assert summary["gpu"]["timed_dispatches"] == theirs["dispatches"] > 0
    return done.stdout, summary


def test_llama_against_gfxreconstruct(llama_bench):
    _, summary = record_beside_gfxreconstruct(*llama_bench)
    assert summary["steps"]["count"] >= 16
    assert summary["steps"]["median"]["syncs"] == 0
    assert any(name.startswith("mul_mat_vec") for name in kernel_counts(summary))
    assert any(label["name"].startswith("MUL_MAT") for label in summary["labels"])
    assert b"DebugUtilsLabelEXT" not in Path("calls.jsonl").read_bytes()  # as in a plain run


def test_llamas_unnamed_pipelines_and_wait_points_are_the_same_in_every_run(llama_bench):
    first, second = stat(*llama_bench), stat(*llama_bench)
    assert kernel_counts(first) == kernel_counts(second)
    assert all(name.startswith("pipeline_") for name in kernel_counts(first))
    assert first["counters"]["wait_points"] == second["counters"]["wait_points"] >= 16


def test_ffmpeg_against_gfxreconstruct():
    plain = run(tool("ffmpeg"), *BLUR).stdout
    output, summary = record_beside_gfxreconstruct("ffmpeg", *BLUR)
    assert output == plain
    assert summary["other_work"]


def test_wgpu():
    pytest.importorskip("wgpu")
    command = [sys.executable, Path(__file__).with_name("wgpu_program.py")]
    output, summary = record_beside_gfxreconstruct(*command)
    assert output.split() == [str(8128 * 8**step) for step in range(1, 6)]
    assert list(kernel_counts(summary).values()) == [15]
    assert summary["counters"]["wait_points"] == 5


@pytest.mark.parametrize("launcher", [["record", "--on-demand"], ["stat"]], ids=" ".join)
def test_the_first_command_buffer_of_an_idle_servers_request_is_timed(launcher):
    pytest.importorskip("wgpu")
    command = [sys.executable, Path(__file__).with_name("wgpu_program.py"), "--pause"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([GPUTALLY, *launcher, "--", *command], **pipes) as server:
        assert b"idle\n" in iter(server.stdout.readline, b"")
        with subprocess.Popen([GPUTALLY, "capture", str(server.pid), "-o", "t"], **pipes) as asker:
            assert b"waiting for" in asker.stderr.readline()
            server.communicate()
            asker.communicate()
    assert report("t")["gpu"]["timed_dispatches"] == 9


@pytest.mark.gpu
def test_llamas_pipelines_show_their_registers(llama_bench):
    kernels = json.loads(gputally("kernels", "--json", record(*llama_bench)).stdout)["kernels"]
    assert len(kernels) > 5
    for kernel in kernels:
        assert 0 < kernel["registers"] <= 255
        assert 0 <= kernel["local_bytes"] < 1 << 20


@pytest.mark.gpu
def test_llamas_time_agrees_with_its_own_logger(llama_bench):
    """Its logger also runs each op alone. Its totals include idle time, so one op is compared."""
    logged = run(*llama_bench, env={"GGML_VK_PERF_LOGGER": 1}).stderr
    theirs_ns = 1000 * median(map(float, re.findall(r"^GLU: \d+ x ([\d.]+) us", logged, re.M)))
    summary = report(record(*llama_bench, env={"GPUTALLY_VULKAN_ISOLATE": 1}))
    (ours,) = (kernel for kernel in summary["kernels"] if kernel["name"].startswith("swiglu"))
    assert ours["step_ns"] / ours["count_per_step"] == pytest.approx(theirs_ns, rel=0.3)
