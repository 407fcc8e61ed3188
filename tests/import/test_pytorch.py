"""What the events of a PyTorch profiler trace mean."""

import csv
import json
import re
from pathlib import Path

import pytest
from harness import COUNTERS, gputally, kernel_counts, report, shared
from profiles import Profile, decode, on_gpus, unknown_device


def counters(profile, status=0):
    found = report(profile.write(), status=status)["counters"]
    return tuple(found[name] for name in COUNTERS)


def warnings(summary):
    return json.dumps(summary["warnings"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a100_alexnet", (79, 79, 21, 10692000, 66141000)),
        ("v100_resnet_ns", (4350, 4350, 1, 468153602, 472454441)),
        ("amd_vllm_decode_hipgraph", (425, 5, 0, 10674517, 10717708)),
    ],
)
def test_real_traces_give_their_published_results(name, expected):
    summary = report(shared(f"traces/kineto/{name}.json.gz"))
    counts = [summary["counters"][counter] for counter in COUNTERS[:3]]
    assert (*counts, summary["gpu"]["kernel_ns"], summary["gpu"]["busy_ns"]) == expected
    assert summary["complete"]


def test_profiler_steps_are_the_steps():
    steps = report(shared("traces/kineto/v100_resnet_ns.json.gz"))["steps"]
    assert (steps["count"], steps["source"], steps["median"]["dispatches"]) == (5, "marks", 870)


def test_the_gpu_side_copy_of_a_step_is_no_further_step():
    profile = decode()
    profile.span("gpu_user_annotation", "ProfilerStep#1", 1010, 20)
    summary = report(profile.write())
    assert summary["steps"]["count"] == 4
    assert kernel_counts(summary) == {"matmul": 8, "norm": 4}


def test_calendar_times_keep_their_nanoseconds():
    profile = Profile()
    profile.launch("a").update(ts="A", dur=0.002)
    profile.launch("b").update(ts="B", dur=0.002)
    text = profile.text().replace('"A"', "1712195495519761.131")
    Path("trace.json").write_text(text.replace('"B"', "1.712195495519761132e15"))
    gpu = report("trace.json")["gpu"]
    assert (gpu["kernel_ns"], gpu["busy_ns"]) == (4, 3)


def test_a_graph_launch_is_one_commit_and_its_capture_none():
    profile = Profile()
    for name in ("cudaStreamBeginCapture", "cudaLaunchKernel", "cudaStreamEndCapture"):
        profile.call(name)
    for _ in range(2):
        profile.call("cudaGraphLaunch_ptsz")
        for name in "abc":
            profile.work(name)
    assert counters(profile) == (6, 2, 0, 0, 0)


@pytest.mark.parametrize("quoted", ["shared", "outer", "inner"])
@pytest.mark.parametrize("inner_first", [False, True])
def test_a_driver_call_inside_a_runtime_call_counts_once(quoted, inner_first):
    profile = Profile()
    for outer, inner in [("LaunchKernel",) * 2, ("DeviceSynchronize", "CtxSynchronize_v2")]:
        call = profile.call(f"cuda{outer}")
        profile.correlation += quoted != "shared"
        profile.span("cuda_driver", f"cu{inner}", call["ts"], 3, correlation=profile.correlation)
        if outer == "LaunchKernel":
            profile.work("a", correlation=1 if quoted == "outer" else profile.correlation)
    profile.call("cuLaunchKernelEx", category="cuda_driver")
    profile.work("triton_kernel")
    if inner_first:
        profile.events.reverse()
    assert counters(profile) == (2, 2, 1, 1, 1)


@pytest.mark.parametrize(
    "call", ["INVALID", "hipExtModuleLaunchKernel", "cudaLaunchKernelExC", "urEnqueueKernelLaunch"]
)
def test_any_call_that_runs_a_kernel_is_a_commit(call):
    profile = Profile()
    profile.launch("a", call=call)
    profile.call("cudaLaunchHostFunc")
    profile.call("INVALID")
    assert counters(profile) == (1, 1, 0, 0, 0)


