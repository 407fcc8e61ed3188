"""gputally.load, the Parquet data set, and the queries and schema of docs/guides/tables.md."""

import collections
import gzip
import importlib
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from export.scripted import HOSTILE_NAMES, Script, decode_loop, hostile_trace, server
from harness import (
    COUNTERS,
    GPUTALLY,
    ROOT,
    gputally,
    is_sanitized,
    record,
    refusal,
    report,
    shared,
    vulkan_demo,
)
from profiles import on_gpus
from tables.queries import PAGE, QUERIES, views

duckdb = pytest.importorskip("duckdb")
parquet = pytest.importorskip("pyarrow.parquet")


@pytest.fixture(autouse=True)
def this_build(monkeypatch):
    monkeypatch.setenv("GPUTALLY_PYTHON", sys.executable)
    monkeypatch.setenv("GPUTALLY_COMMAND", str(GPUTALLY))


@pytest.fixture
def package(monkeypatch):
    if is_sanitized():
        pytest.skip("Python cannot load a sanitized library")
    monkeypatch.syspath_prepend(ROOT / "python")
    return importlib.import_module("gputally")


def export(*words, **options):
    return gputally("export", "--format", "parquet", "-o", "fleet", *words, **options)


def ask(query):
    with duckdb.connect() as database:
        for statement in views("DuckDB", "fleet"):
            database.execute(statement)
        return database.execute(query).fetchall()


def files():
    return sorted(str(path) for path in Path("fleet").rglob("*") if path.is_file())


def test_the_documented_queries_agree_with_the_reports():
    traces = {
        ("fast", "1.9"): server(slow_token=12).save("a", host="fast"),
        ("slow", "1.10"): server(prefill_ns=3_000_000).save("b", host="slow"),
    }
    reports = {key: report(trace) for key, trace in traces.items()}
    for (_, release), trace in traces.items():
        export(trace, "--tag", f"release={release}", "--tag=model=tiny")
    assert set(QUERIES) == {"The slowest host", "A kernel across releases", "p99 by kind"}

    hosts = ask(QUERIES["The slowest host"])
    assert set(hosts) == {
        (kind["name"], True, host, kind["wall"]["count"], kind["wall"]["median_ns"])
        for (host, _), summary in reports.items()
        for kind in summary["steps"]["kinds"]
    }
    assert [row[2] for row in hosts if row[0] == "prefill"] == ["slow", "fast"]
    assert set(ask(QUERIES["A kernel across releases"])) == {
        ("matmul", release, kernel["timed_count"], kernel["mean_ns"])
        for (_, release), summary in reports.items()
        for kernel in summary["kernels"]
        if kernel["name"] == "matmul"
    }

    shutil.rmtree("fleet")  # percentiles of several runs do not follow from each one's
    export("a")
    kinds = reports["fast", "1.9"]["steps"]["kinds"]
    assert {row[0]: row[2:] for row in ask(QUERIES["p99 by kind"])} == {
        kind["name"]: (kind["wall"]["count"], pytest.approx(kind["wall"]["p99_ns"], abs=1))
        for kind in kinds
    }


def assert_tables_add_up(trace):
    export(trace, status=None)
    summary = report(trace, status=None)
    kernels = collections.defaultdict(lambda: [0, 0])
    for kernel in summary["kernels"]:  # two symbols may be spelled alike
        kernels[kernel["name"]][0] += kernel["count"]
        kernels[kernel["name"]][1] += kernel["total_ns"] or 0
    rows = ask("SELECT name, count(*), sum(gpu_ns) FROM work WHERE kind = 'kernel' GROUP BY name")
    assert {name: [count, total or 0] for name, count, total in rows} == kernels
    sums = ", ".join(f"sum({counter})" for counter in COUNTERS)
    assert ask(f"SELECT {sums} FROM runs") == [tuple(map(summary["counters"].get, COUNTERS))]
    assert ask("SELECT count(*) FROM waits") == [(sum(w["count"] for w in summary["waits"]),)]
    kinds = """SELECT step_kind, count(*), sum(steps.busy_ns) FROM steps JOIN runs USING (run_id)
               WHERE main GROUP BY step_kind"""
    assert set(ask(kinds)) == {
        (kind["name"], kind["count"], kind["gpu_ns"]) for kind in summary["steps"]["kinds"]
    }
    miscounted = """SELECT * FROM steps s WHERE wait_points !=
        (SELECT count(*) FROM waits w WHERE (w.run_id, w.step_index) = (s.run_id, s.step_index))"""
    assert ask(miscounted) == []
    for table, column in (("work", "stack_id"), ("waits", "stack_id"), ("stacks", "parent_id")):
        dangling = f"""SELECT * FROM {table} t ANTI JOIN stacks s
            ON (s.run_id, s.stack_id) = (t.run_id, t.{column}) WHERE t.{column} IS NOT NULL"""
        assert ask(dangling) == []


