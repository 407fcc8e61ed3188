"""`record` and `stat` around a program: its streams, its status, its environment and the files."""

import json
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GPUTALLY,
    IS_MACOS,
    gputally,
    needs_linux,
    program,
    record,
    report,
    run,
    stat,
)


def tokens(count, *ending):
    return [program("scripted"), "repeat", count, "[", "submit", "k", 3, "sync", "]", *ending]


def then_exit(status, count):
    return ["sh", "-c", f'"$@"; exit {status}', "sh", *tokens(count)]


def dispatches(*words, status=0):
    return report(*words, status=status)["counters"]["dispatches"]


def files():
    return sorted(os.listdir())


def environment_under(*words, env=None):
    output = gputally(*words, "--", "env", "-0", env=env).stdout
    return dict(entry.split("=", 1) for entry in output.split("\0") if entry)


def test_record_then_report_need_no_options():
    done = gputally("record", *tokens(4))
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    assert "wrote gputally.gtally (12 dispatches" in line
    assert line.endswith("next: gputally report")
    assert files() == ["gputally.gtally"]
    assert dispatches() == 12


def test_stat_counts_on_stderr_and_leaves_nothing(tmp_path):
    done = gputally("stat", "--", *tokens(5, "say", "hello"), env={"TMPDIR": tmp_path})
    assert done.stdout == "hello\n"
    assert "dispatches" in done.stderr
    assert files() == []
    summary = stat(*tokens(5))
    assert summary["counters"]["dispatches"] == 15
    assert not summary["gpu"]["timed_dispatches"]


@pytest.mark.parametrize("command", ["record", "stat"])
def test_streams_arguments_and_status_are_the_programs(command):
    script = 'cat; printf "%s|" "$@"; echo oops >&2; exit 42'
    words = ["sh", "-c", script, "sh", "$HOME", "a b", "", "--help"]
    done = gputally(command, "--", *words, input="in\n", status=42)
    assert done.stdout == "in\n$HOME|a b||--help|"
    assert done.stderr.splitlines()[IS_MACOS] == "oops"  # a Mac warns first that sh is protected
    gputally(command, "--", "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1)


@pytest.mark.parametrize("command", ["record", "stat"])
def test_the_program_inherits_no_descriptor_of_ours(command):
    listing = ["ls", "/dev/fd"]
    assert gputally(command, "--", *listing).stdout == run(*listing).stdout


@pytest.mark.parametrize("command", ["record", "stat"])
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("no-such-program", "PATH"),
        ("plain", "./"),
        ("./plain", "executable"),
        ("./no-line", "#!"),
        ("./bad-line", "interpreter"),
        ("python decode.py", "no shell"),
        ("A=1", "set variables before"),
        ("/", "directory"),
    ],
)
def test_a_program_that_cannot_start_gets_one_line(command, name, advice):
    Path("plain").write_text("")
    for script, text in [("no-line", "echo hello\n"), ("bad-line", "#!/no/such\n")]:
        Path(script).write_text(text)
        Path(script).chmod(0o755)
    (line,) = gputally(command, "--", name, status=127).stderr.splitlines()
    assert name in line
    assert advice in line
    assert files() == ["bad-line", "no-line", "plain"]


@pytest.mark.parametrize(
    "words",
    [
        ["record", "-o", "absent/trace"],
        ["record", "-o", "."],
        ["record", "-o", ""],
        ["record", "-o", "-"],
        ["record", "-o", "x" * 300],
        ["record", "--capture", "5-2"],
        ["record", "--every", "0"],
        ["record", "--max-size", "big"],
        ["record", "--step-marker", ""],
        ["stat", "--json", "absent/report"],
    ],
)
def test_bad_options_stop_the_run_before_it_starts(words):
    done = gputally(*words, "--", "touch", "ran", status=2)
    assert len(done.stderr.splitlines()) == 1
    assert files() == []


@pytest.mark.parametrize("command", ["record", "stat"])
def test_a_missing_program_is_bad_usage(command):
    assert "name the program" in gputally(command, "--", status=2).stderr


