"""One function as seven MLX kernels, or as the one that mx.compile makes of them.

gputally record -o eager.gtally    -- python3 examples/fusion/mlx_example.py eager
gputally record -o compiled.gtally -- python3 examples/fusion/mlx_example.py compiled
gputally diff eager.gtally compiled.gtally
"""

import argparse
import time

import mlx.core as mx
import numpy as np

WARM_UP_CALLS = 10


def formula(x: mx.array) -> mx.array:
    return mx.log(mx.abs(mx.exp(2 * mx.cos(mx.sin(x))) + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description="Times log|exp(2 cos(sin x)) + 1| in MLX.")
    parser.add_argument("mode", choices=["eager", "compiled"])
    parser.add_argument("--size", type=int, default=4096, help="rows and columns (default: 4096)")
    parser.add_argument("--calls", type=int, default=100, help="timed calls (default: 100)")
    arguments = parser.parse_args()
    if arguments.size < 1 or arguments.calls < 1:
        parser.error("--size and --calls must be at least 1")

    function = mx.compile(formula) if arguments.mode == "compiled" else formula
    on_host = np.random.default_rng(0).random((arguments.size, arguments.size), dtype=np.float32)
    x = mx.array(on_host)

    def run(calls: int) -> mx.array:
        for _ in range(calls):
            y = function(x)
            mx.eval(y)  # MLX is lazy: nothing runs until a result is asked for
        return y

    run(WARM_UP_CALLS)
    start_s = time.perf_counter()
    y = run(arguments.calls)
    call_us = (time.perf_counter() - start_s) / arguments.calls * 1e6

    expected = np.log(np.abs(np.exp(2 * np.cos(np.sin(on_host))) + 1))
    np.testing.assert_allclose(np.array(y), expected, rtol=1e-4, atol=1e-5)
    device = mx.default_device()
    print(f"{arguments.mode} on {device}: {call_us:.1f} us a call, and the result matches NumPy's")


if __name__ == "__main__":
    main()
