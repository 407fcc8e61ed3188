"""Two specialisations of one Triton kernel. Prints what Triton itself says of each."""

import json

import torch
import triton
import triton.language as tl


@triton.jit
def mix(x, rounds, BLOCK: tl.constexpr):
    places = tl.arange(0, BLOCK)
    value = tl.load(x + places)
    for _ in range(rounds):
        value = tl.exp2(tl.sqrt(tl.log2(tl.exp2(tl.sqrt(value)) + 2.0)))  # TRITON HOT LINE
    tl.store(x + places, value)


data = torch.rand(1 << 16, device="cuda")
small = mix[(1056,)](data, 500, BLOCK=1024)
large = mix[(132,)](data, 20, BLOCK=16384, num_warps=8, maxnreg=32)
torch.cuda.synchronize()
print(json.dumps([[each.n_regs, each.n_spills] for each in (small, large)]))
