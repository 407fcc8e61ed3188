"""Runs the built product as a user would, and finds what the tests need."""

import contextlib
import csv
import fcntl
import functools
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUTALLY_TEST_BUILD", ROOT / "build")).resolve()
SHARED = Path(os.environ.get("GPUTALLY_TEST_SHARED", ROOT.parent / "shared")).resolve()
GPUTALLY = BUILD / "bin" / "gputally"
IS_MACOS = sys.platform == "darwin"
LIBRARY = BUILD / "lib" / ("libgputally.1.dylib" if IS_MACOS else "libgputally.so.1")
COUNTERS = ("dispatches", "commits", "syncs", "waits", "wait_points")


@functools.cache
def is_sanitized():
    return b"__asan_init" in LIBRARY.read_bytes()


def skip_sanitized_forks():
    """For a test that forks while another thread may allocate."""
    if is_sanitized():
        pytest.skip("GCC 12's sanitizer may leave its allocator locked in a forked child")


def run(*command, status=0, env=None, timeout=300, **options):
    """Runs a command and checks its exit status, unless that is None."""
    done = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        check=False,
        **options,
    )
    assert status in (None, done.returncode), (
        f"status {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


def gputally(*words, **options):
    return run(GPUTALLY, *words, **options)


def refusal(*words, **options):
    """The message of a command that ends with status 2, one line on stderr and no other output."""
    done = gputally(*words, status=2, **options)
    assert done.stdout == ""
    assert done.stderr.count("\n") == len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def record(*command, flags=(), trace="trace.gtally", **options):
    """Records a command into the test's own folder, and returns the trace's path."""
    gputally("record", "-o", trace, *flags, "--", *command, **options)
    return Path(trace).resolve()


def report(*words, **options):
    return json.loads(gputally("report", "--json", *words, **options).stdout)


def stat(*command, **options):
    gputally("stat", "--json", "stat.json", "--", *command, **options)
    return json.loads(Path("stat.json").read_text())


def exported_rows(trace):
    """Every row of a trace's CSV export."""
    table = gputally("export", trace, "--format", "csv", "-o", "-", status=None).stdout
    return list(csv.DictReader(io.StringIO(table)))


def kernel_counts(summary):
    return {kernel["name"]: kernel["count"] for kernel in summary["kernels"]}


def kernel_shapes(trace):
    """The name, grid, block and dynamic shared memory of each kernel that ran."""
    table = gputally("export", trace, "--format", "csv", "-o", "-").stdout
    columns = ("name", "grid", "block", "dynamic_shared_bytes")
    rows = csv.DictReader(io.StringIO(table))
    return [tuple(row[column] for column in columns) for row in rows if row["kind"] == "kernel"]


def program(name):
    """A test program of this build. The test skips where the build left it out."""
    path = BUILD / "tests" / "bin" / name
    if not path.exists():
        pytest.skip(f"{name} is not in this build")
    return path


def vulkan_demo():
    """The demo, in a build where it runs on Vulkan. The test skips in any other."""
    if not (BUILD / "lib/gputally/vulkan").exists():
        pytest.skip("the Vulkan parts are not in this build")
    return BUILD / "bin/gputally-demo"


def needs_linux(what):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"needs Linux's {what}")


def exported_symbols(library):
    options = ("-g", "-U") if IS_MACOS else ("-D", "--defined-only")
    symbols = run(tool("nm"), *options, "-j", library).stdout.split()
    return {symbol[1:] if IS_MACOS else symbol for symbol in symbols}  # less Mach-O's underscore


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def shared(relative):
    """A public test file, kept outside the project."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{relative} is not in {SHARED}")
    return path


@contextlib.contextmanager
def locked(folder):
    """Makes a folder, and keeps pytest's other workers out while this one fills it."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@functools.cache
def has_nvidia_gpu():
    lister = shutil.which("nvidia-smi")
    return bool(lister) and "GPU 0" in run(lister, "-L", status=None).stdout
