"""`gputally kernels BINARY --source KERNEL`."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import gputally, run

ESCAPE = "\x1b]0;title\x07"


@pytest.fixture(scope="module")
def built(toolkit, tmp_path_factory):
    source = tmp_path_factory.mktemp("project") / "src/twin.cu"
    source.parent.mkdir()
    text = Path(__file__).with_name("twin.cu").read_text()
    source.write_text(text.replace("SPILLING LINE", f"\t{ESCAPE}").replace("\n", "\r\n"))
    cubin = source.with_suffix(".cubin")
    run(
        toolkit.find("nvcc"), "-cubin", "-arch=sm_90", "-lineinfo", "-DLIVE=48", source, "-o", cubin
    )
    return cubin, source, source.read_bytes(), source.stat().st_mtime


@pytest.fixture
def project(built):
    """A cubin and its source file, which is put back as it was compiled."""
    cubin, source, data, modified = built
    source.unlink(missing_ok=True)
    source.write_bytes(data)
    os.utime(source, (modified, modified))
    return cubin, source


def listing(cubin, *words, **options):
    return gputally("kernels", cubin, "--source", "twin", *words, **options).stdout


def test_it_shows_the_lines_that_spill(project, toolkit, by_name):
    cubin, source = project
    number = toolkit.line_marked("twin.cu", "SPILLING LINE")
    kernel = by_name(cubin, "--source", "twin")["twin"]
    (spills,) = (each["spill_instructions"] for each in kernel["lines"] if each["line"] == number)
    text = listing(cubin)
    assert re.search(rf"^ +{spills} +{number} +live\[i\] = live\[i\] \*", text, re.MULTILINE)
    assert str(source) in text and "note:" not in text
    assert "\x1b" not in text and "\\r" not in text and "\\x0d" not in text
    assert kernel["sources"][0]["state"] == "current"
    assert any(ESCAPE in line["text"] for line in kernel["sources"][0]["lines"])
    assert f"twin.cu:{number} ({spills})" in gputally("kernels", cubin).stdout


def test_a_changed_file_is_not_shown(project):
    cubin, source = project
    source.write_text("// a new first line\n" + source.read_text())
    text = listing(cubin)
    assert "has changed" in text and "live[i]" not in text


def test_a_touched_file_is_shown_with_a_warning(project):
    cubin, source = project
    os.utime(source, (1, 1))
    text = listing(cubin)
    assert "not the date" in text and "live[i]" in text


def test_a_missing_file_can_be_found_elsewhere(project):
    cubin, source = project
    Path("moved/src").mkdir(parents=True)
    shutil.move(source, "moved/src/twin.cu")
    assert "is missing" in listing(cubin)
    os.mkfifo(source)
    assert "is missing" in listing(cubin)
    assert "live[i]" in listing(cubin, "--source-dir", "moved")


def test_without_lines_it_shows_instructions(toolkit, by_name):
    cubin = toolkit.twin(48)
    text = listing(cubin, env={"PATH": "/nowhere", "CUDA_HOME": "/nowhere"})
    assert "install nvdisasm" in text and "-lineinfo" in text
    toolkit.find("nvdisasm")
    kernel = by_name(cubin, "--source", "twin")["twin"]
    assert len(kernel["instructions"]) == kernel["spill_instructions"]
    assert all(re.search(r"\b(STL|LDL)\b", each["text"]) for each in kernel["instructions"])
    assert re.search(r"0x[0-9a-f]+  STL", listing(cubin))


def test_a_whole_name_beats_a_part(toolkit, by_name):
    cubin, _ = toolkit.compile("corpus.cu", "-cubin", "-lineinfo", "-arch=sm_90")
    assert len(by_name(cubin, "--source", "with_array")) == 3
    assert len(by_name(cubin, "--source", "_array")) == 5
    assert list(by_name(cubin, "--source", "pressed<48, 2>")) == [
        "void pressed<48, 2>(float*, int)"
    ]
    assert "3 more matched" in gputally("kernels", cubin, "--source", "pressed").stdout
