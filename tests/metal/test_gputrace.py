"""Xcode captures: from the command, from C and from Python."""

import collections
import errno
import shlex
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, gputally, is_sanitized, report, run
from metal.standins import ATTACHED, LIBRARY, TOKEN, UNMODIFIED, counters, rows, traits

ENABLED = {"MTL_CAPTURE_ENABLED": 1}


def record(*words, flags=("--capture", 8), trace="trace.gtally", **options):
    """Returns stderr."""
    command = ("record", "-o", trace, "--gputrace", *flags, "--", UNMODIFIED, *words)
    return gputally(*command, **options).stderr


def captured(path="trace.gputrace"):
    return collections.Counter((Path(path) / "dispatches").read_text().splitlines())


def token(number, kernels=TOKEN):
    return collections.Counter(f"token {number}: {kernel}" for kernel in kernels)


def test_the_capture_holds_just_its_step_and_the_trace_holds_all():
    said = record("ggml=12")
    assert captured() == token(8)
    assert "captured 14 dispatches" in said
    assert "slow" not in said
    assert counters(report("trace.gtally")) == [168, 36, 12, 12, 12]
    assert [row["step"] for row in rows("batch")] == ["8"] * 3


def test_the_open_command_can_be_pasted():
    [line] = [
        line for line in record("ggml=9", trace="it's $a.gtally").splitlines() if "open" in line
    ]
    command = shlex.split(line[line.index("open ") :])
    assert command == ["open", str(Path("it's $a.gputrace").resolve())]
    assert captured(command[1]) == token(8)


@pytest.mark.parametrize(
    ("scenario", "pace", "number"),
    [
        ("mlx", "slow", 8),
        ("mlx", "instant", 8),
        ("mlx_ahead", "instant", 8),
        ("mlx_just_ahead", "slow", 9),  # two tokens are issued before the first wait point
    ],
)
def test_the_buffer_that_mlx_makes_ahead_is_in_the_capture(scenario, pace, number):
    said = record(f"{scenario}=12", env=traits(pace))
    assert captured() == token(number)
    assert "captured 14 dispatches" in said
    assert "before the capture began" not in said


def test_a_buffer_made_before_a_marked_step_is_said_to_be_left_out():
    said = record("marked=5", flags=("--step-marker", "token", "--capture", 3))
    assert sum(captured().values()) == 2
    assert "captured 2 dispatches" in said
    assert "2 more were in command buffers made before the capture began" in said


def test_an_mlx_round_that_never_comes_leaves_an_empty_capture():
    assert "captured 0 dispatches" in record("mlx=7")
    assert not captured()


def test_the_first_step_is_captured_from_the_programs_first_device():
    record("mlx=3", flags=("--capture", 1))
    # Before the first wait point, losing the core reads as an unseen wait and ends the round.
    assert captured() in [token(1, TOKEN[:count]) for count in (5, 10, len(TOKEN))]


def test_with_no_step_chosen_the_capture_ends_at_the_exit():
    record("ggml=2", flags=())
    assert captured() == token(1) + token(2)


def test_only_the_first_timed_range_is_captured():
    record("ggml=9", flags=("--every", 3))
    assert captured() == token(3)


def test_nothing_is_overwritten():
    record("ggml=9")
    Path("trace-2.gputrace").symlink_to("nowhere")
    record("ggml=9", flags=("--capture", 2))
    assert (captured(), captured("trace-3.gputrace")) == (token(8), token(2))


def test_a_path_from_the_environment_is_not_overwritten_either():
    Path("old.gputrace").write_text("kept")
    done = gputally("record", "--", UNMODIFIED, "ggml=2", env={"GPUTALLY_GPUTRACE": "old.gputrace"})
    assert "old.gputrace: File exists" in done.stderr
    assert Path("old.gputrace").read_text() == "kept"


@pytest.mark.parametrize(("count", "is_long"), [(2000, False), (2001, True)])
def test_a_long_capture_is_warned_of(count, is_long):
    assert ("slow for one this long" in record(f"plain={count}", flags=())) == is_long


@pytest.mark.parametrize("step", [1, 8])
def test_a_failed_capture_is_reported_once_and_the_program_goes_on(step):
    said = record("ggml=12", flags=("--capture", step), env=traits("disk_full"))
    [line] = [line for line in said.splitlines() if "Xcode" in line]
    assert line.endswith("trace.gputrace: the disk is full")
    assert not Path("trace.gputrace").exists()
    assert counters(report("trace.gtally")) == [168, 36, 12, 12, 12]


def test_the_programs_own_capture_is_left_running():
    said = record("start_capture", "ggml=3", "stop_capture", flags=("--capture", 2))
    assert "a capture is running already" in said
    assert captured("own.gputrace") == token(1) + token(2) + token(3)


def test_a_step_that_never_comes_makes_no_capture():
    record("ggml=3")
    assert not Path("trace.gputrace").exists()
    assert "step 8 never came" in " ".join(report("trace.gtally")["warnings"])


def results(script, **options):
    done = run(ATTACHED, *script.split(), **options)
    return [int(line) for line in done.stdout.splitlines()], done.stderr


def test_the_c_calls_make_captures():
    script = "attach ggml=1 start a.gputrace ggml=2 start b.gputrace stop ggml=3 start a.gputrace"
    codes, said = results(f"{script} stop start b.gputrace ggml=1 stop", env=ENABLED)
    assert codes == [0, 0, -errno.EALREADY, 0, -errno.EEXIST, -errno.ESRCH, 0, 0]
    assert (captured("a.gputrace"), captured("b.gputrace")) == (token(1) + token(2), token(1))
    assert f"open '{Path('a.gputrace').resolve()}'" in said


def test_a_capture_that_is_not_enabled_fails_with_the_fix():
    codes, said = results("attach start a.gputrace ggml=1 stop")
    assert codes == [0, -errno.EPERM, -errno.ESRCH]
    assert "MTL_CAPTURE_ENABLED=1" in said


@pytest.mark.parametrize(
    ("words", "env", "code"),
    [(["ggml=1"], ENABLED, 0), (["ggml=1"], {}, -errno.EPERM), ([], ENABLED, -errno.ENODEV)],
)
def test_a_capture_begun_before_any_device_tells_its_outcome_at_the_stop(words, env, code):
    done = gputally("stat", "--", ATTACHED, "start", "a.gputrace", *words, "stop", env=env)
    assert done.stdout.split() == ["0", str(code)]
    assert Path("a.gputrace").exists() == (code == 0)


def test_the_python_call_makes_a_capture():
    if is_sanitized():
        pytest.skip("Python cannot load a sanitized library")
    script = f"""if True:
        import ctypes, errno, gputally
        gputally.attach()
        play = ctypes.CDLL({str(BUILD / "tests/lib/libmetal_scenarios.so")!r}).play
        play(b"ggml=3")
        with gputally.capture("a.gputrace"):
            play(b"ggml=1")
        try:
            with gputally.capture("a.gputrace"):
                pass
        except gputally.Error as error:
            print(errno.errorcode[error.errno], gputally.counters().dispatches)
    """
    env = {**ENABLED, "PYTHONPATH": ROOT / "python", "GPUTALLY_LIBRARY": LIBRARY}
    assert run(sys.executable, "-B", "-c", script, env=env).stdout == "EEXIST 56\n"
    assert captured("a.gputrace") == token(1)