def test_flags_become_variables_and_the_users_own_are_kept():
    flags = ["--capture", "2-3", "--hotspots", "--step-marker", "token", "--gputrace"]
    seen = environment_under("record", *flags, env={"GPUTALLY_CAPTURE": 9, "GPUTALLY_EVERY": 5})
    assert seen["GPUTALLY_CAPTURE"] == "2-3"
    assert seen["GPUTALLY_EVERY"] == "5"
    assert seen["GPUTALLY_HOTSPOTS"] == "1"
    assert seen["GPUTALLY_STEP_MARKER"] == "token"
    assert seen["GPUTALLY_GPUTRACE"] == str(Path("gputally.gputrace").resolve())
    assert Path(seen["GPUTALLY_FOLDER"]).parent == Path.cwd()


def test_kernel_names_are_turned_on_only_for_record_and_only_if_unset():
    name = "GGML_VK_DEBUG_MARKERS"
    assert environment_under("record")[name] == "1"
    assert environment_under("record", env={name: 0})[name] == "0"
    assert name not in environment_under("stat")
    assert name not in environment_under("record", "--no-names")
    assert environment_under("record", "--no-names", env={name: 1})[name] == "1"


@needs_linux("LD_PRELOAD")
def test_the_users_preload_still_works():
    library = BUILD / "tests/lib/libusers_preload.so"
    script = ["sh", "-c", 'echo $PPID; exec "$@"', "sh", *tokens(2)]
    env = {"LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert gputally("record", "--", *script, env=env).stdout == "424242\n"
    assert dispatches() == 6


@needs_linux("/proc")
def test_an_installation_whose_path_has_spaces_and_colons(tmp_path):
    prefix = tmp_path / "my tools: new"
    shutil.copytree(BUILD / "lib", prefix / "lib", symlinks=True)
    (prefix / "bin").mkdir()
    moved = shutil.copy(GPUTALLY, prefix / "bin")
    done = run(moved, "record", "--", "cat", "/proc/self/maps", env={"TMPDIR": tmp_path})
    assert f"{prefix}/lib/libgputally.so.1" in done.stdout
    assert files() == ["gputally.gtally", prefix.name]
    shutil.rmtree(prefix / "lib")
    assert "install gputally again" in run(moved, "stat", "true", status=2).stderr


@pytest.mark.parametrize("command", ["record", "stat"])
@pytest.mark.parametrize(
    "setter",
    [
        [],
        ["env", "ASAN_OPTIONS=detect_leaks=0"],
        ["env", "ASAN_OPTIONS=verify_asan_link_order=1"],
        ["sh", "-c", 'ASAN_OPTIONS=${ASAN_OPTIONS:-exitcode=5} exec "$@"', "sh"],
    ],
    ids=["none", "own", "strict", "default"],
)
def test_an_address_sanitizer_build_runs_as_it_does_alone(command, setter):
    for words in ([], ["overflow"]):
        line = [*setter, program("sanitized_program"), *words]
        alone = run(*line, status=None)
        assert ("heap-buffer-overflow" in alone.stderr) == bool(words)
        done = gputally(command, "--", *line, status=alone.returncode)
        assert done.stdout == alone.stdout
        assert ("heap-buffer-overflow" in done.stderr) == bool(words)


def test_an_earlier_trace_is_kept():
    record(*tokens(1))
    assert "trace.gtally.old" in gputally("record", "-o", "trace.gtally", *tokens(2)).stderr
    assert (dispatches("trace.gtally"), dispatches("trace.gtally.old")) == (6, 3)


def test_no_number_of_failed_or_empty_runs_loses_the_last_good_trace():
    record(*tokens(1))
    assert "still holds the earlier" in gputally("record", "-o", "trace.gtally", "true").stderr
    record("no-such-program", status=127)
    assert dispatches("trace.gtally") == 3
    for count in (2, 3, 4):
        record(*then_exit(1, count), status=1)
    assert (dispatches("trace.gtally"), dispatches("trace.gtally.old")) == (12, 3)


def test_output_through_a_link_or_into_a_device():
    Path("link").symlink_to("real")
    Path("real").write_text("")
    record(*tokens(1), trace="link")
    record(*tokens(1), trace=os.devnull)
    assert Path("link").is_symlink()
    assert dispatches("real") == 3
    assert files() == ["link", "real"]


def test_output_names_take_fields():
    record(*tokens(1), trace="%h-%r-100%%-%z.gtally", env={"OMPI_COMM_WORLD_RANK": 3})
    assert files() == [f"{socket.gethostname()}-3-100%-%z.gtally"]
    assert "%r" in gputally("record", *tokens(1), env={"RANK": 1}).stderr


def test_the_program_may_change_folder():
    record(program("scripted"), "chdir", "/", "launch", "k", "fork", "[", "launch", "k", "]")
    assert dispatches("trace.gtally") == 2


def test_no_gpu_work_is_said_with_its_cause():
    assert "no GPU work was seen" in gputally("record", "true").stderr
    assert "no GPU work was seen" in " ".join(report(status=None)["warnings"])
    assert "no GPU work was seen" in gputally("stat", "true").stderr
    assert "status 1" in gputally("record", sys.executable, "-c", "exit(1)", status=1).stderr


def test_a_static_program_is_named_as_the_cause():
    assert "statically linked" in gputally("record", program("static_program")).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_set_uid_program_is_named_as_the_cause():
    copy = Path(shutil.copy(shutil.which("true"), "privileged")).resolve()
    os.chown(copy, 65534, -1)
    copy.chmod(0o4755)
    assert "set-uid" in gputally("record", copy).stderr


@pytest.mark.skipif(not IS_MACOS, reason="needs macOS")
def test_a_protected_program_is_named_before_it_starts():
    first, second, *_ = gputally("stat", "sh", "-c", "echo started >&2").stderr.splitlines()
    assert "a system program" in first
    assert second == "started"


def test_a_step_that_never_came_is_said():
    assert "99" in gputally("record", "--capture", 99, *tokens(3)).stderr.splitlines()[0]
    assert dispatches(status=None) == 9


@needs_linux("LD_PRELOAD")
def test_gputally_inside_gputally():
    inner = [GPUTALLY, "record", "-o", "inner.gtally", *tokens(2)]
    done = gputally("stat", "--json", "outer.json", "--", *inner)
    assert report("inner.gtally")["gpu"]["timed_dispatches"] == 6
    assert "inner gputally" in done.stderr
    assert not json.loads(Path("outer.json").read_text())["counters"]["dispatches"]
    preload = environment_under("record", GPUTALLY, "record")["LD_PRELOAD"]
    assert preload.count("libgputally.so") == 1


def test_an_exec_or_an_abrupt_exit_is_whole_unless_gpu_times_were_due():
    command = tokens(1, "fork", "[", "launch", "k", "sync", "_exit", "]", "exec", *tokens(2))
    summary = stat(*command)
    assert summary["counters"]["dispatches"] == 10
    assert summary["complete"]
    assert dispatches(record(*command), status=3) == 10


def in_background(*script):
    """The shell leaves once the script has printed a line."""
    os.mkfifo("ready")
    shell = 'exec 3<&0; "$@" <&3 >ready 2>/dev/null & read line <ready'
    return ["sh", "-c", shell, "sh", program("scripted"), *script]


def test_wait_records_a_child_that_outlives_the_program():
    late = in_background("say", "ready", "sleep_us", 1_500_000, "launch", "late", "sync")
    record(*late, flags=["--wait"])
    assert dispatches("trace.gtally") == 1


@pytest.mark.slow
def test_a_daemon_is_recorded_so_far_and_left_running():
    read_end, write_end = os.pipe()
    try:
        daemon = in_background("launch", "k", "say", "ready", "read")
        done = gputally("record", *daemon, stdin=read_end)
        (folder,) = Path().glob("*.unfinished-*")
        assert "still using the GPU" in done.stderr
        assert folder.name in done.stderr
        assert dispatches("gputally.gtally", status=3) == dispatches(folder, status=3) == 1
    finally:
        os.close(read_end)
        os.close(write_end)
