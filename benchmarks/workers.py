"""Runs the variants of a workload side by side, and gives them short turns in a shuffled order."""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Optional, Protocol


@dataclass
class Variant:
    name: str
    prefix: Sequence[str] = ()  # before the workload's command; "{out}" is a path for its trace
    suffix: Sequence[str] = ()
    env: dict[str, str] = field(default_factory=dict)
    baseline: str = "plain"
    times_ns: list[float] = field(default_factory=list)  # by round, then by copy
    peak_kib: int = 0
    trace: str = ""

    def command(self, workload: Sequence[str], out: str, period_s: float) -> list[str]:
        self.trace = out
        period = f"{round(period_s * 1000)}ms"
        prefix = [word.replace("{out}", out).replace("{period}", period) for word in self.prefix]
        return [*prefix, *workload, *self.suffix]

    def environment(self) -> dict[str, str]:
        """The heap's layout alone moves a process by up to 3%, so no variant may keep one."""
        padding = "x" * random.randrange(1 << 16)
        return {**os.environ, "PYTHONHASHSEED": "0", "PADDING": padding, **self.env}


class Worker(Protocol):
    """A running copy of a variant."""

    variant: Variant

    def warm_up(self) -> bool: ...  # false where it failed
    def pin(self, cores: str) -> None: ...
    def take_turn(self) -> float: ...  # in ns for each kernel or token
    def finish(self) -> None: ...


def pin_processes(cores: str, *selection: str) -> None:
    found = subprocess.run(["pgrep", *selection], capture_output=True, text=True, check=False)
    for pid in found.stdout.split():
        subprocess.run(["taskset", "-acp", cores, pid], capture_output=True, check=False)


class TurnTaker:
    """A workload that waits for its turns and times them, as in workloads/turns.py."""

    def __init__(self, variant: Variant, workload: Sequence[str], path: str, period_s: float):
        self.variant, self.path = variant, path
        os.mkfifo(f"{path}.go")
        os.mkfifo(f"{path}.done")
        command = variant.command([*workload, path], f"{path}.gtally", period_s)
        with open(f"{path}.log", "w") as log:
            self.process = subprocess.Popen(
                command, env=variant.environment(), stdout=log, stderr=log
            )

    def warm_up(self) -> bool:
        while self.process.poll() is None:
            try:
                self.go = os.open(f"{self.path}.go", os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                time.sleep(0.02)
                continue
            self.done: IO[str] = open(f"{self.path}.done")  # noqa: SIM115 - closed in finish
            self.take_turn()
            return True
        print(f"{self.variant.name} failed:", Path(f"{self.path}.log").read_text()[-500:])
        return False

    def pin(self, cores: str) -> None:
        pin_processes(cores, "-f", self.path)

    def take_turn(self) -> float:
        os.write(self.go, b".")
        each_ns, peak_kib = self.done.readline().split()
        self.variant.peak_kib = int(peak_kib)
        return float(each_ns)

    def finish(self) -> None:
        os.close(self.go)
        self.done.close()
        self.process.wait()


class LlamaBench:
    """It knows nothing of turns, so it is stopped, with its launcher, as it announces each run."""

    TOKENS = 100
    EXTRA_RUNS = 2  # one warms up, and another's announcement ends the last turn

    def __init__(self, variant: Variant, workload: Sequence[str], path: str, period_s: float):
        self.variant = variant
        words = [*workload, "-p", "0", "-n", str(self.TOKENS), "--progress"]
        self.process = subprocess.Popen(
            variant.command(words, f"{path}.gtally", period_s),
            env=variant.environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            process_group=0,
        )

    def run_until_announcement(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        line = b""
        for line in self.process.stderr or []:
            if b": generation run " in line:
                os.killpg(self.process.pid, signal.SIGSTOP)
                return
        sys.exit(f"{self.variant.name} failed: {line.decode(errors='replace')}")

    def warm_up(self) -> bool:
        self.run_until_announcement()
        self.take_turn()
        return True

    def pin(self, cores: str) -> None:
        pin_processes(cores, "-g", str(self.process.pid))

    def take_turn(self) -> float:
        start_ns = time.perf_counter_ns()
        self.run_until_announcement()
        return (time.perf_counter_ns() - start_ns) / self.TOKENS

    def finish(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.communicate()


def run_in_turns(
    variants: list[Variant],
    workload: Sequence[str],
    options: argparse.Namespace,
    copies: int,
    out: str,
    start: Callable[[Variant, Sequence[str], str, float], Worker] = TurnTaker,
) -> None:
    """Several copies of each variant, since one process differs a little from the next."""
    period_s = options.period * copies * len(variants)  # a worker has only its share of the time

    def warm_worker(copy: int, number: int) -> Optional[Worker]:
        """It starts on any core, so that many can warm up at once, and is pinned to be timed."""
        worker = start(variants[number], workload, f"{out}-{copy}-{number:02}", period_s)
        if not worker.warm_up():
            return None
        worker.pin(options.cores)
        return worker

    with ThreadPoolExecutor(copies * len(variants)) as pool:
        starts = [
            [pool.submit(warm_worker, copy, number) for number in range(len(variants))]
            for copy in range(copies)
        ]
        groups = [[worker for each in group if (worker := each.result())] for group in starts]
        for _ in range(options.rounds):
            for group in groups:  # those that are compared run close together
                for worker in random.sample(group, len(group)):
                    worker.variant.times_ns.append(worker.take_turn())
        for ending in [pool.submit(worker.finish) for group in groups for worker in group]:
            ending.result()
