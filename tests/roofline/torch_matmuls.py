"""Runs each case as one step, and writes the FLOPs of each to the JSON file that is named."""

import json
import sys
from pathlib import Path

import torch
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

MATMULS = ("aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm")

torch.set_grad_enabled(False)
torch.set_default_dtype(torch.float16)
sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 2}
heads = {"num_attention_heads": 16, "num_key_value_heads": 4}
config = LlamaConfig(**sizes, **heads, vocab_size=32000, attn_implementation="eager")
cache = StaticCache(config=config, max_cache_len=256)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).eval()
    prompt, token = (torch.ones(1, count, dtype=torch.long) for count in (512, 1))
    prompt_mask, token_mask = torch.zeros(1, 1, 512, 512), torch.zeros(1, 1, 1, 256)
    position = torch.zeros(1, dtype=torch.long)


def prefill():
    model(prompt, attention_mask=prompt_mask, use_cache=False)


def decode():
    model(token, attention_mask=token_mask, past_key_values=cache, cache_position=position)


def graph_of(function):
    function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function()
    return graph.replay


def profiled_flops(function):
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], with_flops=True
    ) as profile:
        function()
    return sum(event.flops for event in profile.events() if event.name in MATMULS)


def ones(*shape, dtype=torch.float16):
    return torch.ones(shape, device="cuda").to(dtype)


def product(dtype, *batch, m=96, n=160, k=224, call=torch.matmul):
    a, b = ones(*batch, m, k, dtype=dtype), ones(*batch, n, k, dtype=dtype).mT
    return lambda: call(a, b), (8 if dtype.is_complex else 2) * a.numel() * n


def scaled(a, b):
    scale = ones(dtype=torch.float32)
    return torch._scaled_mm(a, b, scale, scale, out_dtype=torch.bfloat16)


def in_tf32(a, b):
    torch.set_float32_matmul_precision("high")
    torch.mm(a, b)
    torch.set_float32_matmul_precision("highest")


# Each has a function, and its FLOPs or else a function for the profiler to count.
cases = {
    "eager prefill": (prefill, prefill),
    "eager decode": (decode, decode),
    "graph prefill": (graph_of(prefill), prefill),
    "graph decode": (graph_of(decode), decode),
    "bias": product(torch.bfloat16, call=lambda a, b: torch.addmm(b[0].contiguous(), a, b)),
    "mv": product(torch.float32, n=1, call=lambda a, b: torch.mv(a, b[:, 0])),
    "split half": product(torch.float16, m=16, n=16, k=1 << 17),
    "split float": product(torch.float32, m=64, n=64, k=1 << 16),
    "split mv": product(torch.float32, m=4, n=1, k=1 << 20, call=lambda a, b: torch.mv(a, b[:, 0])),
    "tf32": product(torch.float32, m=1024, n=1024, k=1024, call=in_tf32),
    "int8": product(torch.int8, call=torch._int_mm),
    "huge batch": product(torch.float32, 70000, m=4, n=4, k=4),
}
for dtype in (torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128):
    cases[f"mm {dtype}"], cases[f"bmm {dtype}"] = product(dtype), product(dtype, 3)
if torch.cuda.get_device_capability() >= (8, 9):
    cases["fp8"] = product(torch.float8_e4m3fn, call=scaled)

for function, _ in cases.values():
    torch.cuda.synchronize()
    torch.cuda.nvtx.mark("step")
    function()
torch.cuda.synchronize()
torch.cuda.nvtx.mark("step")
flops = {name: profiled_flops(of) if callable(of) else of for name, (_, of) in cases.items()}
Path(sys.argv[1]).write_text(json.dumps(flops))
