"""`gputally export`, read back by Perfetto's own schema and by Python's JSON and CSV readers."""

import collections
import csv
import decimal
import json
import random
from pathlib import Path

import pytest
from export.scripted import HOSTILE_NAMES, STEP_NS, Script, decode_loop, hostile_trace, server
from harness import gputally, report, shared

Slice = collections.namedtuple("Slice", "pid track lane category name start end args")


class Exported:
    """What a viewer would show: slices, arrows between them, and counters."""

    def __init__(self):
        self.slices, self.processes = [], {}
        self.counters = collections.defaultdict(list)
        self.flow_starts, self.flow_ends = {}, {}

    def of(self, category):
        return sorted((s for s in self.slices if s.category == category), key=lambda s: s.start)

    def arrows(self):
        assert self.flow_starts.keys() == self.flow_ends.keys()
        return [(start, self.flow_ends[flow]) for flow, start in self.flow_starts.items()]


def read_perfetto(path):
    schema = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
    trace = schema.Trace.FromString(Path(path).read_bytes())
    size_bytes = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size_bytes, "the schema knows every field"
    assert trace.packet[0].sequence_flags & schema.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED

    result, tracks, texts, latest = Exported(), {}, {}, {}
    stacks = collections.defaultdict(list)
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        for table, entries in packet.interned_data.ListFields():
            for entry in entries:
                assert (table.name, entry.iid) not in texts
                text = entry.name if hasattr(entry, "name") else entry.str.decode()
                texts[table.name, entry.iid] = text
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks
            tracks[track.uuid] = track
            if track.HasField("process"):
                result.processes[track.process.pid] = track.process.process_name
            continue
        event, time = packet.track_event, packet.timestamp
        track = tracks[event.track_uuid]
        assert time >= latest.get(track.uuid, 0), "so the slices of a track nest"
        latest[track.uuid] = time
        if event.type == event.TYPE_COUNTER:
            assert track.HasField("counter")
            result.counters[track.name].append((time, event.counter_value))
        elif event.type == event.TYPE_SLICE_BEGIN:
            assert packet.sequence_flags & packet.SEQ_NEEDS_INCREMENTAL_STATE
            args = {
                texts["debug_annotation_names", a.name_iid]: a.int_value
                if a.HasField("int_value")
                else texts["debug_annotation_string_values", a.string_value_iid]
                for a in event.debug_annotations
            }
            category = texts["event_categories", event.category_iids[0]]
            name = texts["event_names", event.name_iid]
            pid = tracks[track.parent_uuid].process.pid
            begun = Slice(pid, track.name, track.uuid, category, name, time, None, args)
            stacks[track.uuid].append((begun, event))
        else:
            begun, begin = stacks[track.uuid].pop()
            result.slices.append(begun._replace(end=time))
            result.flow_starts.update(dict.fromkeys(begin.flow_ids, result.slices[-1]))
            result.flow_ends.update(dict.fromkeys(begin.terminating_flow_ids, result.slices[-1]))
    assert not any(stacks.values())
    return result


def read_chrome(path):
    document = json.loads(Path(path).read_text("utf-8"), parse_float=decimal.Decimal)
    result, names = Exported(), {}
    for event in document["traceEvents"]:
        lane, start = (event["pid"], event.get("tid")), int(event.get("ts", 0) * 1000)
        if event["ph"] == "M" and event["name"] == "process_name":
            result.processes[event["pid"]] = event["args"]["name"]
        elif event["ph"] == "M" and event["name"] == "thread_name":
            assert lane not in names
            names[lane] = event["args"]["name"]
        elif event["ph"] == "X":
            fields = (event["cat"], event["name"], start, start + int(event["dur"] * 1000))
            result.slices.append(Slice(event["pid"], names[lane], lane, *fields, event["args"]))
        elif event["ph"] in "sf":
            assert (lane, start) == (result.slices[-1].lane, result.slices[-1].start)
            ends = result.flow_starts if event["ph"] == "s" else result.flow_ends
            ends[event["id"]] = result.slices[-1]
        elif event["ph"] == "C":
            result.counters[event["name"]].append((start, *event["args"].values()))
    return result


