"""The four counters, however a program reaches the driver."""

import json

import pytest
from harness import (
    BUILD,
    COUNTERS,
    gputally,
    kernel_counts,
    kernel_shapes,
    program,
    record,
    run,
    skip_sanitized_forks,
    stat,
)


def counters(summary):
    return tuple(summary["counters"][name] for name in COUNTERS)


@pytest.mark.parametrize(
    ("binding", "access"),
    [
        ("lazy", ""),
        ("now", ""),
        ("dynamic", "dlsym"),
        ("dynamic", "proc-address"),
        ("dynamic", "per-thread"),
    ],
)
def test_every_way_into_the_driver_is_counted(driver, binding, access):
    summary = stat(program(f"cuda_{binding}"), "tokens", env={"ACCESS": access})
    assert counters(summary) == (40, 40, 10, 10, 10)
    assert kernel_counts(summary) == {"tick": 30, "tock": 10}
    assert summary["steps"]["median"]["dispatches"] == 4
    assert summary["gpu"]["kernel_ns"] is None
    assert summary["complete"]


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("launches", (1, 1, 1, 1, 1)),
        ("graphs", (32, 7, 1, 1, 1)),
        ("events", (2, 2, 0, 1, 2)),
        ("polls", (3, 3, 0, 1, 2)),
        ("older_polls", (4, 4, 0, 1, 1)),
        ("copies", (2, 2, 0, 2, 3)),
        ("threads", (4000, 4000, 8, 8, 8)),
        ("forks", (80, 80, 20, 20, 20)),
    ],
)
def test_scenario_has_its_known_counts(driver, scenario, expected):
    assert counters(stat(program("cuda_now"), scenario)) == expected


@pytest.mark.parametrize("flags", [["--on-demand"], []])
def test_every_kernel_has_its_shape_timed_or_not(driver, flags):
    trace = record(program("cuda_now"), "grids", flags=flags)
    assert kernel_shapes(trace) == [
        ("tick", f"{n} x 1 x 1", "32 x 1 x 1", "") for n in range(1, 9001)
    ]
    assert len(json.loads(gputally("kernels", "--json", trace).stdout)["kernels"]) == 1


def test_a_handle_that_the_driver_reuses_is_a_new_kernel(standin):
    assert kernel_counts(stat(program("cuda_now"), "reloads")) == {"tick": 2, "tock": 1}


def test_a_kernel_is_one_kernel_where_its_time_comes_before_its_launch_returns(standin):
    trace = record(program("cuda_now"), "tokens", env={"STANDIN_FAULT": "prompt"})
    kernels = json.loads(gputally("kernels", "--json", trace).stdout)["kernels"]
    facts = sorted((kernel["name"], kernel["count"], kernel["local_bytes"]) for kernel in kernels)
    assert facts == [("tick", 30, 0), ("tock", 10, 0)]


def test_graph_updates_change_which_kernels_are_counted(driver):
    assert kernel_counts(stat(program("cuda_now"), "graphs")) == {"tick": 21, "tock": 11}


def test_a_driver_that_cannot_name_functions_still_gives_names(standin):
    old = {"LD_LIBRARY_PATH": BUILD / "tests/lib/standin_old"}
    assert kernel_counts(stat(program("cuda_now"), "tokens", env=old)) == {"tick": 30, "tock": 10}


def test_symbol_lookups_are_undisturbed():
    plain = run(program("lookups")).stdout
    assert plain == gputally("stat", "--", program("lookups")).stdout
    assert "sees CUDA: 0" in plain


def test_a_child_forked_during_a_lookup_can_make_its_own():
    skip_sanitized_forks()
    gputally("stat", "--", program("forking_lookups"))


def test_a_child_forked_during_a_call_can_free_what_it_inherited(standin):
    skip_sanitized_forks()
    assert counters(stat(program("cuda_now"), "forks_while_busy")) == (40, 40, 10, 10, 10)


@pytest.mark.parametrize("words", [[], ["reloads"]], ids=["once", "unloads_the_driver"])
def test_a_librarys_constructor_is_counted(standin, words):
    summary = stat(program("cuda_early_dynamic"), *words)
    assert kernel_counts(summary) == {"early": 3}
    assert summary["complete"]


def test_a_constructor_that_calls_a_linked_driver_is_said_to_be_missed(standin):
    summary = stat(program("cuda_early_linked"))
    assert not summary["complete"]
    assert "constructor" in " ".join(summary["warnings"])


@pytest.mark.parametrize("binding", ["now", "lazy", "dynamic"])
@pytest.mark.parametrize("launcher", [False, True])
def test_a_program_reads_its_own_counters(driver, binding, launcher):
    command = [program(f"cuda_{binding}"), "counts_itself"]
    done = gputally("record", "--", *command) if launcher else run(*command, env={"ATTACH": 1})
    assert done.stdout.splitlines() == [
        "waited 1 1 0 1",
        "again 1 1 0 1",
        "synchronized 1 1 1 2",
        "reset 0 0 0 0",
    ]
