"""A WebGPU workload for the scripts that the tests run."""

import wgpu

SHADER = """
@group(0) @binding(0) var<storage, read_write> values: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    values[id.x] *= 2u;
}
"""


class Doubler:
    def __init__(self):
        self.device = device = wgpu.gpu.request_adapter_sync().request_device_sync()
        usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
        self.values = device.create_buffer(size=256, usage=usage)
        compute = {"module": device.create_shader_module(code=SHADER), "entry_point": "main"}
        self.pipeline = device.create_compute_pipeline(
            label="double", layout="auto", compute=compute
        )
        self.group = device.create_bind_group(
            layout=self.pipeline.get_bind_group_layout(0),
            entries=[{"binding": 0, "resource": {"buffer": self.values}}],
        )

    def __call__(self, dispatch_count):
        """Dispatches, and waits for the result."""
        encoder = self.device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(self.pipeline)
        compute.set_bind_group(0, self.group)
        for _ in range(dispatch_count):
            compute.dispatch_workgroups(1)
        compute.end()
        self.device.queue.submit([encoder.finish()])
        self.device.queue.read_buffer(self.values)
