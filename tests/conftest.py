import os
import shlex
import signal
from pathlib import Path

import pytest
from harness import IS_MACOS, ROOT, has_nvidia_gpu, locked, run, shared, vulkan_demo

# GCC 12's sanitizer misreads a library's thread-local block that lies 16 bytes into a page.
os.environ["LSAN_OPTIONS"] = (
    f"suppressions={ROOT}/tests/leaks.supp:print_suppressions=0:intercept_tls_get_addr=0"
)

# A shell's background job ignores Ctrl-C, and so would every program that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait. Tests that time a real GPU need it alone."""
    return 0 if IS_MACOS or has_nvidia_gpu() else min(os.cpu_count() + 1, 8)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_nvidia_gpu():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def llama():
    """A folder with llama.cpp's Vulkan build in bin/, and tiny.gguf."""
    vulkan_demo()
    folder = Path(os.environ.get("GPUTALLY_TEST_LLAMA", ROOT / "build/llama"))
    with locked(folder):
        if not (folder / "tiny.gguf").exists():
            run(shared("tools/unpack-llama"), folder, timeout=900)
    return folder


@pytest.fixture
def llama_bench(llama):
    """The command that decodes 16 tokens."""
    model = llama / "tiny.gguf"
    return [llama / "bin/llama-bench", "-m", model, *shlex.split("-ngl 99 -t 1 -p 0 -n 16 -r 1")]
