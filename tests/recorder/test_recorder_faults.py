"""The program runs on unharmed, and what is lost is counted."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import IS_MACOS, needs_linux, program, run, skip_sanitized_forks, tool
from recorder.raw import (
    ENDED,
    Recording,
    exec_self,
    files,
    play,
    play_recorded,
    recording_of,
    settings,
)

STORM = "repeat 20000 [ launch a submit b 3 ] counters"
STORM_RECORDS, STORM_COUNTERS = 20000 * 6, "80000 40000 0 0 0\n"


def assert_storm_is_accounted_for(recording):
    assert recording.counters["dispatches"] == 80000
    assert recording.lost > 0
    assert len(recording.all("call", "work")) + recording.lost == STORM_RECORDS


def on_small_disk(options):
    """The words that run a command with a tiny file system at disk/, then copy that to kept/."""
    unshare = (tool("unshare"), "-rm")
    Path("disk").mkdir()
    if run(*unshare, "mount", "-t", "tmpfs", "none", "disk", status=None).returncode:
        pytest.skip("this machine does not allow a private mount")
    script = f'mount -t tmpfs -o {options} none disk && "$@" && cp -r disk kept'
    return (*unshare, "sh", "-c", script, "sh")


def test_a_forked_child_has_its_own_file_and_counters():
    done, (parent, child) = play_recorded(
        "launch a sync reset fork [ counters launch a launch b sync ] launch c", capture=1
    )
    assert done.stdout == "0 0 0 0 0\n"
    assert (parent.kernels(), child.kernels()) == (["a", "c"], ["a", "b"])
    assert child.kernels(timed=True) == ["a", "b"]
    assert (child.parent_pid, child.counters["dispatches"]) == (parent.pid, 2)
    (thread,) = {call.by for call in child.all("call")}
    assert thread != parent.all("call")[0].by if IS_MACOS else thread == child.pid


def test_a_child_that_does_nothing_does_not_end_its_parents_file():
    assert recording_of("launch a fork [ ] _exit").flags == 0


def test_each_side_of_an_exec_has_a_file():
    _, (first, second) = play_recorded(f"launch a {exec_self()} launch b")
    assert (first.pid, first.kernels(), second.kernels()) == (second.pid, ["a"], ["b"])


def test_forks_among_busy_threads_never_hang():
    skip_sanitized_forks()
    script = "threads 8 [ repeat 10 [ repeat 50 [ push_unique launch a pop sync ] "
    _, recordings = play_recorded(script + "fork [ push_unique launch b _exit ] ] ]", every=2)
    assert [recording.kernels() for recording in recordings[1:]] == [["b"]] * 80
    assert len(recordings[0].kernels()) == 4000


@needs_linux("order of constructors")
@pytest.mark.parametrize("work", ["launch a sync", "threads 1 [ launch a sync ]"])
def test_a_fork_handler_may_use_the_gpu_or_wait_for_a_thread_that_does(work):
    script = f"launch a before_fork [ {work} ] fork [ launch b ]"
    before = (tool("timeout"), "-s", "KILL", 30)
    _, (parent, child) = play_recorded(script, before=before, count_only=1)
    assert (parent.kernels(), child.kernels()) == (["a", "a"], ["b"])


@pytest.mark.parametrize(("ending", "status"), [("_exit", 0), ("kill", -signal.SIGKILL)])
def test_a_sudden_end_keeps_every_dispatch(ending, status):
    recording = recording_of(f"threads 3 [ repeat 5000 [ launch a ] ] {ending}", status=status)
    assert len(recording.kernels()) == recording.counters["dispatches"] == 15000
    assert not recording.flags & ENDED


def test_an_exit_from_a_signal_handler_never_hangs():
    # New names take the recorder's lock, so many of the signals come while it is held.
    busy = "launch a alarm_us 2000 repeat 100000000 [ push_unique pop ]"
    _, recordings = play_recorded(f"repeat 40 [ fork [ {busy} ] ]", count_only=1)
    assert [recording.flags & ENDED for recording in recordings] == [ENDED] * 40


def test_closing_every_descriptor_loses_nothing():
    recording = recording_of("repeat 20 [ repeat 2000 [ launch a ] close ]")
    assert (len(recording.kernels()), recording.lost) == (40000, 0)


@needs_linux("/proc")
def test_no_descriptor_stays_open():
    Path("recording").mkdir()
    with subprocess.Popen(
        [program("scripted"), "launch", "a", "say", "ready", "read"],
        env={**os.environ, **settings(folder="recording")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        process.stdout.readline()
        assert sorted(os.listdir(f"/proc/{process.pid}/fd")) == ["0", "1", "2"]


@pytest.mark.parametrize("values", [{}, {"every": 2}, {"count_only": 1}, {"max_size": "1M"}])
def test_64_threads_under_the_thread_sanitizer(values):
    script = (
        "threads 64 [ repeat 30 [ launch a submit b 2 push_unique sync pop note n poll ] "
        "start c step counters reset launch a stop ]"
    )
    # Older sanitizer runtimes cannot start under a recent kernel's address randomisation.
    before = (tool("setarch"), os.uname().machine, "-R")
    if run(*before, "true", status=None).returncode:
        before = ()
    done, (recording,) = play_recorded(script, name="scripted_tsan", before=before, **values)
    assert "ThreadSanitizer" not in done.stderr
    assert recording.counters["dispatches"] == 64 * 91
    assert "max_size" in values or len(recording.kernels()) == 64 * 91


def test_the_size_limit_covers_every_process():
    done, recordings = play_recorded(
        f"launch a fork [ {STORM} ] fork [ {STORM} ]", max_size="512K", count_only=1
    )
    assert done.stdout == STORM_COUNTERS * 2
    assert_storm_is_accounted_for(recordings[1])
    assert recordings[2].counters["dispatches"] == 80000
    assert sum(recording.path.stat().st_blocks * 512 for recording in recordings) <= 512 << 10


def test_a_size_limit_below_one_chunk_keeps_the_counters():
    recording = recording_of(STORM, max_size=1)
    assert (recording.counters["dispatches"], recording.records) == (80000, [])


@pytest.mark.parametrize("limit", [0, 8192, 200000])
def test_a_file_size_limit_raises_no_signal(limit):
    Path("recording").mkdir()
    before = (tool("prlimit"), f"--fsize={limit}")
    done = play(STORM, before=before, folder="recording", count_only=1, max_size="1G")
    assert done.stdout == STORM_COUNTERS
    if limit:
        (path,) = Path("recording").glob("*.gtraw")
        assert Recording(path).counters["dispatches"] == 80000
    else:
        assert len(list(Path("recording").glob("unrecorded-*"))) == 1
        assert "File too large" in done.stderr


def test_a_full_disk():
    done = play(STORM, before=on_small_disk("size=256k"), folder="disk", count_only=1)
    assert (done.stdout, done.stderr) == (STORM_COUNTERS, "")
    (path,) = Path("kept").iterdir()
    assert_storm_is_accounted_for(Recording(path))


def test_recording_resumes_when_the_disk_has_room():
    fill = ("sh", "-c", 'head -c 800000 /dev/zero > disk/filler && exec "$@"', "sh")
    script = f"{STORM} remove disk/filler repeat 5000 [ submit c 2 ]"
    play(script, before=(*on_small_disk("size=1m"), *fill), folder="disk", count_only=1)
    (path,) = Path("kept").iterdir()
    recording = Recording(path)
    assert recording.lost > 0
    assert recording.kernels().count("c") > 1000 and recording.kernels().count("c") % 2 == 0


@pytest.mark.parametrize(("options", "cause"), [("ro", "Read-only"), ("size=4k", "No space")])
def test_a_folder_that_takes_no_recording_gets_one_line(options, cause):
    done = play(STORM, before=on_small_disk(options), folder="disk")
    assert done.stdout == STORM_COUNTERS
    assert done.stderr.count("\n") == 1 and cause in done.stderr


def test_a_warning_into_a_closed_pipe_raises_no_signal():
    reader, writer = os.pipe()
    os.close(reader)
    environment = {**os.environ, **settings(every="bad")}
    command = [program("scripted"), "launch", "a"]
    assert subprocess.run(command, env=environment, stderr=writer, check=False).returncode == 0
    os.close(writer)


@needs_linux("/proc")
def test_a_set_uid_program_ignores_the_variables():
    if os.geteuid() != 0 or os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("making a set-uid program needs root, and a file system that allows one")
    # Only the group changes, so the program could write the files if it chose to.
    copy = shutil.copy(program("scripted"), "privileged")
    os.chown(copy, 0, 65534)
    os.chmod(copy, 0o2755)
    if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("this process may not gain privileges")
    environment = settings(folder=".", capture=1, output="out", every="bad")
    done = run("./privileged", "launch", "a", "counters", "_exit", env=environment)
    assert (done.stdout, done.stderr, files()) == ("1 1 0 0 0\n", "", ["privileged"])


def test_a_thread_for_each_request_wastes_little_disk():
    recording = recording_of("repeat 300 [ threads 1 [ launch a sync ] ]")
    assert len(recording.kernels()) == 300
    assert recording.path.stat().st_blocks * 512 < 300 * 4 * os.sysconf("SC_PAGESIZE")


@pytest.mark.parametrize("request_", ["push_unique launch a pop", "step_unique launch a"])
def test_memory_is_flat_with_a_new_name_for_each_request(request_):
    Path("recording").mkdir()
    requests = f"repeat 100000 [ {request_} ] memory"
    done = play(f"{requests} repeat 3 [ {requests} ]", folder="recording", count_only=1)
    first_kib, *_, last_kib = map(int, done.stdout.split())
    assert last_kib - first_kib < 2048


def test_names_past_the_tables_limit_are_still_written():
    recording = recording_of("repeat 15000 [ push_unique pop ]")
    names = [recording.strings[begin.name] for begin in recording.all("range_begin")]
    assert names == [f"request {n:0100}" for n in range(1, 15001)]
