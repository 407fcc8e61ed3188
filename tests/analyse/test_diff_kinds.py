"""`diff` on runs with several kinds of step."""

import json
import random

import pytest
from harness import gputally, refusal, shared
from profiles import Profile

LIGHT, HEAVY = {1: 100, 8: 20, 32: 60}, {1: 60, 8: 20, 32: 100}


def diff(*words):
    return json.loads(gputally("diff", "--json", *words).stdout)


def outcomes(result):
    return {kind["name"]: kind["outcome"] for kind in result["kinds"]}


def changed_kernels(kind):
    return {k["short_name"]: k["outcome"] for k in kind["kernels"] if k["outcome"] != "same"}


def kind_called(result, name):
    return next(kind for kind in result["kinds"] if kind["name"] == name)


def server(path, batches, prompts=(512,), *, edit=None, has_grids=True):
    """A server with no marks. `batches` maps a batch size to its decode steps, and a prompt comes
    before every tenth. `edit` is given a step's size and kernels, as (name, µs, blocks), and
    returns those to run; None among them is a sync."""
    profile, lengths = Profile(), iter(prompts * 100)

    def step(size, layer):
        kernels = [*layer * 4, ("sample", 8, size)]
        for kernel in edit(size, kernels) if edit else kernels:
            if kernel:
                profile.call("cudaLaunchKernel")
                profile.work(*kernel[:2], **({"grid": [kernel[2], 1, 1]} if has_grids else {}))
            else:
                profile.wait()
        profile.wait()
        profile.now += 10

    def prefill(tokens):
        gemm = ("gemm_big" if tokens > 256 else "gemm_mid", tokens, 4 * tokens)
        step(tokens, [("norm", 20, 4 * tokens), gemm, ("attend_prompt", 300, 4 * tokens), gemm])

    for batch, count in batches.items():
        matmul = ("gemv" if batch == 1 else "gemm_small", 20 + 4 * batch, 4 * batch)
        attend = ("attend", 10 + 3 * batch, 4 * batch)
        for number in range(count):
            if number % 10 == 0:
                prefill(next(lengths))
            step(batch, [("norm", 8, 4 * batch), matmul, attend, matmul])
    return profile.write(path)


def worse_at_32(size, kernels):
    if size != 32:
        return kernels
    return [(name, us * (3 if name == "attend" else 1), n) for name, us, n in kernels] + [None]


def slower_prompts(size, kernels):
    return [(name, us * (1.3 if size > 32 else 1), n) for name, us, n in kernels]


def test_other_traffic_changes_the_mix_and_no_kind():
    result = diff(server("a.json", LIGHT), server("b.json", HEAVY))
    assert result["b"]["steps"]["median"]["wall_ns"] > 4 * result["a"]["steps"]["median"]["wall_ns"]
    assert (result["outcome"], result["speedup"]) == ("same", pytest.approx(1))
    assert list(outcomes(result).values()) == ["same"] * 4
    assert changed_kernels(result) == {}
    assert sum(kind["weight"] for kind in result["kinds"]) == pytest.approx(1)
    assert result["mix"]["changed"] and result["mix"]["moved_share"] == pytest.approx(40 / 198)
    a_ns, b_ns = (sum(kind["wall_ns"] for kind in result[run]["steps"]["kinds"]) for run in "ab")
    assert result["mix"]["speedup"] == pytest.approx(a_ns / b_ns, rel=0.01)
    assert "The mix changed" in result["summary"]


@pytest.mark.parametrize("traffic", [LIGHT, HEAVY])
def test_a_regression_in_one_kind_is_found_there(traffic):
    a, b = server("a.json", LIGHT), server("b.json", traffic, edit=worse_at_32)
    result = diff(a, b)
    assert result["outcome"] == "slower" and result["mix"]["changed"] == (traffic is HEAVY)
    assert [name for name, word in outcomes(result).items() if word != "same"] == [
        "decode grid=128"
    ]
    kind = kind_called(result, "decode grid=128")
    assert changed_kernels(kind) == {"attend": "slower"}
    assert kind["kernels"][0]["b_step_ns"] == 3 * kind["kernels"][0]["a_step_ns"] == 3 * 424_000
    assert (kind["a"]["median"]["syncs"], kind["b"]["median"]["syncs"]) == (1, 2)
    assert diff(b, a)["speedup"] == pytest.approx(1 / result["speedup"])
    rows = [line.split() for line in gputally("diff", a, b).stdout.splitlines()]
    assert ["syncs", "1", "2", "+1"] in rows and ["slower", "attend"] in [row[:2] for row in rows]


