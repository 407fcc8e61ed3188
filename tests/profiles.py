"""Small PyTorch profiler traces, built event by event. Times are microseconds."""

import json
from pathlib import Path

DEVICE = {
    "id": 0,
    "name": "Test GPU",
    "computeMajor": 9,
    "computeMinor": 0,
    "maxThreadsPerMultiprocessor": 2048,
    "regsPerBlock": 65536,
    "warpSize": 32,
    "sharedMemPerMultiprocessor": 233472,
    "numSms": 132,
}


class Profile:
    def __init__(self, pid=100, **header):
        self.pid, self.header = pid, header
        self.events = []
        self.now = self.gpu_free = 1000
        self.correlation = 0

    def span(self, category, name, start, duration, tid=None, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": self.pid, "tid": tid or self.pid}
        self.events.append({**event, "ts": start, "dur": duration, "args": args})
        return self.events[-1]

    def call(self, name, duration=5, category="cuda_runtime", tid=None):
        self.correlation += 1
        event = self.span(category, name, self.now, duration, tid, correlation=self.correlation)
        self.now += duration + 1
        return event

    def work(self, name, duration=10, category="kernel", **args):
        """GPU work of the latest call."""
        start = max(self.now, self.gpu_free)
        self.gpu_free = start + duration
        args = {"device": 0, "stream": 7, "correlation": self.correlation, **args}
        event = self.span(category, name, start, duration, **args)
        event.update(pid=0, tid=7)
        return event

    def launch(self, name, duration=10, call="cudaLaunchKernel", registers=32, blocks=264):
        self.call(call)
        shape = {"grid": [blocks, 1, 1], "block": [128, 1, 1], "shared memory": 1024}
        return self.work(name, duration, **shape, **{"registers per thread": registers})

    def wait(self, name="cudaStreamSynchronize"):
        return self.call(name, max(self.gpu_free - self.now, 0) + 2)

    def inside(self, category, name, action):
        """Runs `action` inside an operator, annotation or Python function."""
        event = self.span(category, name, self.now, 0)
        self.now += 1
        action()
        self.now += 1
        event["dur"] = self.now - event["ts"]

    def item(self):
        def scalar():
            self.inside("cpu_op", "aten::_local_scalar_dense", self.wait)

        self.inside("cpu_op", "aten::item", scalar)

    def steps(self, count, action):
        for number in range(count):
            self.inside("user_annotation", f"ProfilerStep#{number}", action)
        return self

    def document(self):
        head = {"schemaVersion": 1, "deviceProperties": [DEVICE], **self.header}
        return {**head, "traceEvents": self.events, "traceName": "test"}

    def text(self):
        return json.dumps(self.document(), indent=1, ensure_ascii=False)

    def write(self, name="trace.json"):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.text().encode("utf-8", "surrogateescape"))
        return path


def on_gpus(*numbers):
    """A kernel and a tensor on each of these GPUs of a machine with eight alike."""
    profile = Profile(deviceProperties=[{**DEVICE, "id": number} for number in range(8)])
    for number in numbers:
        profile.launch("a", duration=10 + number)["args"]["device"] = number
        tensor = {"Device Type": 1, "Device Id": number, "Addr": 4096, "Bytes": 512}
        tensor["Total Allocated"] = tensor["Total Reserved"] = tensor["Bytes"]
        profile.span("cpu_instant_event", "[memory]", profile.now, 0, **tensor)["ph"] = "i"
    return profile


def unknown_device():
    profile = Profile()
    profile.call("runFunction", category="mtia_runtime")
    profile.work("add", category="mtia_ccp_events")
    return profile


def decode(kernels=("norm", "matmul", "matmul"), steps=4, item_after=None, duration=10, **header):
    """A token is these kernels and one sync; `item_after` adds an `.item()` after one of them."""
    profile = Profile(**header)

    def token():
        for name in kernels:
            profile.launch(name, duration)
            if name == item_after:
                profile.inside("python_function", "model.py(12): forward", profile.item)
        profile.inside("user_annotation", "sample", profile.wait)

    return profile.steps(steps, token)
