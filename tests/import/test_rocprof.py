"""rocprofv3's JSON and CSV."""

import csv
import io
import json
from pathlib import Path

import pytest
from formats import Run, write_rocprof_csv, write_rocprof_json
from harness import COUNTERS, gputally, kernel_counts, refusal, report

KERNELS = Path("out/4242_kernel_trace.csv")


@pytest.fixture
def expected():
    return report(write_rocprof_csv(Run(), Path("out")))


def rows_of(path):
    return list(csv.reader(io.StringIO(path.read_text())))


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def respelled(rows, spell):
    return [[spell(int(cell)) if cell.isdigit() else cell for cell in row] for row in rows]


SAVES = {
    "quoted": lambda rows: table(rows, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "semicolons": lambda rows: ("sep=;\n" + table(rows, delimiter=";")).encode(),
    "tabs": lambda rows: table(rows, delimiter="\t").encode("utf-16"),
    "returns": lambda rows: table(rows, lineterminator="\r").rstrip().encode(),
    "backwards": lambda rows: table(row[::-1] for row in [rows[0], *rows[:0:-1]]).encode(),
    "titled": lambda rows: table([["Run 3"], [], *rows, [""] * 5, ["end"]]).encode(),
    "indexed": lambda rows: table([n or "", *row, ""] for n, row in enumerate(rows)).encode(),
    "lower case": lambda rows: table([[t.lower() for t in rows[0]], *rows[1:]]).encode(),
    "thousands": lambda rows: table(respelled(rows, "{:,}".format)).encode(),
    "exponents": lambda rows: table(
        respelled(rows, lambda n: f"{n:.9E}" if n > 2e9 else n)
    ).encode(),
    "totalled": lambda rows: table(
        [*rows, ["Total", *("9" * c.isdigit() for c in rows[1][1:])]]
    ).encode(),
    "fractions": lambda rows: table(respelled(rows, "{}.0".format)).encode(),
}


@pytest.mark.parametrize("how", SAVES)
def test_tables_read_alike_however_they_were_saved(expected, how):
    for path in Path("out").iterdir():
        path.write_bytes(SAVES[how](rows_of(path)))
    assert report("out") == expected


def test_tables_join_under_any_names_and_in_any_order(expected):
    paths = [path.rename(f"{n}.txt") for n, path in enumerate(sorted(Path("out").iterdir()))]
    assert report(*paths) == report(*reversed(paths)) == expected


def test_copies_alone_leave_dispatches_unknown(expected):
    summary = report("out/4242_memory_copy_trace.csv")
    assert summary["counters"]["dispatches"] is None
    assert "no kernels" in summary["warnings"][0]
    for verdict in summary["verdict"], summary["run"]:
        assert (verdict["bound"], verdict["changes"]) == (None, [])
    assert report(KERNELS)["verdict"]["bound"]


def test_a_gpu_goes_by_its_agents_number_and_never_its_handle(expected):
    path = write_rocprof_json(Run(), Path("run.json"))
    assert report(path)["run"]["gpus"][0]["number"] == 0
    path.write_text(path.read_text().replace('"cu_count"', '"logical_node_id": 1, "cu_count"'))
    assert [one["run"]["gpus"][0]["number"] for one in (expected, report(path))] == [1, 1]
    KERNELS.write_text(KERNELS.read_text().replace("Agent 1", "GPU 3"))
    assert report(KERNELS)["run"]["gpus"][0]["number"] == 3


def test_each_process_of_a_file_has_its_own_warning():
    path = write_rocprof_json(Run(), Path("run.json"))
    [first] = json.loads(path.read_text())["rocprofiler-sdk-tool"]
    del first["buffer_records"]["kernel_dispatch"][-1]
    path.write_text(
        json.dumps({"rocprofiler-sdk-tool": [first, {**first, "metadata": {"pid": 7}}]})
    )
    said = [text.split(" in run.json ")[0] for text in report(path, status=None)["warnings"]]
    assert said == ["process 4242", "process 7"]


def test_a_row_may_straddle_two_blocks(expected):
    rows = rows_of(KERNELS)
    rows[1][4] = name = 'a "long", name\n' * 100_000 + "end"
    KERNELS.write_text(table(rows, lineterminator="\n"))
    summary = report("out")
    assert (summary["counters"], kernel_counts(summary)[name]) == (expected["counters"], 1)


def test_the_columns_of_rocm_6():
    Path("kernel_trace.csv").write_text(
        "Kind,Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,"
        "Private_Segment_Size,Group_Segment_Size\n"
        "KERNEL_DISPATCH,1,1,long.kd,1,1000,90000,16,512\n"
        "KERNEL_DISPATCH,1,1,short,2,2000,3000,0,0\n"
        "KERNEL_DISPATCH,1,1,short,3,4000,5000,0,0\n"
    )
    calls = [f"HIP_RUNTIME_API,hipLaunchKernel,{n},{n * 10},{n * 10 + 5}\n" for n in (1, 2, 3)]
    head = "Domain,Function,Correlation_Id,Start_Timestamp,End_Timestamp\n"
    Path("hip_api_trace.csv").write_text(head + "".join(calls))
    summary = report(".")  # streams share a queue, so a kernel may outlast later ones
    assert (kernel_counts(summary), summary["gpu"]["kernel_ns"]) == ({"long": 1, "short": 2}, 91000)
    assert "512 B   16 B" in gputally("kernels", ".").stdout


def test_under_sys_trace_a_kernel_quotes_an_hsa_call_inside_its_launch(expected):
    calls = [["Domain", "Function", "Thread_Id", "Correlation_Id"]]
    calls[0] += ["Start_Timestamp", "End_Timestamp"]
    rows = rows_of(KERNELS)
    for row in rows[1:]:
        row[5], inside = int(row[5]) + 1000, int(row[6]) - 5000
        calls.append(["HSA_CORE_API", "hsa_signal_store_screlease", 4242, row[5], inside, inside])
    KERNELS.write_text(table(rows))
    Path("out/4242_hsa_api_trace.csv").write_text(table(calls))
    assert report("out") == expected

    path = write_rocprof_json(Run(), Path("results.json"))
    expected, document = report(path), json.loads(path.read_text())
    records = document["rocprofiler-sdk-tool"][0]["buffer_records"]
    records["hsa_api"] = []
    for kernel in records["kernel_dispatch"]:
        kernel["correlation_id"]["internal"] += 1000
        records["hsa_api"].append({**kernel, "start_timestamp": kernel["start_timestamp"] - 5000})
    path.write_text(json.dumps(document))
    assert report(path) == expected


@pytest.mark.usefixtures("expected")
def test_what_a_missing_table_would_tell_is_unknown():
    summary = report(KERNELS)
    assert [summary["counters"][name] for name in COUNTERS] == [12, None, None, None, None]
    assert "--runtime-trace" in summary["warnings"][0]
    assert report("out/4242_hip_api_trace.csv", status=3)["counters"]["dispatches"] is None
    assert "kernel_trace.csv" in refusal("report", "out/4242_agent_info.csv")


def test_other_tables_and_a_second_format_add_nothing(expected):
    head = "Kernel_Name,Counter_Name,Start_Timestamp,End_Timestamp\n"
    Path("out/4242_counter_collection.csv").write_text(head + "k,SQ_WAVES,1,2\n")
    head = "Domain,Function,Start_Timestamp,End_Timestamp\n"
    Path("out/4242_hsa_api_trace.csv").write_text(head + "HSA_CORE_API,hsa_init,1,2\n")
    Path("out/4242_kernel_stats.csv").write_text("Name,Calls,TotalDurationNs\nk,1,5\n")
    assert report("out") == report(*Path("out").iterdir()) == expected
    assert "no kernels" in refusal("report", "out/4242_kernel_stats.csv")
    write_rocprof_json(Run(), Path("out/4242_results.json"))
    summary = report("out")
    assert (summary["counters"], summary["warnings"]) == (expected["counters"], [])


@pytest.mark.usefixtures("expected")
@pytest.mark.parametrize("lost_bytes", [12, 60, 100])
def test_a_table_cut_short_gives_its_whole_rows(lost_bytes):
    KERNELS.write_bytes(KERNELS.read_bytes()[:-lost_bytes])
    summary = report("out", status=3)
    assert (summary["counters"]["dispatches"], summary["gpu"]["kernel_ns"]) == (11, 88_000)
    assert "cut short" in summary["warnings"][0]


@pytest.mark.usefixtures("expected")
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("5000026000", "5.00003E+09", "line 3 of out/4242_kernel_trace.csv has '5.00003E+09'"),
        ("5000026000,", "", "line 3 of out/4242_kernel_trace.csv has 17 fields"),
        ("5000026000", "1" * 9_000_000, "8 MiB"),
    ],
    ids=["rounded", "short", "long"],
)
def test_a_damaged_row_is_refused(old, new, words):
    KERNELS.write_text(KERNELS.read_text().replace(old, new))
    assert words in refusal("report", "out")


def test_json_reads_alike_with_its_records_before_its_tables():
    path = write_rocprof_json(Run(), Path("results.json"))
    Path("sorted").write_text(json.dumps(json.loads(path.read_text()), indent=1, sort_keys=True))
    assert report("sorted") == report(path)
    assert gputally("kernels", "sorted").stdout == gputally("kernels", path).stdout


def test_json_may_hold_several_processes():
    files = [write_rocprof_json(Run(pid=pid), Path(f"{pid}.json")) for pid in (5, 6)]
    (key, first), (_, second) = (json.loads(file.read_text()).popitem() for file in files)
    Path("both").write_text(json.dumps({key: first + second}))
    assert report("both") == report(*files)
