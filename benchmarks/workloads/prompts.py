"""Requests with long prompts to decode.py's model. Nsight Compute is to see only the last.

An argument moves every tensor by that many MiB.
"""

import sys

import torch
from decode import eager_decoder, make_model

torch.set_grad_enabled(False)
padding = [torch.empty(int(mib) << 20, dtype=torch.uint8, device="cuda") for mib in sys.argv[1:]]
answer = eager_decoder(make_model(16), prompt_tokens=1024)
for _ in range(16):
    answer(10)
torch.cuda.profiler.start()
answer(2)
torch.cuda.profiler.stop()
