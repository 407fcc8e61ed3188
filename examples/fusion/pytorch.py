"""One function as seven PyTorch kernels, or as the one that torch.compile makes of them.

gputally record -o eager.gtally    -- python3 examples/fusion/pytorch.py eager
gputally record -o compiled.gtally -- python3 examples/fusion/pytorch.py compiled
gputally diff eager.gtally compiled.gtally
"""

import argparse
import time

import torch

WARM_UP_CALLS = 10


def formula(x: torch.Tensor) -> torch.Tensor:
    return torch.log(torch.abs(torch.exp(2 * torch.cos(torch.sin(x))) + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description="Times log|exp(2 cos(sin x)) + 1| in PyTorch.")
    parser.add_argument("mode", choices=["eager", "compiled"])
    parser.add_argument("--size", type=int, default=4096, help="rows and columns (default: 4096)")
    parser.add_argument("--calls", type=int, default=100, help="timed calls (default: 100)")
    arguments = parser.parse_args()
    if arguments.size < 1 or arguments.calls < 1:
        parser.error("--size and --calls must be at least 1")
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA device; try `gputally bench fusion` instead")

    function = torch.compile(formula) if arguments.mode == "compiled" else formula
    on_host = torch.rand(arguments.size, arguments.size)
    x = on_host.cuda()

    def run(calls: int) -> torch.Tensor:
        for _ in range(calls):
            y = function(x)
            torch.cuda.synchronize()
        return y

    run(WARM_UP_CALLS)
    start_s = time.perf_counter()
    y = run(arguments.calls)
    call_us = (time.perf_counter() - start_s) / arguments.calls * 1e6

    torch.testing.assert_close(y.cpu(), formula(on_host), rtol=1e-4, atol=1e-5)
    print(f"{arguments.mode}: {call_us:.1f} us a call, and the result matches the CPU's")


if __name__ == "__main__":
    main()
