"""Nsight Systems' SQLite exports, and the reports that nsys makes them from."""

import contextlib
import gzip
import os
import sqlite3
from pathlib import Path

import pytest
from formats import Run, write_nsys
from harness import COUNTERS, gputally, kernel_counts, refusal, report

CALLS, KERNELS = "CUPTI_ACTIVITY_KIND_RUNTIME", "CUPTI_ACTIVITY_KIND_KERNEL"
COPIES = "CUPTI_ACTIVITY_KIND_MEMCPY"


def export(changes="", name="run.sqlite", **options):
    with contextlib.closing(sqlite3.connect(write_nsys(Run(**options), Path(name)))) as database:
        database.executescript(changes)
    return name


def counters(changes, status=0):
    summary = report(export(changes), status=status)
    return [summary["counters"][name] for name in COUNTERS]


def test_a_call_that_is_listed_again_with_its_backtrace_counts_once():
    again = f"""
        INSERT INTO StringIds SELECT id + 100, replace(value, '_v7000', '') FROM StringIds;
        INSERT INTO {CALLS} SELECT start - 200, end + 50, globalTid, correlationId, nameId + 100, 0
            FROM {CALLS}"""
    assert counters(again) == [12, 12, 4, 4, 4]


def test_a_call_that_failed_counts_for_nothing():
    failed = f"INSERT INTO {CALLS} SELECT start - 9, start - 5, globalTid, 999, nameId, 9"
    assert counters(f"{failed} FROM {CALLS} LIMIT 1") == [12, 12, 4, 4, 4]


def test_a_copy_to_pageable_memory_is_a_wait_point():
    assert counters(f"UPDATE {COPIES} SET dstKind = 0")[-1] == 8


def test_a_migration_of_managed_pages_names_no_kinds_of_memory():
    summary = report(export(f"UPDATE {COPIES} SET copyKind = 11, srcKind = 7, dstKind = 7"))
    assert [work["name"] for work in summary["other_work"]] == ["Memcpy Unified HtoD"]


@pytest.mark.parametrize(
    ("pid", "api", "is_doubted"), [(4242, "CUDA", True), (7, "CUDA", False), (4242, "NVTX", False)]
)
def test_nsys_doubt_of_a_process_events_is_passed_on(pid, api, is_doubted):
    doubt = f"""
        CREATE TABLE DIAGNOSTIC_EVENT AS SELECT
            (globalPid >> 48 << 48) + ({pid} << 24) AS globalPid,
            'Not all {api} events might have been collected.' AS text FROM {KERNELS} LIMIT 1"""
    assert ("may lack CUDA events" in str(report(export(doubt))["warnings"])) == is_doubted


def test_a_gpu_goes_by_the_files_number():
    moved = f"UPDATE {KERNELS} SET deviceId = 5; UPDATE {COPIES} SET deviceId = 2;"
    gpus = report(export(moved + "UPDATE TARGET_INFO_GPU SET id = 5"))["run"]["gpus"]
    assert [(gpu["device"], gpu["number"]) for gpu in gpus] == [(0, 2), (1, 5)]


def test_each_process_has_its_own_warning():
    twice = f"""
        DELETE FROM {KERNELS}; DELETE FROM {COPIES};
        INSERT INTO {CALLS} SELECT start, end, globalTid + (1 << 24), correlationId, nameId, 0
            FROM {CALLS}"""
    said = [text.split(" has launches")[0] for text in report(export(twice), status=3)["warnings"]]
    assert said == [f"process {pid} in run.sqlite" for pid in (4242, 4243)]


def test_a_graph_timed_whole_leaves_dispatches_unknown():
    graphs = f"""
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS
            SELECT start, end, deviceId, streamId, correlationId, globalPid, 5 AS graphId
            FROM {KERNELS} WHERE rowid % 3 = 0;
        DELETE FROM {KERNELS} WHERE rowid % 3 = 0"""
    summary = report(export(graphs))
    assert [summary["counters"][name] for name in COUNTERS[:2]] == [None, 12]
    assert {work["name"]: work["total_ns"] for work in summary["other_work"]}["graph 5"] == 32_000
    assert sum(kernel_counts(summary).values()) == 8
    assert "--cuda-graph-trace=node" in summary["warnings"][0]


def test_what_an_absent_table_would_tell_is_unknown():
    tables = (CALLS, COPIES, "NVTX_EVENTS", "PROCESSES", "TARGET_INFO_GPU")
    assert counters("".join(f"DROP TABLE {table};" for table in tables)) == [12] + [None] * 4


def test_columns_are_found_by_name():
    moved = f"""
        CREATE TABLE moved AS SELECT 1 AS new, demangledName AS shortName, globalPid,
            correlationId, streamId, deviceId, end, start FROM {KERNELS};
        DROP TABLE {KERNELS}; ALTER TABLE moved RENAME TO {KERNELS}"""
    assert report(export(moved))["kernels"] == report(export(name="plain"))["kernels"]


def test_a_process_has_its_own_numbers_for_the_gpus():
    visible = """
        INSERT INTO TARGET_INFO_GPU VALUES (3, 'Other GPU', 80);
        CREATE TABLE TARGET_INFO_CUDA_DEVICE AS SELECT 3 AS gpuId, 0 AS cudaId, 4242 AS pid"""
    assert "on Other GPU" in gputally("report", export(visible)).stdout