@pytest.fixture(
    params=[("out.pftrace", read_perfetto), ("out.json", read_chrome)], ids=["pb", "json"]
)
def export(request):
    path, read = request.param

    def run(*words, **options):
        gputally("export", *words, "-o", path, **options)
        return read(path)

    return run


def export_csv(*words, **options):
    gputally("export", *words, "-o", "out.csv", **options)
    with open("out.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def test_every_event_keeps_its_time_and_track(export):
    trace = decode_loop(steps=4).save()
    result = export(trace)
    assert [(s.name, s.start, s.end) for s in result.of("kernel")] == [
        (name, step * STEP_NS + start, step * STEP_NS + end)
        for step in range(4)
        for name, start, end in [
            ("embed", 8000, 12000),
            ("attend", 28000, 35000),
            ("project", 48000, 58000),
        ]
    ]
    assert {(s.category, s.track) for s in result.slices} == {
        ("step", "steps"),
        ("range", "main"),
        ("commit", "main"),
        ("wait", "main"),
        ("label", "Test GPU: stream 7 labels"),
        ("kernel", "Test GPU: stream 7"),
    }
    assert len({s.lane for s in result.slices if s.track == "main"}) == 1
    assert [(s.start, s.end) for s in result.of("label")][:2] == [(8000, 58000), (108000, 158000)]
    assert result.of("kernel")[4].args == {
        "kernel": "attend",
        "label": "op",
        "grid": "264 x 1 x 1",
        "block": "256 x 1 x 1",
        "step": 2,
        "step_kind": kind_names(trace)[0],
        "launch": 5,
    }


def test_counters_give_each_step_and_the_backlog(export):
    counters = export(decode_loop(steps=3).save()).counters
    assert counters["dispatches per step"] == [(0, 3), (STEP_NS, 3), (2 * STEP_NS, 3)]
    assert [value for _, value in counters["waits per step"]] == [1, 1, 1]
    assert counters["work queued or running"][:4] == [(1000, 1), (12000, 0), (21000, 1), (35000, 0)]


def test_a_graph_launch_has_an_arrow_to_each_kernel(export):
    script = Script()
    script.launch(0, 50, *[(f"node{i}", 100 + i * 10, 8) for i in range(5)], name="graph")
    result = export(script.save())
    assert sorted((a.name, b.name) for a, b in result.arrows()) == [
        ("graph", f"node{i}") for i in range(5)
    ]
    assert [value for _, value in result.counters["work queued or running"]] == [5, 4, 3, 2, 1, 0]


def test_an_arrow_survives_a_kernel_that_seems_to_start_before_its_launch(export):
    script = Script()
    script.launch(1000, 50, ("early", 900, 20))
    assert [(a.name, b.name) for a, b in export(script.save()).arrows()] == [("early", "launch")]


def test_overlapping_slices_are_all_kept_apart(export):
    script, chance = Script(), random.Random(1)
    spans = [(chance.randrange(100, 90_000), chance.randrange(1, 20_000)) for _ in range(600)]
    for i, (start, duration) in enumerate(spans):
        script.launch(i * 100, 30, ("overlap", start + 60_000, duration))
        script.range("crossing", start, duration)
    result = export(script.save())
    kernels = result.of("kernel")
    assert sorted((s.start - 60_000, s.end - s.start) for s in kernels) == sorted(spans)
    assert sorted((s.start, s.end - s.start) for s in result.of("range")) == sorted(spans)
    assert {s.track for s in kernels} == {"Test GPU: stream 7"}
    ends = {}
    for kernel in kernels:
        assert kernel.start >= ends.get(kernel.lane, 0)
        ends[kernel.lane] = kernel.end
    backlog = result.counters["work queued or running"]
    assert backlog == sorted(backlog, key=lambda point: point[0]) and backlog[-1][1] == 0


def test_nanoseconds_stay_exact_in_a_run_of_a_year(export):
    script, late_ns = Script(), 365 * 86400 * 10**9 + 1
    script.launch(late_ns, 3, ("late", late_ns + 7, 1001))
    [kernel] = export(script.save()).of("kernel")
    assert (kernel.start, kernel.end) == (late_ns + 7, late_ns + 1008)


def test_chosen_steps_keep_their_numbers_and_times(export):
    result = export(decode_loop().save(), "--steps", "3-4")
    assert [s.name for s in result.of("step")] == ["step 3", "step 4"]
    assert [len(result.of(kind)) for kind in ("kernel", "commit", "wait", "range")] == [6, 6, 2, 2]
    assert result.of("kernel")[0].start == 2 * STEP_NS + 8000
    assert len(result.arrows()) == 6


def kind_names(trace):
    return [kind["name"] for kind in report(trace)["steps"]["kinds"]]


def test_steps_of_every_kind_are_named(export):
    trace = server(marked=False).save()
    result, (decode, prefill) = export(trace), kind_names(trace)
    steps = [(s.name, s.args.get("step"), s.args["step_kind"]) for s in result.of("step")]
    numbered = [(f"step {n}", n, decode) for n in range(1, 41)]
    assert [step for step in steps if step[1]] == numbered
    assert [step for step in steps if not step[1]] == [(prefill, None, prefill)] * 4
    assert {s.args["step_kind"] for s in result.of("kernel") if s.name == "gemm"} == {prefill}


def test_csv_names_the_kind_of_a_step_that_has_no_number():
    trace = server(marked=False).save()
    rows, (decode, prefill) = export_csv(trace, "--steps", "7-8"), kind_names(trace)
    assert list(rows[0])[-5:] == ["short_name", "step_kind", "file", "line", "device_number"]
    assert [(r["step"], r["step_kind"]) for r in rows if r["name"] == "norm"] == [
        ("7", decode),
        ("", prefill),
        ("8", decode),
    ]


def test_ranks_on_two_machines_share_a_clock_and_not_a_pid(export):
    first = decode_loop(steps=2).save("0.gtraw", rank=0, host="a")
    second = decode_loop(steps=2).save("1.gtraw", rank=1, host="b", unix_offset_ns=10**18 + 500)
    result = export(first, second)
    assert result.processes == {100: "rank 0: synthetic", 101: "rank 1: synthetic (pid 100)"}
    assert [(s.pid, s.start) for s in result.of("kernel")[:2]] == [(100, 8000), (101, 8500)]
    assert [start.pid == end.pid for start, end in result.arrows()] == [True] * 12


def test_pid_chooses_one_process(export):
    traces = [decode_loop(steps=2).save(f"{pid}.gtraw", pid=pid) for pid in (7, 8)]
    assert {s.pid for s in export(*traces, "--pid", "8").slices} == {8}


def test_hostile_names_stay_text(export):
    kernels = export(hostile_trace()).of("kernel")[: len(HOSTILE_NAMES)]
    assert [s.args["label"] for s in kernels] == [
        name.decode("utf-8", "backslashreplace") for name in HOSTILE_NAMES
    ]


def test_an_empty_trace_gives_a_valid_file(export):
    assert export(Script().save(), status=None).slices == []


@pytest.mark.parametrize("name", ["a100_alexnet", "amd_vllm_decode_hipgraph", "v100_resnet_ns"])
def test_real_traces_agree_with_their_reports(export, name):
    trace = shared(f"traces/kineto/{name}.json.gz")
    summary, kernels = report(trace, status=None), export(trace, status=None).of("kernel")
    assert len(kernels) == summary["counters"]["dispatches"]
    assert sum(s.end - s.start for s in kernels) == summary["gpu"]["kernel_ns"]


def test_csv_has_a_row_for_each_event():
    trace = decode_loop(steps=2).save()
    rows = export_csv(trace)
    counts = collections.Counter(row["kind"] for row in rows)
    assert counts == {"step": 2, "range": 2, "commit": 6, "kernel": 6, "wait": 2}
    assert {key: value for key, value in rows[3].items() if value} == {
        "pid": "100",
        "step": "1",
        "kind": "kernel",
        "name": "embed",
        "short_name": "embed",
        "step_kind": kind_names(trace)[0],
        "start_ns": "8000",
        "duration_ns": "4000",
        "device": "Test GPU",
        "device_number": "0",
        "queue": "stream 7",
        "launch": "1",
        "label": "op",
        "grid": "264 x 1 x 1",
        "block": "256 x 1 x 1",
    }
    text = Path("out.csv").read_bytes()
    assert text.count(b"\r\n") == text.count(b"\n") == len(rows) + 1


def test_csv_holds_no_formula_or_control():
    rows = export_csv(hostile_trace())
    cells = {cell for row in rows for cell in row.values()}
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
    assert all(cell.isprintable() for cell in cells)
    assert {"'=cmd|' /C calc'!A0", "say \"a,b\" \\ 'c'", "'-2+3"} <= cells


def test_untimed_work_is_listed_in_csv_and_explained_elsewhere():
    trace = decode_loop(steps=3, timed=False).save()
    kernels = [row for row in export_csv(trace, status=None) if row["kind"] == "kernel"]
    assert [(row["step"], row["start_ns"], row["duration_ns"]) for row in kernels] == [
        (str(step), "", "") for step in (1, 2, 3) for _ in range(3)
    ]
    done = gputally("export", trace, "-o", "out.json", status=None)
    assert "left out 9 pieces of GPU work with no times" in done.stderr


def test_format_overrides_the_name_and_stdout_carries_only_the_file():
    done = gputally("export", decode_loop().save(), "--format", "chrome", "-o", "-")
    assert json.loads(done.stdout)["otherData"]["complete"] is True
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["-o", "kept.csv"], "name a trace"),
        (["made.gtraw"], "-o FILE"),
        (["made.gtraw", "-o", "out.txt"], "cannot tell the format"),
        (
            ["made.gtraw", "-o", "kept.csv", "--format", "svg"],
            "chrome, csv, parquet, pprof or folded",
        ),
        (["made.gtraw", "-o", "kept.csv", "--measure", "idle"], "goes with pprof or folded"),
        (["made.gtraw", "-o", "a.folded", "--measure", "heat"], "--measure takes gpu, idle"),
        (["made.gtraw", "-o", "kept.csv", "--format=folded", "--measure=bytes"], "it has gpu"),
        (["made.gtraw", "-o", "kept.csv", "--steps", "5-2"], "--steps"),
        (["made.gtraw", "-o", "kept.csv", "--steps", "50-60"], "10"),
        (["made.gtraw", "-o", "kept.csv", "--pid", "5"], "5"),
        (["made.gtraw", "-o", "kept.csv", "--step-marker", "absent"], "absent"),
        (["made.gtraw", "-o", "./made.gtraw", "--format", "csv"], "one of the inputs"),
        (["made.gtraw", "-o", "absent/out.csv"], "cannot write"),
        (["made.gtraw", "-o", "/dev/full", "--format", "perfetto"], "cannot write"),
        (["absent.gtally", "-o", "kept.csv"], "absent.gtally"),
    ],
)
def test_bad_requests_get_one_line_and_lose_nothing(words, said):
    trace = decode_loop().save()
    before = trace.read_bytes()
    Path("kept.csv").write_text("earlier")
    done = gputally("export", *words, status=2)
    assert said in done.stderr and len(done.stderr.splitlines()) == 1
    assert (trace.read_bytes(), Path("kept.csv").read_text()) == (before, "earlier")