def test_an_event_wait_is_a_wait_only_where_it_stalled():
    profile = Profile()
    profile.launch("a", 500)
    profile.wait("cudaEventSynchronize")
    profile.launch("b")
    profile.now += 100
    profile.wait("cudaEventSynchronize")
    profile.call("cudaStreamWaitEvent")
    assert counters(profile) == (2, 2, 0, 1, 2)


@pytest.mark.parametrize(
    ("call", "copy", "blocks"),
    [
        ("cudaMemcpy", "Memcpy DtoH (Device -> Pinned)", 1),
        ("hipMemcpyWithStream", "Memcpy HtoD (Host -> Device)", 1),
        ("cudaMemcpyAsync", "Memcpy DtoH (Device -> Pageable)", 1),
        ("cudaMemcpyAsync", "Memcpy DtoH (Device -> Pinned)", 0),
        ("cudaMemcpy", "Memcpy DtoD (Device -> Device)", 0),
    ],
)
def test_copies_are_no_commits_and_some_block(call, copy, blocks):
    profile = Profile()
    profile.launch("a", 500)
    profile.call(call, 600)
    profile.work(copy, category="gpu_memcpy", bytes=4)
    assert counters(profile) == (1, 1, 0, blocks, blocks)


def spin(profile):
    while profile.now < profile.gpu_free + 5:
        profile.call("cudaEventQuery")


def test_a_spin_is_one_wait_and_an_allocators_polls_are_none():
    profile = Profile()
    profile.launch("a", 200)
    spin(profile)
    profile.launch("b", 200)
    profile.inside("cpu_op", "aten::empty", lambda: spin(profile))
    profile.launch("c", 200)
    for _ in range(50):
        profile.call("cudaEventQuery", tid=555)
    assert counters(profile) == (3, 3, 0, 1, 1)


def test_a_wait_is_blamed_on_its_operator_and_line():
    profile = decode(item_after="norm")
    profile.span("python_function", "torch/nn/modules/module.py(1): _call_impl", 1000, 10**6)
    text = gputally("report", "--json", profile.write()).stdout
    callers = {wait["caller"] for wait in json.loads(text)["waits"]}
    assert callers == {"aten::item > aten::_local_scalar_dense in model.py(12): forward", "sample"}


def test_the_spellings_of_pytorch_1():
    profile = decode()
    profile.call("cudaMemsetAsync")
    profile.work("Memset (Device)", category="gpu_memset")
    expected = report(profile.write())
    old = {"kernel": "Kernel", "cuda_runtime": "Runtime", "gpu_memset": "Memset"}
    for event in profile.events:
        on_gpu = event["pid"] == 0
        event.update(cat=old.get(event["cat"], "Operator"), pid=str(event["pid"]))
        event["tid"] = "stream 7" if on_gpu else str(event["tid"])
    found = report(profile.write())
    assert [found[key] for key in ("counters", "gpu", "steps")] == [
        expected[key] for key in ("counters", "gpu", "steps")
    ]


def test_a_kernel_without_its_launch_is_kept():
    profile = decode()
    profile.work("orphan", correlation=9999)
    summary = report(profile.write())
    assert (summary["counters"]["dispatches"], summary["counters"]["commits"]) == (13, 12)
    assert "lacks the launch of 1" in warnings(summary)


def test_work_queued_before_profiling_began_is_in_no_step():
    profile = Profile()
    profile.now += 3
    profile.work("backlog", correlation=1)
    profile.now, profile.correlation = 1000, 50
    steps = report(profile.steps(1, lambda: profile.launch("a")).write())["steps"]
    assert steps["median"]["dispatches"] == 1


def test_lost_kernels_make_a_trace_incomplete_unless_it_simply_ended():
    profile = decode()
    profile.call("cudaLaunchKernel")
    assert report(profile.write())["complete"]
    profile.launch("later")
    assert "lacks the kernels of 1" in warnings(report(profile.write(), status=3))


