"""Steps, kinds and the run's account, on the programs that people run."""

import random
import shlex
import socket
import subprocess
import sys
import time
import urllib.request

import pytest
from harness import GPUTALLY, gputally, program, record, report, run, shared, stat, vulkan_demo
from profiles import Profile

LAYER = {"norm": 10, "qkv": 100, "attend": 60, "mlp": 200}


def counts(summary):
    return {kind["name"]: kind["count"] for kind in summary["steps"]["kinds"]}


def by_phase(summary, key="count"):
    sums = {}
    for kind in summary["steps"]["kinds"]:
        sums[kind["phase"]] = sums.get(kind["phase"], 0) + kind[key]
    return sums


def run_model(profile, layer, blocks=4, depth=4):
    for name, duration in [*layer.items()] * depth + [("sample", 8)]:
        profile.launch(name, duration)["args"]["grid"] = [blocks, 1, 1]


def server(mix):
    """No marks: decode at each batch size, with a prefill now and then."""
    profile, chance = Profile(), random.Random(1)
    for batch, count in mix.items():
        for _ in range(count):
            if chance.random() < 0.15:
                run_model(profile, {"norm": 20, "gemm_big": 800, "attend_prompt": 300}, 512)
            else:
                matmul = "gemv" if batch == 1 else "gemm_small"
                run_model(profile, {"norm": 8, matmul: 40 + 8 * batch, "attend": 13}, 4 * batch)
            profile.wait()
    return profile.write()


def test_a_server_gets_a_kind_for_prefill_and_for_each_batch_size():
    trace = server({1: 110, 8: 20, 32: 70})
    summary = report(trace)
    assert counts(summary) == {
        "prefill": 29,
        "decode grid=4": 96,
        "decode grid=32": 15,
        "decode grid=128": 60,
    }
    assert summary["steps"]["count"] == 96  # the most frequent loop
    assert summary["verdict"]["changes"][0]["kernel"] == "gemv"
    assert summary["run"]["changes"][0]["kernel"] == "gemm_big"
    assert summary["steps"]["coverage"] == 1
    text = gputally("report", trace).stdout
    assert text.index("prefill") < text.index("of the run") < text.index("Speed up gemm_big")
    assert len(text.splitlines()) <= 45


def test_kind_opens_one_kind():
    trace = server({1: 60, 8: 20})
    opened = report(trace, "--kind", "prefill")
    assert opened["steps"]["count"] == counts(opened)["prefill"]
    assert opened["verdict"]["changes"][0]["kernel"] == "gemm_big"
    assert report(trace, "--kind", "=32", "--steps", "2-3")["steps"]["count"] == 2
    refusal = gputally("report", trace, "--kind", "grid", status=2).stderr
    assert "'decode grid=4'" in refusal


@pytest.mark.parametrize("name", ["decode", "DEC"])
def test_kind_opens_the_same_work_at_all_its_sizes(name):
    trace = server({1: 60, 8: 20})
    opened = report(trace, "--kind", name)
    sizes = counts(opened)["decode grid=4"], counts(opened)["decode grid=32"]
    assert opened["steps"]["count"] == sum(sizes)
    assert f"Steps  {sum(sizes)} of decode" in gputally("report", trace, "--kind", name).stdout


