"""XLA's xplane.pb."""

from pathlib import Path

from formats import Event, Plane, Run, field, write_xla
from harness import gputally, kernel_counts, refusal, report


def written(*parts):
    Path("run.xplane.pb").write_bytes(b"".join(parts))
    return "run.xplane.pb"


def whole_run():
    return write_xla(Run(), Path("whole")).read_bytes()


def test_steps_and_operations_are_named():
    summary = report(written(whole_run()))
    assert [kind["name"] for kind in summary["steps"]["kinds"]] == ["token"]
    assert [label["name"] for label in summary["labels"]] == ["fusion"]
    assert summary["processes"][0]["host"] == "node1"


def test_a_graph_is_one_commit_whether_or_not_its_kernels_were_timed():
    host, gpu = Plane("/host:CPU"), Plane("/device:GPU:2", device_vendor="Nvidia")
    launches = [Event("cuGraphLaunch (CudaGraph:3)", now, now + 5) for now in (10, 50)]
    host.add_line(1, "python", [host.event(e, correlation_id=e.start_ns) for e in launches])
    details = {"correlation_id": 10, "kernel_details": "regs:8 grid:1,1,1 block:32,1,1"}
    work = [gpu.event(Event("add", now, now + 4), **details) for now in (20, 30)]
    work.append(gpu.event(Event("MemoryAlloc", 40, 41), memalloc_details="num_bytes:4"))
    work.append(gpu.event(Event("graph", 60, 80), correlation_id=50, cuda_graph_exec_id=3))
    gpu.add_line(7, "Stream #7(Compute,CudaGraph)", work)
    summary = report(written(host.packed(), gpu.packed()))
    assert (summary["counters"]["dispatches"], summary["counters"]["commits"]) == (None, 2)
    assert (kernel_counts(summary), summary["gpu"]["busy_ns"]) == ({"add": 2}, 28)


def test_an_old_profile_has_no_vendor_and_other_words_for_a_kernel():
    host, gpu = Plane("/host:CPU"), Plane("/device:GPU:0")
    host.add_line(1, "python", [host.event(Event("add", 10, 15), correlation_id=1)])
    details = {"correlation_id": 1, "kernel_details": "regs:8 shm:2048 grid:1,1,1 block:32,1,1"}
    gpu.add_line(7, "Stream #7(Compute)", [gpu.event(Event("add", 20, 24), **details)])
    summary = report(written(host.packed(), gpu.packed()))
    assert (summary["counters"]["commits"], summary["warnings"]) == (1, [])
    assert "2048" in gputally("kernels", "--json", "run.xplane.pb").stdout


def test_events_that_the_profiler_dropped_make_it_incomplete():
    summary = report(written(whole_run(), field(3, "Some GPU events were dropped")), status=3)
    assert "were dropped" in summary["warnings"][0]


def test_a_profile_with_no_gpu_is_refused():
    assert "ran on the CPU" in refusal("report", written(Plane("/host:CPU").packed()))
    assert "TPU" in refusal("report", written(Plane("/device:TPU:0").packed()))


def test_damage_and_huge_names_are_refused():
    data = whole_run()
    assert "damaged at byte" in refusal("report", written(data[:300], b"\xff" * 40, data[340:]))
    assert "8 MiB" in refusal("report", written(data, field(4, "a" * 9_000_000)))
