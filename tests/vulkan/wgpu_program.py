"""Doubles some numbers with WebGPU, in five steps of three dispatches, and prints their sum."""

import array
import os
import sys
import threading
import time

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

SHADER = """
@group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
@compute @workgroup_size(64)
fn twice(@builtin(global_invocation_id) id: vec3<u32>) { numbers[id.x] *= 2u; }
"""


def let_the_poller_rest():
    """wgpu's thread may poll again after a read, which in the next step would be a wait point."""
    deadline = time.monotonic() + 5  # another release's thread may rest elsewhere
    for thread in threading.enumerate():
        while type(thread).__name__ == "PollThread" and time.monotonic() < deadline:
            if sys._current_frames()[thread.ident].f_code is threading.Condition.wait.__code__:
                break
            os.sched_yield()  # a sleep would be recorded as a stall


if "--debug" in sys.argv:
    set_instance_extras(flags=["Debug"])
adapters = wgpu.gpu.enumerate_adapters_sync()
device = next(a for a in adapters if a.info["backend_type"] == "Vulkan").request_device_sync()
numbers = device.create_buffer_with_data(
    data=array.array("I", range(128)), usage=wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
)
pipeline = device.create_compute_pipeline(
    label="doubler",
    layout="auto",
    compute={"module": device.create_shader_module(code=SHADER), "entry_point": "twice"},
)
group = device.create_bind_group(
    layout=pipeline.get_bind_group_layout(0),
    entries=[{"binding": 0, "resource": {"buffer": numbers}}],
)
for step in range(5):
    if step == 2 and "--pause" in sys.argv:
        print("idle", flush=True)
        sys.stdin.readline()
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    for _ in range(3):
        compute.dispatch_workgroups(2)
    compute.end()
    device.queue.submit([encoder.finish()])
    print(sum(device.queue.read_buffer(numbers).cast("I")))
    let_the_poller_rest()