def test_a_recording_adds_up_to_its_report():
    assert_tables_add_up(record(vulkan_demo(), "--tokens", 4))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["native/rag.gtally", "kineto/rtx3090_vllm_server.json.gz"])
def test_a_real_trace_adds_up_to_its_report(name):
    assert_tables_add_up(shared(f"traces/{name}"))


def test_the_documented_schema_is_the_written_one():
    export(decode_loop().save())
    types = {"": "int64", "ˢ": "string", "ᵇ": "bool", "ᵗ": "timestamp[us, tz=UTC]"}
    rows = dict(re.findall(r"^\| `?(\w+)`? \| (.*) \|$", PAGE.partition("## Schema")[2], re.M))
    tables = {table.name for table in Path("fleet").iterdir()}
    assert tables == set(rows) - {"Group", "Table", "when", "where", "counters"}
    for table in tables:
        groups = re.findall(r"\b(when|where|counters)[,.]", rows[table].partition("`")[0])
        text = " ".join(["`run_id`ˢ", rows[table], *map(rows.get, groups)])
        columns = re.findall(r"`(\w+)`([ˢᵇᵗ]?)", re.sub(r"joins `\w+`", "", text))
        schema = parquet.read_schema(*Path("fleet", table).iterdir())
        assert {field.name: str(field.type) for field in schema} == {
            name: types[mark] for name, mark in columns
        }


def test_writers_at_once_keep_each_run_once():
    for host in "abc":
        decode_loop().save(host, host=host)
    Path("copy.gz").write_bytes(gzip.compress(Path("a").read_bytes()))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda traces: export(*traces), ["ab", "bc", "ca", ["copy.gz"]]))
    assert ask(
        "SELECT host, count(*) FROM work JOIN runs USING (run_id) GROUP BY 1 ORDER BY 1"
    ) == [(host, 30) for host in "abc"]
    assert len(files()) == 3 * len(os.listdir("fleet"))
    assert "1 of which it held already" in export("b").stderr


