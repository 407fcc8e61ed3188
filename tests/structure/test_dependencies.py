"""The #includes of src/ point one way, in the order of the tables in docs/architecture.md."""

import itertools
import re

from harness import ROOT

SOURCE = ROOT / "src"
DOCUMENT = (ROOT / "docs/architecture.md").read_text()


def first_column(heading):
    """The quoted names in the first column of the table that has this heading."""
    lines = DOCUMENT[DOCUMENT.index(f"| {heading} |") :].splitlines()
    rows = itertools.takewhile(bool, lines[2:])
    return [name for row in rows for name in re.findall("`(.+?)`", row.split("|")[1])]


LIBRARY = first_column("Inside the program")
COMMAND = first_column("In the command")
SHARED = first_column("Shared file")
FILES = sorted(
    path.relative_to(SOURCE).as_posix()
    for path in SOURCE.rglob("*")
    if path.suffix in (".c", ".h", ".cu", ".cuh")
)


def folder_of(file):
    return "/".join(file.split("/")[: 2 if file.startswith("probe/") else 1])


def includes_of(file):
    """What it quotes, less the public headers. Each is named from src/."""
    names = re.findall(r'^\s*#\s*include\s*"(.+?)"', (SOURCE / file).read_text(), re.M)
    return [name for name in names if not (ROOT / "include" / name).exists()]


def is_shared(file):
    return folder_of(file) == "format" or file in SHARED


def may_include(file, header):
    user, used = folder_of(file), folder_of(header)
    side = LIBRARY if user in LIBRARY else COMMAND
    if is_shared(file) and not is_shared(header):
        return False
    if used not in side:
        return is_shared(header)
    if user != used and used.startswith("probe/"):
        return used == "probe/common" and user.startswith("probe/")
    return side.index(used) <= side.index(user)


def test_the_tables_list_every_folder_once():
    assert sorted(LIBRARY + COMMAND) == sorted({folder_of(file) for file in FILES})


def test_includes_point_one_way():
    includes = [(file, header) for file in FILES for header in includes_of(file)]
    assert ("cli/command.h", "base/error.h") in includes
    assert [pair for pair in includes if pair[1] not in FILES] == []
    assert [pair for pair in includes if not may_include(*pair)] == []


def test_each_shared_header_is_needed_by_the_other_side():
    needed = {
        header
        for file in FILES
        for header in includes_of(file)
        if is_shared(file) or (folder_of(file) in LIBRARY) != (folder_of(header) in LIBRARY)
    }
    assert {file for file in SHARED if file.endswith(".h")} <= needed


def test_each_kind_of_wrong_include_would_be_caught():
    assert not may_include("model/build.c", "analyse/report.h")  # down the table
    assert not may_include("recorder/file.c", "base/vec.h")  # it would exit in the user's process
    assert not may_include("base/parse.c", "base/memory.h")  # likewise, by way of a shared file
    assert not may_include("trace/raw.c", "recorder/file.h")  # the library's insides
    assert not may_include("probe/metal/hook.c", "probe/cuda/hook.h")  # one probe in another
