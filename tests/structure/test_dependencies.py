"""The #includes of src/ follow the design that its tree shows."""

import graphlib
import re
from pathlib import PurePosixPath

import pytest
from harness import ROOT

SOURCE = ROOT / "src"
FILES = sorted(
    path.relative_to(SOURCE).as_posix()
    for path in SOURCE.rglob("*")
    if path.suffix in (".c", ".h", ".cu", ".cuh")
)
# A stage sees the model and the stages that it is built on, and never one that comes after it.
STAGES = {
    "model": {"base"},
    "read": {"base", "model", "binaries"},
    "pm": {"base"},
    "analyse": {"base", "model", "binaries"},
    "fold": {"base", "model", "read", "analyse"},
    "launch": {"base", "model", "binaries", "read", "fold", "pm"},
    "show": {"base", "model", "analyse"},
    "watch": {"base", "model", "read", "launch", "analyse", "show"},
}
# Each folder in one of these stands alone: it may use `common`, and none of its other siblings.
PLUG_INS = ("guest/probes", "tool/read")


def folder_of(file):
    return str(PurePosixPath(file).parent)


def includes_of(file):
    """What it quotes, less the public headers. Each is named from src/."""
    names = re.findall(r'^\s*#\s*include\s*"(.+?)"', (SOURCE / file).read_text(), re.M)
    return [name for name in names if not (ROOT / "include" / name).exists()]


INCLUDES = [(file, header) for file in FILES for header in includes_of(file)]


def may_include(file, header):
    (side, part), (used_side, used_part) = file.split("/")[:2], header.split("/")[:2]
    if side != used_side:
        return used_side == "shared"
    if side == "tool" and part != used_part:
        return part != "base" and used_part in STAGES.get(part, {used_part})
    user, used = PurePosixPath(file).parent, PurePosixPath(header).parent
    are_plug_ins = user.parent == used.parent and str(user.parent) in PLUG_INS
    return not are_plug_ins or used.name in (user.name, "common")


def test_the_top_of_the_tree_says_where_code_runs():
    assert sorted(path.name for path in SOURCE.iterdir()) == ["guest", "shared", "tool"]


def test_includes_follow_the_design():
    assert ("tool/cli/command.h", "tool/base/error.h") in INCLUDES
    assert [pair for pair in INCLUDES if pair[1] not in FILES] == []
    assert [pair for pair in INCLUDES if not may_include(*pair)] == []


def test_no_two_folders_depend_on_each_other():
    folders = graphlib.TopologicalSorter()
    for file, header in INCLUDES:
        user, used = folder_of(file), folder_of(header)
        # A back end and the folder that holds its interface are one part.
        if not (f"{user}/".startswith(f"{used}/")):
            folders.add(user, used)
    order = list(folders.static_order())  # raises an error that names the cycle
    assert order.index("tool/base") < order.index("tool/cli")


def reachable_from(side):
    reached = {file for file in FILES if file.startswith(side)}
    while more := {header for file, header in INCLUDES if file in reached} - reached:
        reached |= more
    return reached


def test_both_sides_need_what_is_shared():
    """The formats are exempt: they stay together, whichever side writes each."""
    shared = {file for file in FILES if re.fullmatch(r"shared/(?!format/).*\.h", file)}
    assert shared - (reachable_from("guest/") & reachable_from("tool/")) == set()


def test_the_architecture_page_draws_every_part():
    picture = (ROOT / "docs/internals/architecture.md").read_text().split("```")[1]
    parts = {file.split("/")[1] for file in FILES if not file.startswith("shared/")}
    parts |= {
        file.split("/")[2]
        for file in FILES
        if file.count("/") > 2 and re.match("guest/probes|tool/(read|show|analyse)/", file)
    }
    assert parts - set(re.findall(r"\w+", picture)) - {"common"} == set()


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("tool/model/build.c", "tool/analyse/report.h"),  # against the flow
        ("tool/show/text/report.c", "tool/read/load.h"),
        ("guest/recorder/file.c", "tool/base/vec.h"),  # it would exit in the user's process
        ("shared/base/parse.c", "tool/base/memory.h"),  # likewise, by way of a shared file
        ("tool/read/native/raw.c", "guest/recorder/file.h"),
        ("guest/probes/metal/hook.c", "guest/probes/cuda/hook.h"),
        ("tool/read/pytorch/json.c", "tool/read/xctrace/xml.h"),
    ],
)
def test_a_wrong_include_would_be_caught(file, header):
    assert not may_include(file, header)
