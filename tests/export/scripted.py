"""Native traces with exactly the events that a test asks for (src/shared/format/records.h)."""

import itertools
import struct
import subprocess
from pathlib import Path

from harness import program

STRING, THREAD, DEVICE, QUEUE, KERNEL, FACT, INSTRUCTION = 1, 2, 3, 4, 5, 6, 13
CALL, WORK, SPAN, WAIT, RANGE_BEGIN, RANGE_END, STEP, CAPTURE = 24, 25, 26, 28, 29, 30, 31, 32
STACK, SAMPLE, HOST_SAMPLE = 15, 33, 34
FACTS = {"registers": 1, "shared_bytes": 2, "local_bytes": 3, "spill_instructions": 4}
START_NS = 1_000_000  # of the process, so that a time given here is the time that outputs show
MAIN_TID = 100
MODULE = 77

HOSTILE_NAMES = [
    b"</script><script>document.title='run'</script>",
    b"<img src=x onerror=\"document.title='run'\"><!--",
    b"say \"a,b\" \\ 'c'",
    b"two\r\nlines\tand \x1b[31m\x07",
    b"bad \xff\xc3 bytes \xed\xa0\x80",
    b"=cmd|' /C calc'!A0",
    b" @SUM(A1)",
    b"-2+3",
    "rtl \u202e and \u2028 \U0001f600".encode(),
    b"__proto__",
    b"long" * 700,
]


class Script:
    def __init__(self, timed=True, sampled=False, cache_bytes=0):
        self.records, self.ids, self.known, self.timed = [], itertools.count(1), {}, timed
        self.device = next(self.ids)
        limits = (90, 132, 32, 2048, 32, 65536, 233472, 1024, cache_bytes)
        self.put(0, DEVICE, self.device, 1, self.string("Test GPU"), *limits)
        self.put(0, THREAD, MAIN_TID, text="main")
        if timed:
            self.put(MAIN_TID, CAPTURE, START_NS, 3 if sampled else 1)

    def put(self, tid, kind, *fields, text=b""):
        text = text.encode() if isinstance(text, str) else text
        head = (tid, kind, len(fields), len(text))
        self.records.append(struct.pack(f"={4 + len(fields)}Q", *head, *fields) + text)

    def define(self, kind, name, fields, text=b""):
        if (kind, name) not in self.known:
            self.known[kind, name] = next(self.ids)
            self.put(0, kind, self.known[kind, name], *fields(), text=text)
        return self.known[kind, name]

    def string(self, text):
        return self.define(STRING, text, tuple, text) if text else 0

    def queue(self, name):
        return self.define(QUEUE, name, lambda: (self.device, self.string(name)))

    def kernel(self, name, **facts):
        number = self.define(KERNEL, name, lambda: (self.string(name), self.device, MODULE))
        for fact, value in facts.items():
            self.put(0, FACT, number, FACTS[fact], value)
        return number

    def stack(self, *frames):
        """Each frame is (file, line, function), the outermost first. One that enters a module goes
        on with its class and its name."""
        parent = 0
        for file, line, function, *module in frames:
            texts = (self.string(function), self.string(file))
            fields = (parent, 0, *texts, line, 0, *map(self.string, module))
            parent = self.define(STACK, fields, lambda fields=fields: fields)
        return parent

    def launch(
        self,
        at,
        took,
        *works,
        name="launch",
        queue="stream 7",
        label="",
        tid=MAIN_TID,
        grid=264,
        stack=0,
    ):
        """Each work is (kernel, start, duration)."""
        correlation_id, flags = next(self.ids), 3 if self.timed else 0
        self.put(
            tid,
            CALL,
            START_NS + at,
            self.string(name),
            0,
            flags,
            self.queue(queue),
            took,
            correlation_id,
            stack,
        )
        for kernel, _, _ in works:
            shape = (grid, 1, 1, 256, 1, 1, 0)
            self.put(tid, WORK, self.kernel(kernel), 0, self.string(label), 0, *shape)
        for position, (_, start, duration) in enumerate(works if self.timed else (), 1):
            self.put(tid, SPAN, correlation_id, position, START_NS + start, duration)

    def sync(self, at, took, name="synchronize", tid=MAIN_TID, stack=0):
        self.put(tid, WAIT, START_NS + at, self.string(name), 3, 0, stack, took)

    def collection(self, parent):
        return self.define(STACK, (parent,), lambda: (parent, 2))

    def host_sample(self, at, stack):
        self.put(MAIN_TID + 1, HOST_SAMPLE, START_NS + at, MAIN_TID, stack)

    def range(self, name, at, took, tid=MAIN_TID):
        number = next(self.ids)
        self.put(tid, RANGE_BEGIN, START_NS + at, number, self.string(name))
        self.put(tid, RANGE_END, START_NS + at + took, number)

    def mark(self, at, is_end=False, name=""):
        self.put(MAIN_TID, STEP, START_NS + at, is_end, self.string(name))

    def sample(self, kernel, offset, path, line, count, reason="long_scoreboard", is_spill=False):
        function = self.string(kernel)
        self.put(0, INSTRUCTION, MODULE, function, offset, self.string(str(path)), line, is_spill)
        self.put(MAIN_TID, SAMPLE, MODULE, function, offset, self.string(reason), count)

    def save(self, name="made.gtraw", pid=100, rank=-1, host="host", unix_offset_ns=10**18):
        words = [program("scripted_trace"), name, pid, rank, host, unix_offset_ns]
        subprocess.run([str(word) for word in words], input=b"".join(self.records), check=True)
        return Path(name).resolve()


