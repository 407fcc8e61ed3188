"""Failures that name a line, and budgets that allow waits only at named places."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from export.scripted import STEP_NS, Script
from harness import gputally

BUDGET = Path("budget.ini")
TORCH = ("/env/site-packages/torch/_tensor.py", 900, "Tensor.item")
GENERATED = ("<string>", 3, "rule")  # by the framework, so it is no place either
REBUILT = ("/checkout/tinygrad/engine/realize.py", 176, "exec_copy")  # so it has no package


def program(extra=None, shift=0, folder="/app", has_stacks=True, kernel=False):
    """Loading waits, and so does each step's sampler. `extra` is the frame of one more wait."""
    script = Script()

    def stack(*frames):
        own = [(f"{folder}/{file}", line + shift, name) for file, line, name in frames]
        return script.stack(*own, TORCH, GENERATED, REBUILT) if has_stacks else 0

    loop = ("main.py", 40, "generate")
    script.sync(0, 100, stack=stack(("main.py", 9, "load"), ("weights.py", 5, "read")))
    for at in range(STEP_NS, 6 * STEP_NS, STEP_NS):
        script.mark(at)
        script.launch(at + 1000, 2000, ("matmul", at + 4000, 9000), stack=stack(loop))
        if kernel:
            norm = stack(loop, ("llama/model.py", 70, "norm"))
            script.launch(at + 4000, 2000, ("norm", at + 14_000, 900), stack=norm)
        script.sync(at + 20_000, 1000, stack=stack(loop, ("sampler.py", 12, "Sampler.sample")))
        if extra:
            script.sync(at + 30_000, 1000, stack=stack(loop, extra))
    script.mark(6 * STEP_NS, is_end=True)
    return script.save()


def check(trace, *flags, budget=None, status=0):
    if budget:
        BUDGET.write_text(budget)
    done = gputally("check", BUDGET, *flags, trace, status=status)
    return re.sub(" +", " ", done.stdout + done.stderr)


ITEM = ("llama/model.py", 83, "Attention.forward")


def test_a_failure_names_the_new_line_in_every_form_after_lines_moved():
    check(program(), "--update")
    written = BUDGET.read_text()
    assert "synchronize after matmul at sampler.py:Sampler.sample\n" in written
    check(program(shift=7, folder="/other"), "--update")
    assert BUDGET.read_text() == written

    Path("llama").mkdir()
    Path("llama/model.py").touch()
    folder = Path.cwd() / "llama/.."
    trace = program(ITEM, shift=7, folder=folder)
    said = check(trace, "--junit", "out.xml", "--markdown", "out.md", status=1)
    assert "+1 1 to 2 synchronize after matmul, at model.py:90 in Attention.forward\n" in said
    assert "| model.py:90 in Attention.forward |" in Path("out.md").read_text()
    cases = {case.get("name"): case for case in ElementTree.parse("out.xml").iter("testcase")}
    place = {name: (case.get("file"), case.get("line")) for name, case in cases.items()}
    assert place["[step] wait_points"] == ("llama/model.py", "90")
    assert place["[step] dispatches"][0] == str(BUDGET)

    result = json.loads(gputally("check", BUDGET, "--json", trace, status=1).stdout)
    broken = next(row for row in result["results"] if row["outcome"] == "over")
    blamed = {"file": f"{folder}/llama/model.py", "line": 90, "function": "Attention.forward"}
    assert result["outcome"] == "over" and blamed.items() <= broken.items()
    assert [change["places"] for change in result["changes"]] == [[blamed]]


def test_a_new_kernel_is_given_its_line():
    check(program(), "--update")
    assert "+1 new norm, at model.py:70 in norm\n" in check(program(kernel=True), status=1)


def test_a_baseline_and_a_run_need_not_both_have_stacks():
    for has_stacks in (False, True):
        BUDGET.unlink(missing_ok=True)
        check(program(has_stacks=has_stacks), "--update")
        check(program(has_stacks=not has_stacks))


@pytest.mark.parametrize("section", ["step", "step *"])
def test_each_other_place_fails_with_its_line(section):
    budget = f"[{section}]\nwaits_only_at = sampler.py\n"
    check(program(), "--update", budget=budget)
    assert budget in BUDGET.read_text()
    said = check(program(ITEM), budget=budget, status=1)
    assert re.search(
        r"waits_only_at \d 0 synchronize .*at model.py:83 in Attention.forward\n", said
    )
    assert "sampler.py" not in said


def test_patterns_fit_files_functions_lines_and_callers():
    trace = program(ITEM)
    fits = ("model.py", "LLAMA/*.py", "forward", "Attention.forward", "model.py:forward")
    for pattern in (*fits, "model.py:83", "model.py:80-90", "under main.py:40", '"model.py"'):
        check(trace, budget=f"[step]\nwaits_only_at = sample,{pattern} # why")
    for pattern in ("odel.py", "model.py:84", "sampler.py:forward", "main.py", "item", "ward"):
        check(trace, budget=f"[step]\nwaits_only_at = sample {pattern}", status=1)
    budget = "[total]\nwaits_only_at =\n  sampler.py:12\n\n  model.py:forward\n  wait_points: 11\n"
    assert "weights.py:5 in read" in check(trace, budget=budget, status=1)
    check(trace, budget=budget.replace("=", "= under load"))


def test_a_wait_with_no_place_is_never_passed():
    said = check(program(has_stacks=False), budget="[step]\nwaits_only_at = *", status=3)
    assert "synchronize has no known place" in said


def test_bad_places_are_refused_with_their_line():
    trace = program()
    for places in ("a.py:", "a.py:0", "a.py:9-3", "a.py:3x", ":3", "under", '"open'):
        said = check(trace, budget=f"[step]\nwaits_only_at = {places}", status=2)
        assert "line 2: waits_only_at needs places" in said
