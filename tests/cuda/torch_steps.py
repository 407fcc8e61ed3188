"""Ten steps of a small network: eager, compiled or as a CUDA graph; then ten under the PyTorch
profiler, where a path for its trace is given."""

import sys

import torch

mode, profile_path = sys.argv[1], sys.argv[2:]
torch.manual_seed(0)
torch.set_grad_enabled(False)
weights = torch.randn(4096, 4096, device="cuda", dtype=torch.float16) / 64
x = torch.randn(2048, 4096, device="cuda", dtype=torch.float16)


def network():
    y = x
    for _ in range(4):
        y = torch.nn.functional.layer_norm(torch.sin(y @ weights) * 2 + y, (4096,))
    return y.float().abs().mean()


step = torch.compile(network) if mode == "compiled" else network
result = step()
if mode == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = network()

    def step():
        graph.replay()
        return result


for _ in range(10):
    torch.cuda.nvtx.mark("step")
    checksum = step().item()
torch.cuda.nvtx.mark("step")
print(checksum)

if profile_path:
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=10, repeat=1)
    with torch.profiler.profile(schedule=schedule) as profile:
        for _ in range(11):
            step().item()
            profile.step()
    profile.export_chrome_trace(profile_path[0])