def test_a_cut_copy_does_not_replace_the_whole_run(package):
    whole = Path(decode_loop(steps=200).save("whole.gtraw"))
    export(whole)
    Path("cut.gtraw").write_bytes(whole.read_bytes()[: whole.stat().st_size * 3 // 4])
    before = ask("SELECT count(*) FROM work")
    assert "kept 1 whole run" in export("cut.gtraw", status=3).stderr
    assert (ask("SELECT complete FROM runs"), ask("SELECT count(*) FROM work")) == (
        [(True,)],
        before,
    )
    with pytest.warns(RuntimeWarning):
        assert package.load(whole, "cut.gtraw").runs["complete"].to_pylist() == [True]


def test_a_writer_that_is_no_python_is_named(monkeypatch):
    monkeypatch.setenv("GPUTALLY_PYTHON", "false")
    trace = decode_loop().save("a.gtraw")
    assert "false did not write" in export(trace, status=2).stderr


def test_a_folder_whose_name_is_not_utf_8_is_shown_by_its_bytes():
    done = gputally("export", decode_loop().save("a.gtraw"), "-o", os.fsdecode(b"\xff.parquet"))
    assert "wrote 1 run to \\xff.parquet" in done.stderr


def test_ranks_are_the_same_runs_alone_and_together():
    Path("job").mkdir()
    for rank in (0, 1):
        decode_loop().save(f"job/{rank}.gtraw", pid=7 + rank, rank=rank)
    export("job/1.gtraw")
    export("job")
    assert ask("SELECT count(*), count(DISTINCT job_id), sum(main::INT) FROM runs") == [(2, 1, 1)]


def test_a_stream_that_stops_leaves_only_whole_runs():
    traces = [decode_loop().save(host, host=host) for host in "ab"]
    stream = subprocess.check_output([GPUTALLY, "export", "--format=columns", *traces])
    writer = [sys.executable, ROOT / "python/gputally/_columns.py", "fleet"]
    done = subprocess.run(writer, input=stream[:-100], capture_output=True, check=False)
    assert done.returncode == 2 and b"only whole runs" in done.stderr
    assert ask("SELECT DISTINCT host FROM work LEFT JOIN runs USING (run_id)") == [("a",)]
    assert len(files()) == len(os.listdir("fleet"))


def test_a_bad_trace_does_not_keep_the_others_out():
    Path("notes").write_text("no trace")
    Path("json.py").write_text("raise SystemExit('imported from the current folder')")
    assert "notes" in export("notes", decode_loop().save(), status=2).stderr
    assert ask("SELECT dispatches FROM runs") == [(30,)]


def test_refusals_name_their_cause():
    trace, words = decode_loop().save(), ("export", "--format", "parquet")
    before = trace.read_bytes()
    assert "-o FOLDER" in refusal(*words, trace, "-o", "-")
    assert "whole runs" in refusal(*words, trace, "-o", "fleet", "--steps", "1-2")
    assert "KEY=VALUE" in refusal(*words, trace, "-o", "fleet", "--tag", "v1")
    assert "twice" in refusal(*words, trace, "-o", "fleet", "--tag", "a=1", "--tag", "a=2")
    assert "parquet" in refusal("export", trace, "-o", "t.csv", "--tag", "a=1")
    assert "Not a directory" in refusal(*words, trace, "-o", trace)
    assert "cannot run" in refusal(*words, trace, "-o", "fleet", env={"GPUTALLY_PYTHON": "/none"})
    Path("pyarrow.py").write_text("raise ImportError('absent')")
    assert "pip install pyarrow" in refusal(*words, trace, "-o", "fleet", env={"PYTHONPATH": "."})
    assert trace.read_bytes() == before and not Path("fleet").exists()


def test_load_gives_what_the_data_set_holds(package):
    trace = hostile_trace()
    export(trace)
    tables = package.load(trace, shutil.copy(trace, "copy"))
    assert set(tables) == set(os.listdir("fleet"))
    for name, table in tables.items():
        assert table.to_pylist() == parquet.read_table(f"fleet/{name}").to_pylist()
    names = {name.decode(errors="backslashreplace") for name in HOSTILE_NAMES}
    assert set(tables.work["name"].to_pylist()) == names


def test_unknown_is_null(package):
    with pytest.warns(RuntimeWarning, match="no GPU times"):
        tables = package.load(decode_loop(timed=False).save())
    for column in ("start_ns", "duration_ns", "gpu_ns", "stack_id", "file", "size_bytes"):
        assert tables.work[column].null_count == len(tables.work) == 30
    assert tables.runs.select(["rank", "kernel_ns", "dispatches"]).to_pylist() == [
        {"rank": None, "kernel_ns": None, "dispatches": 30}
    ]


def test_stacks_lead_to_their_callers(package):
    script = Script()
    stack = script.stack(("run.py", 9, "main"), ("model.py", 83, "forward", "Mlp", "mlp"))
    script.launch(1000, 500, ("gemm", 2000, 700), stack=stack)
    tables = package.load(script.save())
    (work,) = tables.work.to_pylist()
    assert (work["file"], work["line"], work["start_ns"]) == ("model.py", 83, 2000)
    frames = {frame["stack_id"]: frame for frame in tables.stacks.to_pylist()}
    frame = frames[work["stack_id"]]
    assert (frame["module_class"], frames[frame["parent_id"]]["function"]) == ("Mlp", "main")


def test_load_says_why_it_cannot(package):
    with pytest.raises(package.Error, match="-missing"):
        package.load("-missing")
    with pytest.raises(package.Error, match="no range or label matches"):
        package.load(decode_loop().save(), step_marker="absent")


@pytest.mark.slow
def test_pandas_and_polars_read_a_table_of_several_batches(package, capsys):
    polars = pytest.importorskip("polars")
    pytest.importorskip("pandas")
    script = Script()
    for i, name in enumerate(["early", "late"]):
        works = [(name, 10**8 * i + 1000 * (j + 1), 500 + i) for j in range(70_000)]
        script.launch(10**8 * i, 100, *works)
    script.save("demo.gtally")
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1])
    assert re.search(r"late +35070000\nearly +35000000", capsys.readouterr().out)
    work = polars.from_arrow(package.load("demo.gtally").work)
    assert dict(work.group_by("name").len().rows()) == {"early": 70_000, "late": 70_000}


def test_work_has_the_number_that_the_file_gives_its_gpu():
    export(on_gpus(7, 3).write())
    gpus = ask("SELECT DISTINCT device_index, device_number FROM work ORDER BY 1")
    assert gpus == [(0, 3), (1, 7)]