STEP_NS = 100_000


def decode_loop(steps=10, kernels=("embed", "attend", "project"), step_ns=STEP_NS, **options):
    """In each step, kernel i is launched at 1 + 20i µs for 5 µs, and runs from 8 + 20i µs for
    4 + 3i µs. A range lies around the launches, and a sync follows them."""
    script = Script(**options)
    for step in range(steps):
        at = step * step_ns
        script.mark(at)
        script.range("forward", at + 500, 20_000 * len(kernels) - 10_000)
        for i, kernel in enumerate(kernels):
            start = at + 20_000 * i
            script.launch(start + 1000, 5000, (kernel, start + 8000, 4000 + 3000 * i), label="op")
        script.sync(at + 20_000 * len(kernels) - 9000, 12_000)
    script.mark(steps * step_ns, is_end=True)
    return script


def hostile_trace():
    script = Script()
    script.put(0, THREAD, MAIN_TID, text=HOSTILE_NAMES[0])
    for step in range(4):
        script.mark(step * 10**6)
        for i, name in enumerate(HOSTILE_NAMES):
            at = step * 10**6 + i * 50_000
            script.range(name, at + 10, 30_000)
            work = (name, at + 9000, 20_000)
            script.launch(at + 100, 5000, work, name=name, label=name, queue=HOSTILE_NAMES[5])
            script.sync(at + 6000, 23_500, name=name)
    return script.save("<b>hostile.gtraw", host="</script>")


def server(lengths=(7, 13, 9, 11), slow_token=25, marked=True, prefill_ns=1_000_000):
    """Each request is a prefill and decode steps of 100 µs. In a decode step `matmul`
    runs with a large grid for 30 µs and a small one for 5 µs. One step has a pause of 2 ms."""
    script, at, tokens = Script(), 0, itertools.count(1)

    def begin(name):
        if marked:
            script.mark(at, name=name)

    for length in lengths:
        begin("prefill")
        script.launch(at + 1000, 2000, ("gemm", at + 8000, prefill_ns - 110_000), grid=4096)
        script.launch(at + 4000, 2000, ("norm", at + prefill_ns - 102_000, 10_000), grid=4096)
        script.sync(at + 7000, prefill_ns - 98_000)
        at += prefill_ns
        for token in itertools.islice(tokens, length):
            begin("decode")
            script.launch(at + 1000, 2000, ("norm", at + 4000, 10_000))
            at += 2_000_000 if token == slow_token else 0
            script.launch(at + 15_000, 2000, ("matmul", at + 18_000, 30_000), grid=512)
            script.launch(at + 20_000, 2000, ("matmul", at + 50_000, 5000), grid=16)
            script.sync(at + 23_000, 33_000)
            at += STEP_NS
    if marked:
        script.mark(at, is_end=True)
    return script