def test_what_a_trace_cannot_tell_is_unknown():
    kernels_alone, launches_alone = Profile(), Profile()
    kernels_alone.work("a")
    launches_alone.call("cudaLaunchKernel")
    assert counters(kernels_alone) == (1, None, None, None, None)
    assert counters(launches_alone, status=3) == (None, 1, 0, 0, 0)


@pytest.mark.parametrize("times", [{"ts": 0}, {"dur": -5}, {"ts": 1e30}, {"dur": None}])
def test_a_bad_time_leaves_its_kernel_counted_and_untimed(times):
    profile = Profile()
    profile.now = 10**9
    profile.launch("a")
    profile.launch("b").update(times)
    summary = report(profile.write(), status=3)
    assert summary["counters"]["dispatches"] == 2
    assert (summary["gpu"]["timed_dispatches"], summary["gpu"]["kernel_ns"]) == (1, 10000)


def test_a_trace_of_the_cpu_alone_says_how_to_profile_the_gpu():
    profile = Profile()
    profile.span("cpu_op", "aten::add", 5, 5)
    assert "ProfilerActivity.CUDA" in warnings(report(profile.write(), status=None))


def test_kernels_show_registers_and_occupancy():
    listing = json.loads(gputally("kernels", "--json", decode().write()).stdout)
    assert {(kernel["registers"], kernel["shared_bytes"]) for kernel in listing["kernels"]} == {
        (32, 1024)
    }


def write_ranks():
    for rank in range(3):
        job = {"rank": rank, "world_size": 4}
        profile = decode(pid=50 + rank, duration=900 if rank == 1 else 100, distributedInfo=job)
        profile.write(f"job/worker{2 - rank}.json")
    Path("job/train.log").write_text("loss 0.1\n")
    Path("job/config.json").write_text('{"lr": 0.1}')


def test_a_folder_of_ranks_is_one_report_that_names_the_straggler():
    write_ranks()
    summary = report("job")
    assert summary["counters"]["dispatches"] == 36
    assert [process["rank"] for process in summary["processes"]] == [0, 1, 2]
    assert summary["straggler"]["rank"] == 1
    assert "3 of the job's 4 ranks" in warnings(summary)
    assert report("job", "job/worker0.json", "job/")["counters"] == summary["counters"]
    assert report(".")["counters"] == summary["counters"]


def test_the_cycles_of_a_repeating_schedule_are_one_process():
    for name, kernels, start in [("a", "xy", 10**7), ("b", "yz", 1000), ("c", "yx", 10**6)]:
        profile = decode(kernels, distributedInfo={"rank": 3})
        for event in profile.events:
            event["ts"] += start
        profile.write(f"job/{name}.json")
    summary = report("job")
    assert (len(summary["processes"]), summary["steps"]["count"]) == (1, 12)
    assert kernel_counts(summary) == {"x": 8, "y": 12, "z": 4}
    assert summary["counters"]["syncs"] == 12


def unmarked(profile, delay=0):
    profile.events = [event for event in profile.events if "ProfilerStep" not in event["name"]]
    for event in profile.events:
        event["ts"] += delay
    return profile


def test_the_stages_of_a_server_are_one_process_for_each_rank():
    for rank in range(2):
        identity = {"pid": 50 + rank, "distributedInfo": {"rank": rank}}
        unmarked(decode(["big"], 1, duration=20000, **identity)).write(f"job/{rank}-extend.json")
        unmarked(decode(steps=6, **identity), delay=10**6).write(f"job/{rank}-decode.json")
    summary = report("job")
    assert [process["rank"] for process in summary["processes"]] == [0, 1]
    assert (summary["counters"]["dispatches"], summary["straggler"]) == (38, None)


def merge(labels, own_files=()):
    """Ranks that share their correlation ids and times, in one file and some in their own too."""
    merged = Profile(distributedInfo={"rank": 0})
    for rank, label in enumerate(labels):
        profile = decode(pid=50 + rank, duration=10 + 90 * rank, distributedInfo={"rank": rank})
        profile.span("Trace", "PyTorch Profiler", 0, 10**4)["pid"] = "Spans"
        merged.events += [{**event, "pid": f"{label}{event['pid']}"} for event in profile.events]
        if rank in own_files:
            profile.write(f"job/{'az'[rank]}.json")
    merged.write("job/merged.json")
    return report("job")


