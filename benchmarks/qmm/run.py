"""The tuned 4-bit kernel against the faster of cuBLAS and PyTorch's, with cold weights.

Prints a Markdown table. The status is 1 where a result is wrong or a target is missed.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TARGETS = {1: 1.25, 16: 1.7, 64: 1.15, 512: 0.7}
WIDTHS = (4096, 14336)
K = 4096


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def peer_times() -> dict[tuple[int, int], dict[str, int]]:
    lines = output_of(sys.executable, HERE / "torch_peer.py").splitlines()
    return {(row["m"], row["n"]): row for row in map(json.loads, lines)}


def our_rows(gputally: Path, m: int, n: int) -> dict[str, Any]:
    only = ("--only", "tuned", "--only", "cublas")
    results = json.loads(output_of(gputally, "bench", "qmm", m, n, K, *only, "--json"))
    return {variant["name"]: variant for variant in results["variants"]}


def microseconds(duration_ns: int | None) -> str:
    return "not run" if duration_ns is None else f"{duration_ns / 1000:.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gputally", type=Path, default=HERE.parent.parent / "build/bin/gputally")
    gputally = parser.parse_args().gputally
    if not shutil.which("nvidia-smi"):
        print("skipped: needs an NVIDIA GPU", file=sys.stderr)
        return 0

    peers, all_met = peer_times(), True
    print("| N x K | M | tuned, µs | cuBLAS | PyTorch dense | PyTorch int4 | speed-up | target |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for n in WIDTHS:
        for m, target in TARGETS.items():
            rows, peer = our_rows(gputally, m, n), peers.get((m, n), {})
            tuned_ns = rows["tuned"]["median_ns"]
            others = [rows["cublas"]["median_ns"], peer.get("dense_ns"), peer.get("int4pack_ns")]
            speedup = min(filter(None, others), default=float("nan")) / tuned_ns
            all_met &= speedup >= target
            times = " | ".join(map(microseconds, [tuned_ns, *others]))
            print(f"| {n} x {K} | {m} | {times} | {speedup:.2f} | {target} |", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
