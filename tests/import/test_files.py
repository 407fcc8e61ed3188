"""Files as people save them, damaged files, and files of the wrong kind."""

import gzip
import json
import sys
import zlib
from pathlib import Path

import pytest
from harness import GPUTALLY, gputally, kernel_counts, refusal, report, run
from profiles import decode

PROFILE = decode(kernels=("norm", "größe_😀", "k" * 5000), item_after="norm")
TEXT = PROFILE.text()


def results_of(data, status=0):
    Path("input").write_bytes(data)
    summary = report("input", status=status)
    for kind in summary["steps"]["kinds"]:
        del kind["verdict"]["changes"]  # they quote frames
    return {key: summary[key] for key in ("complete", "counters", "gpu", "steps", "kernels")}


def backwards(value):
    if isinstance(value, dict):
        return {key: backwards(value[key]) for key in reversed(value)}
    return [backwards(item) for item in value] if isinstance(value, list) else value


SAVED = {
    "bom": lambda: TEXT.encode("utf-8-sig"),
    "crlf": lambda: TEXT.replace("\n", "\r\n").encode(),
    "one line": lambda: json.dumps(PROFILE.document(), separators=(",", ":")).encode(),
    "keys reversed": lambda: json.dumps(backwards(PROFILE.document())).encode(),
    "bare array": lambda: b"\n " + json.dumps(PROFILE.events).encode(),
    "events reversed": lambda: json.dumps(PROFILE.events[::-1]).encode(),
    "utf-16": lambda: TEXT.encode("utf-16"),
    "utf-16 big, no bom": lambda: TEXT.encode("utf-16-be"),
    "gzip": lambda: gzip.compress(TEXT.encode()),
    "gzip of utf-16": lambda: gzip.compress(TEXT.encode("utf-16")),
    "gzip in parts": lambda: b"".join(gzip.compress(p) for p in TEXT.encode().partition(b"norm")),
    "inf": lambda: TEXT.replace('": 32\n', '": 32, "bandwidth": inf\n').encode(),
    "windows path": lambda: TEXT.replace('"test"', r'"C:\Users\me"').encode(),
    "bad metadata": lambda: TEXT.replace('"schemaVersion": 1', '"note": not json').encode(),
    "quote in a frame": lambda: TEXT.replace("(12): forward", '(12): "forward"').encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_another_way_of_saving_gives_the_same_result(how):
    data = SAVED[how]()
    assert data != TEXT.encode()
    assert results_of(data) == results_of(TEXT.encode())


@pytest.mark.parametrize("shift", range(4))
def test_a_character_may_straddle_two_blocks(shift):
    text = json.dumps(PROFILE.document(), ensure_ascii=False)
    padding = " " * (2**19 - 1 - text.index("😀") - shift)
    assert results_of(("{" + padding + text[1:]).encode("utf-16")) == results_of(TEXT.encode())


def test_a_pipe_is_read_like_a_file():
    Path("trace.gz").write_bytes(gzip.compress(TEXT.encode()))
    for name in ("-", "/dev/stdin"):
        done = run("sh", "-c", f"cat trace.gz | '{GPUTALLY}' report --json {name}")
        assert kernel_counts(json.loads(done.stdout))["größe_😀"] == 4


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)])
def test_a_file_cut_short_gives_what_it_holds(pack):
    data = pack(TEXT.encode())
    counts = []
    for size in (120, len(data) // 3, len(data) * 2 // 3, len(data) - 3):
        found = results_of(data[:size], status=3)
        assert not found["complete"]
        counts.append(found["counters"]["dispatches"])
    assert counts == sorted(set(counts))
    assert counts[-1] == 12


@pytest.mark.parametrize("filler", [b"\0", b"?"])
def test_a_hole_loses_only_its_events_and_is_reported(filler):
    data = TEXT.encode()
    start = data.index(b",", data.index(b"ProfilerStep#2"))
    found = results_of(data[:start] + filler * 700 + data[start + 700 :], status=3)
    assert 9 <= found["counters"]["dispatches"] < 12


def test_a_wrong_checksum_is_reported():
    data = bytearray(gzip.compress(TEXT.encode()))
    data[-6] ^= 1
    assert not results_of(bytes(data), status=3)["complete"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        (b"# limits\n[Step]\ndispatches = 3\n", "a budget"),
        (b"[total]\nwaits = 3\n", "a budget"),
        (b'{"schema": 1, "variants": []}', "gputally bench"),
        (b'{"schema": 1, "kernels": [], "counters": {}}', "gputally report"),
        (b'{"a": {}, "b": {}, "speedup": 1}', "gputally diff"),
        (b'{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1}]}', "Chrome trace"),
        (b'{"traceEvents": [{"ph": "M", "name": "process_name"}]}', ".xplane.pb beside it"),
        (b'{"name": "model"}', "no profiler events"),
        (b"[1, 2]", "no profiler events"),
        (b"{nope}", "stops being JSON"),
        (b"NVIDIA Tegra Profiler Report 2025", "Nsight Systems"),
        (b"SQLite format 3\0", "SQLite"),
        (b"\x0a\x02\x50\x01" * 5, "Perfetto"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"<testsuites/>", "<testsuites>"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04", "zip"),
        (b"name,count\nmatmul,3\n", "not a trace"),
    ],
)
def test_the_wrong_kind_of_file_is_named(data, words):
    Path("trace.json").write_bytes(data)
    assert words in refusal("report", "trace.json")


def test_the_wrong_kind_of_path_is_named():
    for folder in ("empty", "frame.gputrace"):
        Path(folder).mkdir()
    assert "holds no trace" in refusal("report", "empty")
    assert "opens in Xcode" in refusal("report", "frame.gputrace/")
    assert "No such file" in refusal("report", "missing.json")
    assert "compiled code" in refusal("report", sys.executable)


def test_a_refusal_lists_every_format():
    Path("empty").mkdir()
    Path("notes.txt").write_text("hello")
    for path, conjunction in (("empty", "or"), ("notes.txt", "and")):
        message = refusal("report", path)
        assert ", PyTorch profiler JSON, ONNX Runtime profile" in message
        assert f" {conjunction} " in message
        assert ".gtally file" in message
        assert "`xctrace export`" in message


def test_an_export_is_not_taken_for_a_profile():
    for kind, words in (("chrome", "Chrome trace"), ("perfetto", "Perfetto")):
        gputally("export", PROFILE.write(), "--format", kind, "-o", "exported")
        assert words in refusal("report", "exported")


def bomb(head, unit, megabytes):
    packer = zlib.compressobj(wbits=31)
    block = unit * (2**20 // len(unit))
    parts = [packer.compress(head), *(packer.compress(block) for _ in range(megabytes))]
    return b"".join(parts) + packer.flush()


TABLES = b"<trace-query-result>"
ENTITIES = b'<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;&b;">]><trace-toc>&c;</trace-toc>'
HOSTILE = {
    "deep json": (lambda: b'{"traceEvents":' + b"[" * 10**6, "128 levels"),
    "deep xml": (lambda: TABLES + b"<a>" * 10**5, "128 levels"),
    "long string": (lambda: bomb(b'[{"name":"', b"a", 20), "8 MiB"),
    "long number": (lambda: bomb(b'[{"ts":', b"1", 20), "8 MiB"),
    "long attribute": (lambda: bomb(TABLES + b'<a b="', b"a", 20), "8 MiB"),
    "long text": (lambda: bomb(TABLES, b"a", 20), "8 MiB"),
    "entities": (lambda: ENTITIES, "entities"),
    "gzip bomb": (lambda: bomb(b"[", b'"' + b"a" * 61 + b'",', 80), "200 times"),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_input_past_a_limit_is_refused(kind):
    make, words = HOSTILE[kind]
    Path("input").write_bytes(make())
    assert words in refusal("report", "input")


def test_traces_that_were_joined_are_not_read_as_one():
    Path("ranks.json.gz").write_bytes(gzip.compress(TEXT.encode()) * 2)
    assert "holds 2 traces" in refusal("report", "ranks.json.gz")