@pytest.mark.parametrize(
    ("prefill", "decode", "expected"),
    [
        (
            "execute_context_1(512)_generation_{n}({n})",
            "execute_context_0(0)_generation_{n}({n})",
            None,
        ),
        ("execute_new_2_cached_{n}", "execute_new_0_cached_{n}", None),
        ("step[EXTEND bs={n} toks=6000]", "step[DECODE bs={n}]", None),
        (
            "XlaModule:#hlo_module=jit_read,program_id=1#",
            "XlaModule:#hlo_module=jit_write,program_id=2#",
            {"jit_read": 2, "jit_write": 18},
        ),
        ("model_run", "model_run", {"attend": 20}),
        ("ggml_backend_vk_graph_compute", "ggml_backend_vk_graph_compute", {"attend": 20}),
    ],
)
def test_a_frameworks_marks_bound_and_name_steps_that_never_wait(prefill, decode, expected):
    profile = Profile()
    for number in range(20):
        name = (decode if number % 10 else prefill).format(n=12 - number // 4)
        profile.inside("user_annotation", name, lambda: run_model(profile, LAYER))
        profile.launch("choose", 5)
    summary = report(profile.write())
    assert counts(summary) == (expected or {"prefill": 2, "decode": 18})
    assert summary["steps"]["marker"]
    assert summary["steps"]["worst"]["dispatches"] == summary["steps"]["median"]["dispatches"] == 18


def test_marks_around_each_layer_are_not_taken_for_steps():
    profile = Profile()
    for _ in range(12):
        for layer in [LAYER] * 6 + [{"head": 50}]:
            action = lambda layer=layer: [profile.launch(*kernel) for kernel in layer.items()]  # noqa: E731
            profile.inside("user_annotation", "ggml_backend_vk_graph_compute", action)
        profile.wait()
    assert report(profile.write())["steps"]["count"] == 12


def test_marks_settle_that_a_regular_chore_ends_no_step():
    profile = Profile()
    for token in range(120):
        shifts = token >= 24 and token % 12 == 0
        for work in [{"shift": 5}] * shifts + [LAYER]:
            action = lambda work=work: [profile.launch(*kernel) for kernel in work.items()]  # noqa: E731
            profile.inside("user_annotation", "ggml_backend_vk_graph_compute", action)
            profile.wait()
    steps = report(profile.write())["steps"]
    assert steps["marker"] and steps["median"]["dispatches"] == len(LAYER)


@pytest.mark.parametrize("seed", range(8))
def test_threads_may_commit_the_parts_of_a_pass_in_any_order(seed):
    profile, chance = Profile(), random.Random(seed)
    token = ["embed", *["norm", "mat_vec", "rope"] * 4, "argmax"]
    for _ in range(12):
        for part in chance.sample(range(3), 3):
            profile.call("cudaLaunchKernel", tid=100 + part)
            for name in token[5 * part : 5 * part + 5]:
                profile.work(name)
        profile.wait()
    steps = report(profile.write())["steps"]
    assert (steps["steady_count"], steps["worst"]["dispatches"]) == (12, 14)


def test_work_left_from_an_earlier_step_is_not_this_steps():
    profile = Profile()
    for name, duration in LAYER.items():
        profile.correlation += 1
        profile.work(name, duration)
    profile.steps(1, lambda: (run_model(profile, LAYER, depth=1), profile.wait()))
    median = report(profile.write())["steps"]["median"]
    assert median["busy_ns"] == 378_000
    assert median["wall_ns"] < 390_000


def test_each_gpu_has_its_own_figures():
    profile = Profile()

    def token():
        for device in (0, 1):
            for name, duration in LAYER.items():
                event = profile.launch(name, duration)
                event["pid"] = event["args"]["device"] = device
        profile.wait()

    trace = profile.steps(6, token).write()
    summary = report(trace)
    assert [round(gpu["busy_share"], 2) for gpu in summary["run"]["gpus"]] == [0.49, 0.49]
    assert "take turns" in summary["verdict"]["summary"]
    assert "on 2 GPUs" in gputally("report", trace).stdout


def test_counting_and_timing_find_the_same_kinds_on_vulkan():
    assert counts(stat(vulkan_demo())) == {"prefill": 1, "decode": 32}
    assert counts(report(record(vulkan_demo()))) == {"prefill": 1, "decode": 32}


def test_stat_tells_named_steps_apart():
    write = "repeat 5 [ step_named write launch c sync ]"
    script = f"repeat 3 [ step_named read launch a launch b sync {write} ]"
    assert counts(stat(program("scripted"), *script.split())) == {"read": 3, "write": 15}


# Each program's own counts.
@pytest.mark.parametrize(
    ("name", "prefills", "decodes"),
    [
        ("native/moe_eager.gtally", 4, 95),
        ("native/moe_eager_other_seed.gtally", 4, 95),
        ("native/whisper.gtally", 3, 72),
        ("native/rag.gtally", 7, 32),
        ("native/server_gc.gtally", 99, 694),
        ("native/greedy_flash.gtally", 5, 126),
        ("native/greedy_cudnn.gtally", 5, 126),
        ("native/static.gtally", 6, 158),
        ("kineto/rtx3090_vllm_server.json.gz", 2, 15),
    ],
)
def test_real_models_have_their_own_counts_and_fit_one_screen(name, prefills, decodes):
    trace = shared(f"traces/{name}")
    summary = report(trace)
    assert by_phase(summary) == {"prefill": prefills, "decode": decodes}
    assert summary["steps"]["count"] == decodes
    assert summary["steps"]["coverage"] > 0.99
    account = summary["run"]
    parts_ns = [account[f"{part}_ns"] for part in ("start_up", "idle", "other")]
    assert min(parts_ns) >= 0
    assert sum(parts_ns) + sum(by_phase(summary, "wall_ns").values()) == account["total_ns"]
    lines = gputally("report", trace).stdout.splitlines()
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 100


# Each program's own clock.
@pytest.mark.parametrize(
    ("name", "count", "figure", "milliseconds", "bound"),
    [
        ("train", 40, "median_ns", 46, "gpu"),
        ("jax_async", 193, "median_ns", 0.69, "gpu"),
        ("vit", 40, "mean_ns", 35, "host"),
        ("whisper", 72, "median_ns", 13, "host"),
        ("server_gc", 694, "p99_ns", 82, "mixed"),
    ],
)
def test_real_models_have_their_own_times(name, count, figure, milliseconds, bound):
    summary = report(shared(f"traces/native/{name}.gtally"))
    assert summary["steps"]["count"] == count
    assert summary["steps"]["wall"][figure] / 1e6 == pytest.approx(milliseconds, rel=0.06)
    assert summary["run"]["bound"] == bound


def test_real_models_get_advice_that_fits():
    rag, static, moe, collecting = (
        report(shared(f"traces/native/{name}.gtally"))
        for name in ("rag", "static", "moe_eager", "server_gc")
    )
    assert by_phase(rag, "gpu_ns")["prefill"] > 0.9 * sum(by_phase(rag, "gpu_ns").values())
    assert rag["kernels"][0]["short_name"] in [change["kernel"] for change in rag["run"]["changes"]]
    for summary in (static, moe, collecting):
        changes = summary["verdict"]["changes"] + summary["run"]["changes"]
        assert "batch" not in [change["kind"] for change in changes]
    assert all("the host paused for" in step["cause"] for step in collecting["steps"]["slowest"])


@pytest.mark.slow
def test_llama_bench_has_a_kind_for_each_size_of_pass(llama):
    options = shlex.split("-ngl 99 -t 1 -p 32 -n 4 -ub 32,16 -r 3")
    summary = report(record(llama / "bin/llama-bench", "-m", llama / "tiny.gguf", *options))
    kinds = sorted((kind["phase"], kind["count"]) for kind in summary["steps"]["kinds"])
    assert kinds == [("decode", 2 * (1 + 3 * 4)), ("prefill", 4), ("prefill", 8)]  # with warm-up
    assert summary["run"]["time_to_first_token"]["count"] >= 2 * 3  # each prompt has its own
    assert summary["steps"]["coverage"] >= 0.95


def wait_until_healthy(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            return opener.open(f"http://127.0.0.1:{port}/health").close()
        except OSError:
            time.sleep(0.2)
    pytest.fail("llama-server did not start")


@pytest.mark.slow
def test_llama_server_has_a_step_for_each_pass_and_its_pause_is_idle(llama, tmp_path):
    wrapper = tmp_path / "llama-server"
    wrapper.write_text(
        (llama / "bin/llama-bench").read_text().replace("llama-bench", "llama-server")
    )
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = f"-ngl 99 -t 1 -np 3 -c 768 --no-warmup --host 127.0.0.1 --port {port}".split()
    command = [GPUTALLY, "record", "--", "sh", wrapper, "-m", llama / "tiny.gguf", *options]
    client = [sys.executable, shared("workloads/vulkan/llama_client.py"), port]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as launcher:
        try:
            wait_until_healthy(port)
            run(*client, "20:12", "16:12", "12:12")
            time.sleep(2)
            run(*client, "16:12")
        finally:
            launcher.terminate()
    summary = report()
    passes = gputally("export", "--format", "csv", "-o", "-").stdout.count(",range,")
    assert sum(counts(summary).values()) == passes
    assert by_phase(summary).keys() == {"prefill", "decode"}
    assert summary["run"]["idle_ns"] >= 2e9
    assert summary["steps"]["coverage"] >= 0.95