def test_a_kind_on_one_side_is_said_to_be_so_and_left_out():
    a, b = server("a.json", {1: 40, 8: 40}), server("b.json", {8: 40, 32: 40})
    result = diff(a, b)
    assert outcomes(result) == {
        "prefill": "same",
        "decode grid=4": "removed",
        "decode grid=32": "same",
        "decode grid=128": "added",
    }
    added = kind_called(result, "decode grid=128")
    assert (added["a"], added["speedup"], added["left_out"]) == (None, None, "one_side")
    assert result["speedup"] == pytest.approx(1) and "cannot be compared" in result["summary"]
    assert "only in B" in gputally("diff", a, b).stdout
    assert "only B has" in refusal("diff", a, b, "--kind", "grid=128")


def test_a_kind_is_followed_under_another_name():
    a, b = server("a.json", {32: 40}), server("b.json", LIGHT, edit=worse_at_32)
    kind = kind_called(diff(a, b), "decode")
    assert (kind["b"]["name"], kind["outcome"]) == ("decode grid=128", "slower")
    for name in "decode", "grid=128":
        result = diff(a, b, "--kind", name)
        assert (outcomes(result), result["speedup"]) == ({"decode": "slower"}, kind["speedup"])
        assert changed_kernels(result) == {"attend": "slower"}
        assert result["b"]["steps"]["count"] == 60
    assert diff(a, b, "--kind=decode", "--steps=3-9")["kinds"][0]["b"]["count"] == 7
    assert "choose from" in refusal("diff", a, b, "--kind", "verify")


def test_a_kind_is_compared_size_by_size():
    a, b = server("a.json", LIGHT), server("b.json", HEAVY, edit=worse_at_32)
    assert outcomes(diff(a, b, "--kind", "decode")) == {
        "decode grid=4": "same",
        "decode grid=32": "same",
        "decode grid=128": "slower",
    }
    assert "180 steps of decode" in gputally("diff", a, b, "--kind", "decode").stdout


def test_kinds_are_gathered_over_the_runs_of_a_side():
    a = server("a1.json", {1: 40}), server("a2.json", {32: 40}), server("a3.json", LIGHT)
    b = server("b.json", HEAVY, edit=worse_at_32)
    kinds = {kind["b"]["name"]: kind for kind in diff(*a, "vs", b)["kinds"]}
    assert {name: (kind["a"]["count"], kind["outcome"]) for name, kind in kinds.items()} == {
        "prefill": (26, "same"),
        "decode grid=4": (140, "same"),
        "decode grid=32": (20, "same"),
        "decode grid=128": (100, "slower"),
    }
    result = diff(*a, "vs", b, "--kind", "grid=128")
    assert (result["a_runs"], result["outcome"]) == (2, "slower")


def test_a_run_with_no_grids_matches_by_its_kernels():
    a = server("a.json", {1: 60, 32: 40}, has_grids=False)
    result = diff(a, server("b.json", {1: 40, 32: 60}, edit=worse_at_32))
    assert {kind["b"]["name"]: kind["outcome"] for kind in result["kinds"]} == {
        "prefill": "same",
        "decode grid=4": "same",
        "decode grid=128": "slower",
    }