@pytest.mark.parametrize(
    ("labels", "own_files", "ranks"),
    [
        (["[TP00] ", "[TP01] "], [], [0, 1]),
        (["rank0_", "rank1_"], [], [0, 1]),
        (["[TP00] ", "[TP01] "], [0, 1], [0, 1]),
        (["[TP00] ", "[TP01] "], [1], [0, 1]),
        (["[TP00-PP00] ", "[TP00-PP01] "], [], [None, None]),
        (["[TP00-PP00] ", "[TP00-PP01] "], [0, 1], [0, 1]),
    ],
)
def test_a_merged_file_gives_each_rank_once(labels, own_files, ranks):
    summary = merge(labels, own_files)
    assert [(one["pid"], one["rank"]) for one in summary["processes"]] == [*zip((50, 51), ranks)]
    assert [summary["counters"][name] for name in COUNTERS[:3]] == [24, 24, 8]
    assert (summary["steps"]["count"], summary["straggler"]["pid"]) == (4, 51)


def test_a_merged_file_may_keep_each_events_rank_among_its_arguments():
    merged = Profile()
    for rank in range(2):
        profile = decode(pid=50 + rank, duration=10 + 90 * rank, distributedInfo={"rank": rank})
        for event in profile.events:
            args = {**event["args"], "rank": rank, "pid_raw": event["pid"]}
            merged.events.append({**event, "pid": event["pid"] + rank * 1000, "args": args})
    profile.write("job/own.json")
    merged.write("job/merged.json")
    summary = report("job")
    assert [(one["pid"], one["rank"]) for one in summary["processes"]] == [(50, 0), (51, 1)]
    assert (summary["counters"]["dispatches"], summary["straggler"]["pid"]) == (24, 51)


def test_gpus_keep_their_order_whichever_works_first():
    profile = Profile(deviceProperties=[{"id": n, "name": f"Card {n}"} for n in range(3)])
    for device in (2, 0, 1):
        profile.launch("a", duration=10 + device)["args"]["device"] = device
        tensor = {"Device Type": 1, "Device Id": device, "Addr": 4096, "Bytes": 512 << device}
        tensor["Total Allocated"] = tensor["Total Reserved"] = tensor["Bytes"]
        profile.span("cpu_instant_event", "[memory]", profile.now, 0, **tensor)["ph"] = "i"
    text = gputally("report", profile.write()).stdout
    assert re.findall(r"(\d) is busy \S+ \((\d+)", text) == [("0", "10"), ("1", "11"), ("2", "12")]
    gpus = sorted(report("trace.json")["memory"]["gpus"], key=lambda gpu: gpu["device"])
    assert [(gpu["device"], gpu["name"], gpu["peak_bytes"]) for gpu in gpus] == [
        (n, f"Card {n}", 512 << n) for n in range(3)
    ]


@pytest.mark.parametrize("numbers", [[0, 7], [1, 4, 6]])
def test_gpus_go_by_the_files_numbers(numbers):
    trace = on_gpus(*reversed(numbers)).write()
    text = gputally("report", trace, "--by", "memory").stdout
    assert re.findall(r"(\d) is busy \S+ \((\d+)", text) == [(f"{n}", f"1{n}") for n in numbers]
    assert re.findall(r"^GPU (\d)", text, re.MULTILINE) == [f"{n}" for n in numbers]
    summary = report(trace)
    for gpus in summary["run"]["gpus"], summary["memory"]["gpus"]:
        assert [(gpu["device"], gpu["number"]) for gpu in gpus] == [*enumerate(numbers)]
    assert [device["number"] for device in summary["processes"][0]["devices"]] == numbers
    gputally("export", trace, "-o", "out.json")
    exported = Path("out.json").read_text()
    for title in r"GPU (\d) \(Test GPU\): stream 7", r"GPU (\d) memory":
        assert set(re.findall(title, exported)) == {f"{n}" for n in numbers}
    rows = csv.DictReader(
        gputally("export", trace, "--format", "csv", "-o", "-").stdout.splitlines()
    )
    assert {(row["kind"] == "kernel", row["device_number"]) for row in rows} == {
        (False, ""),
        *((True, f"{n}") for n in numbers),
    }


