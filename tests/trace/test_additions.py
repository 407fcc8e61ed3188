"""What format 1 and budgets gained after the first release. Add to format1/additions/, but never
change what is there.

Its traces are made up, with round figures. They share a step of 2 ms that replays a graph of four
kernels and allocates 1 MiB. The ring has dropped the first of its three segments.
totals-of-prefills.gtally is a recording of a script, with totals from before GT_TOTALS_ODD_APART.
"""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT, exported_rows, gputally, program, report, run

FROZEN = Path(__file__).parent / "format1"
ADDITIONS = FROZEN / "additions"
EVERY = ADDITIONS / "every-addition.gtally"
ANSWERS = json.loads((ADDITIONS / "answers.json").read_text())


def holds(found, wanted):
    """Whether `found` has all that is wanted. Later releases may add keys and items."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(
            key in found and holds(found[key], wanted[key]) for key in wanted
        )
    if isinstance(wanted, list):
        return all(any(holds(item, each) for item in found) for each in wanted)
    return found == wanted


@pytest.mark.parametrize("name", ANSWERS)
def test_a_frozen_trace_gives_its_answers(name):
    path = ADDITIONS / name
    if name.endswith(".tar.gz"):
        run("tar", "-xzf", path)
        path = Path.cwd()
    summary = report(path, status=0 if ANSWERS[name]["complete"] else 3)
    for key, wanted in ANSWERS[name].items():
        assert holds(summary[key], wanted), (key, summary[key])


def test_what_only_exports_show():
    waits = gputally("export", EVERY, "--format", "folded", "--measure", "waits", "-o", "-").stdout
    assert waits == "main (main.py:20);pick_token (sampler.c:30);read_logits (sampler.c:12) 16\n"
    rows = [
        {"kind": "loading", "name": "cuModuleLoad", "line": "5"},
        {"kind": "allocation", "name": "cuMemAlloc", "line": "21"},
        {"name": "attention", "grid": "512 x 2 x 3", "block": "64 x 2 x 2"},
        {"name": "attention", "dynamic_shared_bytes": "4096"},
        {"name": "norm_f87d8879", "state": "estimated: shared time"},
        {"name": "norm_eded6346", "state": "estimated: late timestamp"},
    ]
    assert holds(exported_rows(EVERY), rows)


def test_the_header_s_flags_are_explained():
    assert "--max-size" in str(report(ADDITIONS / "lossy.gtally", status=3)["warnings"])
    assert "the last 15.0 ms" in str(report(ADDITIONS / "ring.gtally")["warnings"])


def test_every_record_type_and_field_is_in_a_frozen_trace():
    header = (ROOT / "src/shared/format/records.h").read_text()
    header = re.sub(r"//.*|/\*.*?\*/", "", header)
    fields = {}
    for name, body in re.findall(r"^struct gt_rec_(\w+) \{(.*?)^\};", header, re.M | re.S):
        fields[name] = []
        for inner, names in re.findall(r"(?:uint64_t|struct gt_rec_(\w+)) ([^;]+);", body):
            for field, length in re.findall(r"(\w+)(?:\[(\d+)\])?", names):
                fields[name] += fields[inner] if inner else [field] * int(length or 1)
    types = {int(number): name for name, number in re.findall(r"GT_REC_(\w+) = (\d+),\n", header)}
    types = {number: name for number, name in types.items() if not name.endswith("_LIMIT")}
    # A beginning and its end share a struct.
    structs = {number: re.sub("_begin|_end", "", name.lower()) for number, name in types.items()}

    listed = "".join(run(program("list_fields"), path).stdout for path in FROZEN.rglob("*.gtally"))
    held = {tuple(map(int, line.split())) for line in listed.splitlines()}
    assert {number for number, _ in held} >= set(types) != set()
    held = {(structs.get(number), index) for number, index in held}
    assert [
        f"{name}.{field}"
        for name in structs.values()
        for index, field in enumerate(fields[name])
        if (name, index) not in held
    ] == []


def test_a_frozen_budget_means_what_it_did():
    results = json.loads(gputally("check", EVERY.with_suffix(".ini"), EVERY, "--json").stdout)[
        "results"
    ]
    assert len(results) == 23
    assert [result for result in results if result["measured"] != result["limit"]] == []


def test_a_frozen_budget_of_code_is_read():
    done = gputally(
        "check", ADDITIONS / "code.ini", FROZEN / "cuda-hotspots.gtally", "--json", status=None
    )
    limits = {result["key"]: result["limit"] for result in json.loads(done.stdout)["results"]}
    assert limits == {"spill_instructions": 1000, "local_bytes": 4505, "spill_bytes": 4096}


def test_every_budget_key_is_in_a_frozen_budget():
    table = (ROOT / "src/tool/budget/keys.c").read_text()
    keys = set(re.findall(r'\{"(\w+)",[^}]*GT_MEASURE_', table))
    budgets = [*ADDITIONS.glob("*.ini"), *(ROOT / "tests/budget").glob("*-format.ini")]
    frozen = {key for path in budgets for key in re.findall(r"^(\w+) =", path.read_text(), re.M)}
    assert keys
    assert keys - frozen == set()