@pytest.mark.parametrize("has_grids", [True, False])
def test_longer_prompts_are_no_change_of_speed(has_grids):
    def run(path, prompts, edit=None):
        return server(path, {1: 160}, prompts, edit=edit, has_grids=has_grids or path != "a.json")

    short, long = (128, 128, 128, 1024), (1024, 1024, 1024, 128)
    result = diff(run("a.json", short), run("b.json", long))
    assert (result["outcome"], result["speedup"]) == ("same", pytest.approx(1))
    assert result["mix"]["changed"] and result["mix"]["speedup"] < 0.8
    assert not any(map(changed_kernels, result["kinds"]))
    result = diff(run("a.json", long), run("b.json", short, slower_prompts))
    assert kind_called(result, "prefill")["outcome"] == "slower"
    assert kind_called(result, "prefill")["speedup"] == pytest.approx(1 / 1.3, rel=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_prompts_need_not_be_of_exactly_one_length(seed):
    draw = random.Random(seed)
    short = tuple(round(draw.triangular(300, 1500, 300)) for _ in range(30))
    long = tuple(round(draw.triangular(300, 1500, 1500)) for _ in range(30))
    a = server("a.json", {1: 300}, short)
    for edit, outcome, ratio in (None, "same", 1), (slower_prompts, "slower", 1.3):
        kind = kind_called(diff(a, server("b.json", {1: 300}, long, edit=edit)), "prefill")
        assert (kind["outcome"], 1 / kind["speedup"]) == (outcome, pytest.approx(ratio, rel=0.03))


def test_prompts_with_no_length_in_common_are_not_judged():
    a, b = server("a.json", {1: 60}, (300,)), server("b.json", {1: 60}, (2400,))
    result = diff(a, b)
    kind = kind_called(result, "prefill")
    assert (kind["outcome"], kind["left_out"], kind["size_ratio"]) == (None, "other_sizes", 8)
    assert result["outcome"] == "same"
    forced = diff(a, b, "--kind", "prefill")
    assert forced["outcome"] == "slower" and "8 times the blocks" in forced["warnings"][0]


def test_a_kernel_tuned_to_another_grid_is_not_another_size():
    def tuned(_, kernels):
        return [(k, us / 2, n * 16) if k == "gemm_big" else (k, us, n) for k, us, n in kernels]

    a = server("a.json", {1: 120}, (512, 512, 1024))
    kind = kind_called(
        diff(a, server("b.json", {1: 120}, (1024, 1024, 512), edit=tuned)), "prefill"
    )
    assert (kind["outcome"], kind["shared_sizes"]) == ("faster", 2)
    assert changed_kernels(kind) == {"gemm_big": "faster"}


def test_a_longer_run_with_an_odd_step_now_and_then_is_no_change():
    def run(count):
        profile = Profile()
        for step in range(count):
            for name in [*"abcd", *(["log"] if step % 10 == 9 else [])]:
                profile.launch(name, 50)
            profile.wait()
        return profile.write(f"{count}.json")

    result = diff(run(90), run(100))
    assert (result["outcome"], result["speedup"], result["mix"]["changed"]) == ("same", 1, False)


def test_steps_with_other_bounds_get_a_warning():
    def run(path, steps):
        profile = Profile()
        for number, names in enumerate(steps * 20):
            profile.inside(
                "user_annotation",
                f"ProfilerStep#{number}",
                lambda names=names: [*map(profile.launch, names), profile.wait()],
            )
        return profile.write(path)

    draft, verify = ["draft_mm", "draft_attend"], ["norm", "qkv", "attend", "mlp"] * 8
    a, b = run("a.json", [draft, draft, verify]), run("b.json", [draft + draft + verify])
    [warning] = diff(a, b)["warnings"]
    assert "in A seems to be part of" in warning


def native(*names):
    return [shared(f"traces/native/{name}.gtally") for name in names]


@pytest.mark.parametrize(
    "names",
    [("server_cap1", "server_cap2"), ("server_cap2", "server_gc"), ("server_gc", "server_cap1")],
)
def test_a_real_server_under_other_load_is_no_change(names):
    result = diff(*native(*names))
    assert result["outcome"] == "same" and result["mix"]["changed"]
    assert not {"faster", "slower"} & set(outcomes(result).values())
    assert not any(map(changed_kernels, [result, *result["kinds"]]))


def test_a_real_change_of_attention_kernels_is_far_slower():
    result = diff(*native("greedy_flash", "greedy_cudnn"))
    assert (result["outcome"], outcomes(result)) == (
        "slower",
        {"decode": "slower", "prefill": "slower"},
    )
    assert kind_called(result, "decode")["speedup"] == pytest.approx(17 / 57, rel=0.05)
    kernels = changed_kernels(kind_called(result, "decode"))
    assert {word for name, word in kernels.items() if name.startswith("flash")} == {"removed"}
    assert {word for name, word in kernels.items() if name.startswith("cudnn")} == {"added"}


def test_a_real_change_that_makes_steps_uneven_is_not_taken_for_noise():
    result = diff(*native("empty_cache_off", "empty_cache_on"))
    assert result["outcome"] == "slower" and "by the mean step" in result["warnings"][0]
