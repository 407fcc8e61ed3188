"""Runs each page's examples in order, in a folder of their own.

The demo stands in for the reader's program, and its trace for any that the page has not made. A
line that cannot run here must have its reason in a table below, or the test fails.
"""

import ast
import contextlib
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from docs.pages import blocks, each_page
from harness import BUILD, GPUTALLY, LIBRARY, ROOT, gputally, needs_linux, report, run, vulkan_demo

pytestmark = [pytest.mark.slow, needs_linux("Vulkan demo")]

# By the start of the line. test_references.py still checks gputally's options in these.
NOT_RUN = {
    r"scripts/|\.ci/|pytest|\(cd src|benchmarks/|tests/": "it builds or tests the project",
    r"pip|cmake|cpack|sudo|cc .*pkg-config": "tests/install covers installing",
    r"nvcc|nsys|rocprofv3|docker|mpirun|curl": "it is another project's tool",
    r"xcrun|gpudebug|open|.*--gputrace": "it needs macOS",
    r"gputally .*(--hotspots|--source|\.(so|cu|cubin)\b)": "it needs CUDA; see tests/kernels",
    r"gputally (bench|ceilings)": "it takes minutes on lavapipe; see tests/bench",
}
FRAMEWORKS = {"torch", "mx", "jax", "cupy", "triton"}  # Python that names one is only parsed
OTHER_LANGUAGES = {"", "text", "sql", "promql", "yaml", "dockerfile", "json"}

DEMO = "build/bin/gputally-demo"
STAND_IN = f"{DEMO} --tokens 14 --layers 1 --width 64"
PYTHON_STAND_INS = """
import gputally, numpy, unittest.mock
model = load_model = unittest.mock.Mock()
x, y, add = numpy.ones(1024), numpy.ones(1024), numpy.add
"""
TRACE_NAME = re.compile(r"[\w*-]+\.(gtally|json|json\.gz|sqlite|trace)|out")


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("docs") / "demo.gtally"
    gputally("record", "-o", path, "--native-stacks", "--", vulkan_demo(), *STAND_IN.split()[1:])
    return path


def shell_lines(language, text):
    text = text.replace("\\\n", " ")
    lines = re.findall(r"^\$ (.*)", text, re.M) if language == "console" else text.splitlines()
    return filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines))


class Reader:
    """Follows one page."""

    def __init__(self, trace, cleanup):
        self.trace, self.cleanup, self.server, self.c_source = trace, cleanup, None, ""
        self.env = {
            "PATH": f"{GPUTALLY.parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT / "python"),
            "GPUTALLY_LIBRARY": str(LIBRARY),
            "GPUTALLY_COMMAND": str(GPUTALLY),
            "GPUTALLY_PYTHON": sys.executable,
            "XDG_CACHE_HOME": str(trace.parent),
        }
        Path("build").symlink_to(BUILD)
        for name in ("examples", "include"):
            Path(name).symlink_to(ROOT / name)
        self.provide("gputally.gtally")

    def provide(self, name):
        """Traces are told apart by content, so a copy serves under any name."""
        if TRACE_NAME.fullmatch(name) and not any(Path().glob(name)):
            shutil.copy(self.trace, name.replace("*", "1"))

    def running_program(self):
        """The pid of a recorded demo that has begun its steps, and runs until the page ends."""
        if not self.server:
            words = ["record", "--on-demand", "-o", "server.gtally", "--", *STAND_IN.split()]
            words += ["--tokens", "0", "--host-us", "20000"]
            self.server = self.cleanup.enter_context(subprocess.Popen([GPUTALLY, *words]))
            self.cleanup.callback(self.server.terminate)
            deadline = time.monotonic() + 300
            while not re.search(
                r"^gputally_waits_total\S* \d\d",
                gputally("metrics", self.server.pid, status=None).stdout,
                re.M,
            ):
                assert self.server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
        return self.server.pid

    def adapted(self, line):
        """A line of gputally's with its inputs in place, and changed so that it ends by itself."""
        own, _, program = line.partition(" -- ")
        _, command, *words = shlex.split(own)
        if command in ("top", "metrics", "capture"):
            # With no pid they would find other tests' programs too.
            own = re.sub(r" --listen \S+| PID", "", own) + " --once" * (command == "top")
            return f"{own} {self.running_program()}"
        for before, word in itertools.pairwise(["", *words]):
            if before not in ("-o", "--output"):
                self.provide(word)
        if command == "check" and "--update" not in words and not Path(words[0]).exists():
            gputally("check", words[0], "--update", self.trace)
        if "--kind" in words:
            kind = shlex.quote(report(self.trace)["steps"]["kinds"][0]["name"])
            own = re.sub(r"--kind ('.*?'|\S+)", f"--kind {kind}", own)
        if not program:
            return own
        runs_as_written = program.split()[0] == DEMO and "--tokens 0" not in program
        return f"{own} -- {program if runs_as_written else STAND_IN}"

    def shell(self, line):
        line = line.replace("build/bin/gputally ", "gputally ")
        if any(re.match(pattern, line) for pattern in NOT_RUN):
            return
        if assignment := re.fullmatch(r"export (\w+)=(\S+)", line):
            self.env.update([assignment.groups()])
            return
        if line.startswith("gputally "):
            line = self.adapted(line)
        elif source := re.match(r"cc (\w+\.c) ", line):
            Path(source[1]).write_text(self.c_source)
            line += " && ./a.out"
        else:
            assert DEMO in line, f"make this line run, or give its reason in NOT_RUN: {line}"
        done = run("bash", "-o", "pipefail", "-c", line, env=self.env, status=None)
        # Pages show budgets that fail, and a machine's GPU may fail doctor.
        allowed = (0, 1) if line.startswith(("gputally check", "gputally doctor")) else (0,)
        assert done.returncode in allowed, f"{line}\n{done.stdout}{done.stderr}"

    def python(self, text):
        names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
        if not names & FRAMEWORKS:
            for name in re.findall(r'load\("(.*?)"', text):
                self.provide(name)
            run(sys.executable, "-c", PYTHON_STAND_INS + text, env=self.env)

    def budget(self, text):
        Path("example.ini").write_text(text)
        done = gputally("check", "example.ini", self.trace, status=None)
        assert done.returncode in (0, 1, 3), text + done.stderr

    def follow(self, language, text):
        if language in ("sh", "console"):
            for line in shell_lines(language, text):
                self.shell(line)
        elif language == "python":
            self.python(text)
        elif language == "ini":
            self.budget(text)
        elif language == "c":
            self.c_source = text
        else:
            assert language in OTHER_LANGUAGES


@each_page
def test_the_examples_run(page, trace):
    with contextlib.ExitStack() as cleanup:
        reader = Reader(trace, cleanup)
        for language, text in blocks(page):
            reader.follow(language, text)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "gputally report --by colour"),
        ("sh", "unheard-of --tool"),
        ("python", "gputally.step(1, 2, 3)"),
        ("ini", "[step]\nlaunches = 1"),
        ("fish", "gputally report"),
    ],
)
def test_a_mistake_would_be_caught(language, text, trace):
    with pytest.raises(AssertionError):
        Reader(trace, None).follow(language, text)