def test_nvtx_ranges_mark_steps_and_name_operators():
    operators = f"""
        INSERT INTO NVTX_EVENTS SELECT start - 1, end + 1, 59,
            'aten::mm, seq = 3, op_id = ' || correlationId, NULL, globalTid FROM {CALLS};
        INSERT INTO StringIds VALUES (99, 'token');
        UPDATE NVTX_EVENTS SET text = NULL, textId = 99 WHERE rowid = 2"""
    summary = report(export(operators), "--step-marker", "token")
    assert [step["dispatches"] for step in summary["steps"]["list"]] == [3] * 4
    assert [operator["name"] for operator in summary["operators"]] == ["aten::mm"]
    assert summary["waits"][0]["caller"] == "aten::mm"


def test_no_environment_value_reaches_an_output():
    path = export("""
        INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', 'TOKEN=hunter2');
        INSERT INTO StringIds VALUES (98, 'TOKEN=hunter2');
        CREATE TABLE META_DATA_CAPTURE AS SELECT 'PROCESS_0:ENVIRONMENT_VARIABLE', 'hunter2'""")
    gputally("report", path, "--html", "out.html")
    gputally("check", "--update", "out.ini", path)
    Path("out.txt").write_text(str(report(path)) + gputally("kernels", path).stdout)
    for kind in ("perfetto", "chrome", "csv", "pprof", "folded"):
        gputally("export", path, "--format", kind, "-o", f"out.{kind}")
    for output in Path().glob("out.*"):
        data = output.read_bytes()
        assert b"hunter2" not in (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    assert "node1" in Path("out.txt").read_text()


def test_nothing_is_written_to_the_file_or_beside_it():
    name = export("PRAGMA journal_mode = WAL", name="odd ?name#%41.sqlite")
    before = Path(name).read_bytes()
    assert report(name)["counters"]["dispatches"] == 12
    assert (os.listdir(), Path(name).read_bytes()) == ([name], before)


def test_the_files_own_sql_is_never_run():
    endless = f"""
        DROP TABLE {CALLS};
        CREATE VIEW {CALLS} AS WITH RECURSIVE c(start) AS
            (SELECT 1 UNION ALL SELECT start + 1 FROM c) SELECT start FROM c;
        ALTER TABLE {KERNELS} ADD COLUMN mangledName AS (abs(-9223372036854775807 - (start > 0)))"""
    assert counters(endless) == [12] + [None] * 4


def test_damage_and_huge_values_are_refused():
    data = Path(export(steps=40)).read_bytes()
    Path("damaged").write_bytes(data[:9000] + b"\xff" * 4000 + data[13000:])
    assert "damaged" in refusal("report", "damaged")
    huge = "UPDATE NVTX_EVENTS SET text = zeroblob(9000000) WHERE rowid = 1"
    assert "8 MiB" in refusal("report", export(huge, name="huge"))


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("CREATE TABLE notes (text)", "`nsys export` did not write"),
        ("CREATE TABLE rocpd_string_1 (id)", "rocpd convert"),
        ("CREATE TABLE StringIds (id, value)", "--trace=cuda"),
    ],
)
def test_another_database_is_named(script, words):
    Path("logs").mkdir()
    with contextlib.closing(sqlite3.connect("logs/other.db")) as database:
        database.executescript(script)
    assert words in refusal("report", "logs/other.db")
    assert words in refusal("report", "logs")


@pytest.fixture
def nsys():
    """A report, and a function that installs a stand-in for nsys and returns its environment."""
    for folder in ("logs", "bin", "scratch"):
        Path(folder).mkdir()
    Path("logs/it's.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 2025\0")

    def install(script):
        Path("bin/nsys").write_text(f"#!/bin/sh\n{script}\n")
        Path("bin/nsys").chmod(0o755)
        return {"PATH": f"{Path('bin').resolve()}:{os.defpath}", "TMPDIR": "scratch"}

    return install


def test_a_report_is_exported_by_nsys_and_nothing_is_left(nsys):
    env = nsys(
        f'[ "$1 $2 $3 $4" = "export --type sqlite --output" -a -f "$6" ] && cp {export()} $5'
    )
    assert report("logs/it's.nsys-rep", env=env) == report("run.sqlite")
    assert (os.listdir("scratch"), len(os.listdir("logs"))) == ([], 1)


def test_a_failure_of_nsys_is_passed_on(nsys):
    env = nsys("echo; echo Version too new; exit 1")
    assert "status 1 (Version too new)" in refusal("report", "logs", env=env)


@pytest.mark.usefixtures("nsys")
def test_without_nsys_the_command_is_given():
    command = r"nsys export --type sqlite --output 'logs/it'\''s.sqlite' 'logs/it'\''s.nsys-rep'"
    for path in ("logs", "logs/it's.nsys-rep"):
        assert command in refusal("report", path, env={"PATH": "bin"})
    export(name="logs/other.sqlite")
    assert command in report("logs", env={"PATH": "bin"})["warnings"][0]


def test_a_report_beside_its_export_is_not_exported_again(nsys):
    export(name="logs/it's.sqlite")
    assert report("logs", env=nsys("exit 1"))["counters"]["dispatches"] == 12
