"""The launcher's child that folds a ring may stop, hang, die or find the disk full."""

import os
import time
from pathlib import Path

import pytest
from harness import BUILD, gputally, kernel_counts, needs_linux, program, report

pytestmark = needs_linux("LD_PRELOAD and /proc")

# More than the ring holds, and less than the launcher's backlog.
STEPS = "repeat 1800 [ repeat 50 [ launch a launch b ] sync ]"
FIRST_SEGMENT = "*.gtraw.00000001-*"


def record(shell, script, options="--on-demand --keep 1M", **faults):
    """Records a shell command, in which "$@" runs the script."""
    env = {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"}
    if faults:
        env |= {"LD_PRELOAD": BUILD / "tests/lib/libfolding_faults.so", **faults}
    command = ["sh", "-c", f"{shell}; exit 7", "sh", program("scripted"), *script.split()]
    done = gputally("record", *options.split(), "-o", "t", "--", *command, env=env, status=7)
    assert Path("struck").exists() == bool(faults)
    return done


def assert_all_steps(summary):
    assert summary["complete"] and summary["steps"]["count"] == 1800
    assert kernel_counts(summary) == {"a": 90_000, "b": 90_000}


def record_with_child_stopped(script, options):
    """The last fold is then the only one."""
    if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
        pytest.skip("needs /proc to list children")
    siblings = "$(cat /proc/$PPID/task/$PPID/children)"
    record(f'for p in {siblings}; do [ $p = $$ ] || kill -STOP $p; done; "$@"', script, options)
    summary = report("t")
    assert summary["steps"]["dropped_count"]
    return summary


def test_a_stopped_child_goes_on_for_the_last_fold():
    assert_all_steps(record_with_child_stopped(STEPS, "--on-demand --keep 1M"))


@pytest.mark.parametrize(
    "step",
    ["{} push ggml_backend_graph_compute launch a launch b pop sync", "step {} launch a sync"],
    ids=["a framework's range", "a mark before the idle time"],
)
def test_a_cut_at_a_step_that_follows_idle_time_keeps_both(step):
    # A segment begins with each request, and the first step that follows is the next request's.
    quick, late = step.format(""), step.format("sleep_us 700000")
    script = f"repeat 20 [ {quick} ] repeat 3 [ sleep_us 3000 {late} ] repeat 20 [ {quick} ]"
    summary = record_with_child_stopped(script, "--keep 100ms")
    assert summary["steps"]["count"] == 43 and summary["run"]["idle_ns"] > 2.5 * 700e6


@pytest.mark.parametrize("layers", range(11, 19))  # which moves the place where it ends
def test_a_reading_that_ends_in_mid_step_does_not_move_the_edges_of_steps(layers):
    step = f"repeat {layers} [ repeat 9 [ launch q launch k ] launch v wait ] launch head sync"
    count = 6400 // layers
    script = f"launch load sync repeat {count} [ {step} ]"
    steps = record_with_child_stopped(script, "--keep 2M")["steps"]
    assert (steps["count"], steps["worst"]["dispatches"]) == (count, 19 * layers + 1)


def test_a_hung_child_is_given_up_and_nothing_is_lost():
    done = record('"$@"', STEPS, FAULT_PATTERN=FIRST_SEGMENT, FAULT_HANGS=1)
    assert "hung" in done.stderr
    assert_all_steps(report("t"))


def test_another_child_does_the_last_fold_for_one_that_died():
    once_dead = "(until [ -d struck ]; do sleep 0.02; done; echo)"
    half = STEPS.replace("1800", "900")
    record(f'{once_dead} | "$@"', f"{half} read {half}", FAULT_PATTERN=FIRST_SEGMENT)
    summary = report("t")
    assert_all_steps(summary)
    assert summary["steps"]["dropped_count"] > 600


def test_a_child_that_always_dies_is_replaced_only_a_few_times_a_minute():
    six_deaths = 'until [ "$(ls struck | wc -l)" -ge 6 ]; do sleep 0.02; done; sleep 0.5'
    start = time.monotonic()
    record(f'"$@"; {six_deaths}', STEPS, FAULT_PATTERN=FIRST_SEGMENT, FAULT_RECURS=1)
    minutes = 1 + (time.monotonic() - start) // 60
    # The first child and the one for the last fold are no replacements.
    assert len(os.listdir("struck")) <= 2 + 5 * minutes
    assert_all_steps(report("t"))


def test_a_death_among_ended_processes_does_not_count_them_twice_in_silence():
    record('"$@"', "launch a repeat 200 [ fork [ launch b sync ] ]", FAULT_PATTERN="*.gtraw")
    summary = report("t", status=3)
    assert kernel_counts(summary)["b"] > 200
    assert "counted twice" in str(summary["warnings"])


def test_workers_that_the_launcher_has_adopted_are_folded_too():
    # The worker starts once its parent has been reaped.
    worker = 'while kill -0 $0 2>/dev/null; do sleep 0.01; done; exec "$@"'
    Path("daemon").write_text(f"sh -c '{worker}' $$ \"$@\" &")
    record(
        'for i in $(seq 100); do sh daemon "$@"; done',
        "launch a sync",
        "--on-demand --keep 1M --wait",
    )
    summary = report("t")
    assert kernel_counts(summary) == {"a": 100} and len(summary["processes"]) < 90
