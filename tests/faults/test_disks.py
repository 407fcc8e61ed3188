"""Full disks, limits, crowds and privacy: the program runs on, and what is lost is counted."""

import json
import os
import re
import resource
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from harness import GPUTALLY, IS_MACOS, gputally, kernel_counts, program, record, report, run, tool

LAUNCHES = 200_000
READ_ONLY = "/System" if IS_MACOS else "/proc"


def storm(count=LAUNCHES):
    return [program("scripted"), "repeat", count, "[", "launch", "k", "]", "sync", "say", "done"]


def assert_loss_is_counted(done, trace):
    assert done.stdout == "done\n"
    summary = report(trace, status=3)
    assert summary["counters"]["dispatches"] == LAUNCHES
    assert kernel_counts(summary).get("k", 0) < LAUNCHES
    assert summary["warnings"]


def in_small_disk(options, script, *words, **more):
    """Runs a shell script in ./disk, a file system of its own that nothing else can see."""
    Path("disk").mkdir()
    mount = f"mount -t tmpfs -o {options} none disk"
    private = [tool("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    if run(*private, mount, status=None).returncode:
        pytest.skip("this system allows no private mount")
    return run(*private, f"{mount} && cd disk && {script}", "sh", *words, **more)


def test_a_full_disk_costs_records_and_not_the_program():
    script = '"$@"; cp -r ./gputally.gtally* ..'
    done = in_small_disk("size=512k", script, GPUTALLY, "record", *storm())
    assert_loss_is_counted(done, "gputally.gtally")


def test_a_ring_that_is_larger_than_its_disk_turns_and_leaves_the_program_room():
    program_needs = ["sh", "-c", '"$@" && head -c 1500000 /dev/zero >own', "sh"]
    words = [GPUTALLY, "stat", "--json", "../stat.json", *program_needs, *storm(600_000)]
    done = in_small_disk("size=4m", 'TMPDIR=$PWD "$@"', *words)
    summary = json.loads(Path("stat.json").read_text())
    said = " ".join(done.stderr.split())
    assert summary["excerpt"] and "cover the last" in said and "lost" not in said
    assert summary["complete"] or "before they were counted" in said  # the backlog is small


FILL = "cat /dev/zero >filler 2>/dev/null"


def test_a_disk_that_the_program_fills_leaves_its_status_and_counters():
    inner = ["sh", "-c", f'{FILL}; "$@"; cat /dev/zero >>filler 2>/dev/null; true', "sh"]
    script = 'TMPDIR=$PWD "$@"'
    done = in_small_disk(
        "size=1m", script, GPUTALLY, "stat", "--json", "../stat.json", *inner, *storm(7)
    )
    assert "lost to a full disk" in done.stderr
    assert json.loads(Path("stat.json").read_text())["counters"]["dispatches"] == 7


@pytest.mark.parametrize("command", [["record"], ["stat", "--json", "stat.json"]])
def test_a_disk_that_is_full_from_the_start(command):
    script = f'{FILL}; TMPDIR=$PWD "$@"'
    done = in_small_disk("size=1m", script, GPUTALLY, *command, *storm(77))
    assert done.stdout == "done\n"
    assert "No space left" in done.stderr
    assert re.search(r"(dispatches|total) +77\b", done.stderr)
    for kept in re.findall(r"gputally report (/\S+/gputally-\w+)", done.stderr):
        assert kernel_counts(report(kept)) == {"k": 77}
        shutil.rmtree(kept)


def test_a_read_only_folder_is_refused_before_the_program_starts():
    done = in_small_disk("ro", '"$@"', GPUTALLY, "record", *storm(), status=2)
    assert done.stdout == ""
    assert "Read-only" in done.stderr


def test_a_folder_that_takes_no_file_is_refused_but_stat_runs_there():
    done = gputally("record", *storm(1), cwd=READ_ONLY, status=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert gputally("stat", *storm(1), cwd=READ_ONLY).stdout == "done\n"


def test_the_recording_is_kept_where_the_trace_cannot_be_written():
    done = gputally("record", "-o", "trace", *storm(5), "exec", "mkdir", "trace", status=2)
    (folder,) = Path().glob("trace.unfinished-*")
    assert folder.name in done.stderr
    assert kernel_counts(report(folder, status=3)) == {"k": 5}


def test_a_limit_on_file_size_kills_nobody():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    done = gputally("record", *storm(), preexec_fn=limit)
    assert_loss_is_counted(done, "gputally.gtally")
    assert "ulimit -f" in done.stderr


def test_max_size_bounds_the_folder_of_every_process():
    script = '"$@" >/dev/null & "$@"; wait; du -sk "$GPUTALLY_FOLDER" >used'
    done = gputally("record", "--max-size", "1M", "sh", "-c", script, "sh", *storm(LAUNCHES // 2))
    assert "--max-size" in done.stderr
    assert int(Path("used").read_text().split()[0]) <= 1024 + 96  # a header is always made
    assert_loss_is_counted(done, "gputally.gtally")


def test_32_processes_in_one_run():
    script = 'for i in $(seq 32); do "$@" & done; wait'
    summary = report(record("sh", "-c", script, "sh", *storm(500)))
    assert summary["gpu"]["timed_dispatches"] == summary["counters"]["dispatches"] == 32 * 500
    assert summary["counters"]["syncs"] == 32


@pytest.mark.parametrize(("output", "traces"), [("rank%r.gtally", 32), ("same.gtally", 1)])
def test_32_runs_in_one_folder(output, traces):
    command = [str(word) for word in (GPUTALLY, "record", "-o", output, *storm(100))]
    runs = [subprocess.Popen(command, env={**os.environ, "RANK": str(n)}) for n in range(32)]
    assert [each.wait() for each in runs] == [0] * 32
    assert not list(Path().glob("*.unfinished-*"))
    assert kernel_counts(report(*Path().glob("*.gtally"))) == {"k": 100 * traces}


@pytest.mark.parametrize("command", [["record"], ["stat", "--json", "gputally.gtally"]])
def test_files_are_private_and_hold_no_environment(command):
    script = '"$@" && cp -rp "$GPUTALLY_FOLDER" folder'
    secret = "a value from the environment"
    gputally(*command, "sh", "-c", script, "sh", *storm(5), env={"SECRET": secret}, umask=0)
    paths = [Path("gputally.gtally"), Path("folder"), *Path("folder").iterdir()]
    assert len(paths) > 3
    for path in paths:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
        assert path.is_dir() or secret.encode() not in path.read_bytes()
    assert secret not in gputally("report", "--json", "folder", status=None).stdout


def test_a_link_at_the_old_name_is_replaced_and_not_followed():
    Path("precious").write_text("kept")
    Path("trace.gtally.old").symlink_to("precious")
    record(*storm(1))
    record(*storm(2))
    assert Path("precious").read_text() == "kept"


def test_a_program_that_removes_the_recording_runs_on():
    done = gputally(
        "record", "sh", "-c", 'rm -r "$GPUTALLY_FOLDER"; "$@"', "sh", *storm(), status=2
    )
    assert done.stdout == "done\n"
    assert "removed" in done.stderr


def test_a_damaged_file_in_a_folder_costs_only_its_own_process():
    gputally("record", "sh", "-c", '"$@" && cp -r "$GPUTALLY_FOLDER" folder', "sh", *storm(5))
    (whole,) = Path("folder").glob("*.gtraw")
    Path("folder/empty.gtraw").touch()
    Path("folder/text.gtraw").write_text("not a recording")
    os.mkfifo("folder/pipe.gtraw")
    os.truncate(shutil.copy(whole, "folder/short.gtraw"), 100)
    summary = report("folder", status=3)
    assert kernel_counts(summary) == {"k": 5}
    for name in ("empty", "text", "pipe", "short"):
        assert f"{name}.gtraw" in " ".join(summary["warnings"])


def test_a_ring_makes_room_on_a_disk_that_something_else_fills():
    steps = "repeat 1800 [ repeat 50 [ launch a launch b ] sync ] say done read"
    # While the program waits, the disk shrinks to what is on it, until the oldest segment goes.
    Path("watch").write_text("""
        read done <../said
        first=$(ls t.unfinished-*/*.gtraw.00000001-*) || exit
        mount -o remount,size=$(df --output=used -k . | tail -1 | tr -d ' ')k .
        for i in $(seq 3000); do [ -e $first ] || break; sleep 0.02; done
        [ -e $first ] || touch ../turned
        mount -o remount,size=64m .""")
    script = 'mkfifo ../said; sh ../watch | "$@" >../said && cp t ..'
    words = ["record", "--on-demand", "--keep", "16M", "-o", "t", program("scripted")]
    in_small_disk("size=64m", script, GPUTALLY, *words, *steps.split())
    assert Path("turned").exists() and report("t")["steps"]["count"] == 1800