def test_the_files_of_one_process_keep_its_gpus_apart():
    later = on_gpus(7)
    for event in later.events:
        event["ts"] += 1000
    gpus = report(on_gpus(0).write("a.json"), later.write("b.json"))["run"]["gpus"]
    assert [(gpu["number"], gpu["busy_ns"]) for gpu in gpus] == [(0, 10_000), (7, 17_000)]


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["[TP00] ", "[TP01] "], ["rank 0", "rank 1"]),
        (["[TP00-PP00] ", "[TP00-PP01] "], ["[TP00-PP00]", "[TP00-PP01]"]),
    ],
)
def test_each_rank_of_a_merged_file_has_its_own_warning(labels, names):
    merged, profile = Profile(), decode()
    profile.call("cudaLaunchKernel")
    profile.call("cudaLaunchKernel")
    for label in labels:
        merged.events += [{**event, "pid": f"{label}{event['pid']}"} for event in profile.events]
    said = [text.split(" of its launches")[0] for text in report(merged.write())["warnings"]]
    assert said == [f"{name} in trace.json ends before the last 2" for name in names]


def test_work_that_cannot_be_read_is_not_called_none():
    trace = unknown_device().write()
    Path("budget.ini").write_text("[total]\ndispatches = 9\n")
    assert "NO GPU WORK" not in gputally("report", trace).stdout
    assert "lacks the kernels" in report(trace)["verdict"]["summary"]
    assert "holds no GPU work" not in gputally("diff", trace, decode().write("b.json")).stdout
    assert "GPU work is unknown" in gputally("check", "budget.ini", trace, status=3).stdout


def test_launches_without_their_kernels_give_no_verdict():
    profile = Profile()
    profile.call("cudaMemcpyAsync")
    profile.work("Memcpy HtoD (Pinned -> Device)", category="gpu_memcpy")
    profile.call("cudaLaunchKernel")
    profile.wait()
    assert report(profile.write(), status=3)["verdict"]["bound"] is None


def test_a_device_whose_calls_and_work_are_both_unknown_has_no_counters():
    profile = Profile()
    profile.call("runFunction", category="mtia_runtime")
    profile.work("add", category="mtia_ccp_events")
    profile.call("synchronize", category="mtia_runtime")["pid"] = 17
    summary = report(profile.write())
    assert set(summary["counters"].values()) == {None}
    assert ["does not know" in warning for warning in summary["warnings"]] == [True]


def test_a_diff_claims_nothing_of_a_side_with_no_steps():
    unknown, known = Profile(), Profile()
    unknown.call("runFunction", category="mtia_runtime")
    for _ in range(8):
        known.launch("a")
        known.wait()
    text = gputally("diff", unknown.write("a.json"), known.write("b.json"), status=None).stdout
    assert "A has no steps" in text and "the same counters" not in text


def test_the_waits_of_an_unknown_runtime_are_unknown():
    profile = Profile()
    for _ in range(3):
        profile.launch("a", call="urEnqueueKernelLaunch")
        profile.wait("urEventWait")
    assert counters(profile) == (3, 3, None, None, None)


def test_a_rank_that_wrote_nothing_makes_the_folder_incomplete():
    write_ranks()
    Path("job/worker3.json").touch()
    assert "worker3.json is empty" in warnings(report("job", status=3))


def test_pid_keeps_one_process_or_lists_them():
    write_ranks()
    assert report("job", "--pid", 51)["counters"]["dispatches"] == 12
    assert "--pid 52" in gputally("report", "job", "--pid", 7, status=2).stderr
