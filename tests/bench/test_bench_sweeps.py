"""bench kernel with lists of macros, constants, blocks and sizes."""

import json
import shlex
from pathlib import Path

import pytest
from bench.runs import QUICK, SAXPY, kernel, refusal, results_of
from harness import gputally, vulkan_demo

FILL = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint ROWS = 1;
layout(binding = 0) buffer Out { float y[]; };
void main() {
    for (uint row = 0; row < ROWS; row++)
        y[gl_GlobalInvocationID.x * ROWS + row] = VALUE;
}
"""
LINE = f"fill.comp --arg out:f32:64 --grid 64/(BX*ROWS) --block 8 --constant ROWS=2 {QUICK}"


@pytest.fixture(autouse=True)
def shaders(own_folder):
    vulkan_demo()
    Path("fill.comp").write_text(FILL)


def test_every_combination_is_checked_and_the_right_ones_are_ranked():
    rows = kernel(f"{LINE} --block 24,16,64K -D VALUE=max(1,2),2.0,3,oops", status=1)
    status = {tuple(row["settings"].values()): row["status"] for row in rows.values()}
    assert len(status) == 12
    assert [key for key in status if status[key] == "ok"] == [("16", "max(1,2)"), ("16", "2.0")]
    assert "writes past the 64 elements" in rows["fill block=24 VALUE=2.0"]["reason"]
    assert "off by more than" in rows["fill block=16 VALUE=3"]["reason"]
    assert "'oops' : undeclared" in rows["fill block=16 VALUE=oops"]["reason"]
    assert "this device allows" in rows["fill block=64K VALUE=3"]["reason"]
    assert [name for name in rows if rows[name]["is_reference"]] == ["fill block=16 VALUE=max(1,2)"]
    assert rows["fill block=16 VALUE=max(1,2)"]["speedup"] == 1
    ranked = sorted((row["rank"], row["median_ns"]) for row in rows.values() if row["rank"])
    assert [rank for rank, _ in ranked] == [1, 2]
    assert ranked[0][1] <= ranked[1][1]


def test_a_variant_has_its_own_lists_and_its_own_d_is_one_value():
    variants = (
        "plain -DVALUE=(1,2)",
        "comma -DVALUE=2,y[0]",
        "tuned constant=ROWS=1,4 define=VALUE=2",
    )
    rows = kernel(LINE, *variants)
    assert list(rows) == ["plain", "comma", "tuned ROWS=1", "tuned ROWS=4"]
    assert all(row["verified"] for row in rows.values())


def test_a_reference_that_was_named_is_not_replaced():
    rows = kernel(f"{LINE} -DVALUE=1", "plain grid=1", "tuned block=8,16", status=1)
    assert [row["status"] for row in rows.values()] == ["wrong", "skipped", "skipped"]


def test_the_table_is_in_order_and_says_what_was_dropped():
    done = gputally("bench", "kernel", *f"{LINE} -DVALUE=1 --block 8,64K,16".split())
    table = done.stdout.split("\n\n")[1].splitlines()
    assert [line.split()[0] for line in table] == ["rank", "1", "2"]
    assert "fill block=64K: along x this device allows" in done.stdout


def test_sizes_reach_buffers_scalars_grids_and_rates_and_diff():
    results = results_of(*SAXPY, "--sizes=N=100,1K", "--block=32,64", "--flops=2*N", *QUICK.split())
    rows = results["variants"]
    assert [(row["size"]["value"], row["verified"]) for row in rows] == [
        *[(100, True)] * 2,
        *[(1024, True)] * 2,
    ]
    for row in rows:
        assert row["gflops"] * row["median_ns"] == pytest.approx(2 * row["size"]["value"], rel=0.01)
        assert row["gb_per_s"] == pytest.approx(6 * row["gflops"], rel=0.01)
    Path("a.json").write_text(json.dumps(results))
    compared = json.loads(gputally("diff", "a.json", "a.json", "--json").stdout)["variants"]
    assert [row["size"] for row in compared] == [100, 100, 1024, 1024]


def test_a_macro_may_follow_the_size():
    line = f"{LINE} --sizes N=3 --sizes TWICE=2*N"
    assert kernel(line, "known -DVALUE=4", "follows define=VALUE=(TWICE+1)/2")["follows"][
        "verified"
    ]


def test_a_size_that_is_too_big_keeps_those_before_it():
    results = results_of(*SAXPY, "--sizes=N=64,1G", "--block=1K", *QUICK.split(), status=2)
    assert [row["size"]["text"] for row in results["variants"]] == ["64"]
    assert not results["complete"]
    assert "stopped at N=1G: too big" in results["warnings"][-1]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("-DVALUE=oops,no", "does not compile"),
        ("-DVALUE=1,1", "has '1' twice"),
        ("-DVALUE=1 --constant COLUMNS=1,2", "uses no constant COLUMNS"),
        ("--block 8,", "is not a block's sizes"),
        ("-DVALUE=1 --grid N/2", "'N/2' is not a launch size: N has no value; give it one"),
        ("-DVALUE=1 --grid 64/ROWSTEP", "ROWSTEP has no value"),
        ("-DVALUE=1 --block 2xWIDEx2", " WIDE has no value"),
        ("--grid 4/0", "'4/0' is not a launch size"),
        ("--grid " + "(" * 99, "is not a launch size"),
        ("--sizes N=1,many", "'many' is not a number"),
        ("--sizes N=1,2 --sizes M=1,2", "only one of --sizes may be a list"),
        (" ".join(f"-D{name}=1,2,3,4" for name in "ABCDE"), "at most 1000 variants"),
        ("--html fill.comp", "one of the inputs"),
    ],
)
def test_a_bad_sweep_is_refused(words, complaint):
    assert complaint in refusal("kernel", *shlex.split(f"{LINE} {words}"))


def test_a_formula_with_a_decimal_point_is_not_rounded():
    rows = kernel(f"{LINE} --sizes N=64", "plain -DVALUE=0.015625", "formula -DVALUE=1.0/N")
    assert rows["formula"]["status"] == "ok"


def test_a_mistake_in_a_list_names_the_value():
    line = ("kernel", "fill.comp", "--arg=out:f32:N", "--grid=1")
    assert "has '' twice" in refusal(*line, "-DVALUE=1,,")
    assert "with N=0: " in refusal(*line, "--sizes=N=64,0")


def test_numpys_default_types_are_pointed_out():
    numpy = pytest.importorskip("numpy")
    numpy.save("y.npy", numpy.zeros(64))

    def warnings(argument):
        words = shlex.split(LINE.replace("out:f32:64", argument))
        return " ".join(results_of("kernel", *words, "-DVALUE=1")["warnings"])

    assert "y.npy holds f64" in warnings("inout:@y.npy")
    assert "y.npy" not in warnings("inout:f32:@y.npy") + warnings("inout:f64:@y.npy")


@pytest.mark.parametrize(
    "launch",
    [
        "--grid 64/(BX*ROWS) --block 8",
        "--grid 64/(BX*ROWS) --block 8 --constant 1=2,8",
        "--grid 64/(BX*ROWS) --block 2*ROWS",
        "--grid 64/(BX*ROWS) --constant 0=2",
    ],
)
def test_a_launch_size_may_name_what_only_the_shader_knows(launch):
    Path("fill.comp").write_text(FILL.replace("ROWS = 1", "ROWS = 4"))
    rows = kernel(f"fill.comp --arg out:f32:64 -DVALUE=1 {launch} {QUICK}")
    assert all(row["status"] == "ok" for row in rows.values())


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--grid 64/ROWS --block 8", "ROWS has no value; give it one with --sizes, -D"),
        ("--grid 64/BX", "BX has no value; give --block"),
        ("--grid 1 --block 8 --variant 'k shared=4*TILE'", "TILE has no value"),
    ],
)
def test_a_word_with_no_value_is_named_before_cuda_is_needed(words, complaint):
    assert complaint in refusal("kernel", "k.cu", "--arg=out:f32:64", *shlex.split(words))


@pytest.mark.parametrize(("element", "name"), [("float", "f32"), ("int", "i32")])
def test_only_a_variant_that_failed_by_its_error_shows_one(element, name):
    Path("fill.comp").write_text(FILL.replace("float", element))
    line = f"{LINE} -DVALUE=1".replace("f32", name)
    variants = ("right", "half grid=2", "half-off grid=2 -DVALUE=3", "past grid=5", "off -DVALUE=3")
    rows = kernel(line, *variants, status=1)
    assert [row["max_error"] for row in rows.values()] == [0, None, None, None, 1]
    words = (f"--variant={variant}" for variant in variants)
    text = gputally("bench", "kernel", *line.split(), *words, status=1).stdout
    errors = [row.split()[2] for row in text.splitlines() if "WRONG" in row]
    assert errors == ["-", "-", "-", "1.0e+00"]


@pytest.mark.parametrize(
    ("path", "words", "complaint"),
    [
        ("x.bin", "--arg in:f32:64:@x.bin", "one of the inputs"),
        ("x.bin", "--arg out:f32:64:@link", "one of the inputs"),
        ("x.html", "--arg inout:u8:256:@./x.html", "one of the inputs"),
        ("b.comp", "--variant a --variant 'b file=b.comp'", "one of the inputs"),
        ("value.h", "", "is not a page"),
    ],
)
def test_the_page_replaces_no_file_that_is_read(path, words, complaint):
    Path("fill.comp").write_text(FILL.replace("\n", '\n#include "value.h"\n', 1))
    Path("value.h").write_text("#define VALUE 1\n")
    Path("b.comp").write_text(Path("fill.comp").read_text())
    for name in "x.bin", "x.html":
        Path(name).write_bytes(b"\1" * 256)
    Path("link").symlink_to("x.bin")
    before = Path(path).read_bytes()
    assert complaint in refusal("kernel", *shlex.split(f"{LINE} {words} --html {path}"))
    assert Path(path).read_bytes() == before


def test_the_page_replaces_an_empty_file_or_a_page():
    Path("page").touch()
    Path("old.html").write_text("old")
    for path in "page", "page", "old.html":
        gputally("bench", "kernel", *f"{LINE} -DVALUE=1 --html {path}".split())
        assert Path(path).read_text().startswith("<!doctype html>")
