#version 450

// Adds one to the counter for each dispatch, after as much arithmetic as it is asked for.
layout(local_size_x = 8, local_size_y = 2, local_size_x_id = 0) in;
layout(binding = 0) buffer Words { uint counter, unused[3], noise[]; };
layout(push_constant) uniform Arguments { uint rounds; };

void main() {
    uint state = gl_LocalInvocationIndex;
    for (uint i = 0; i < rounds; i++)
        state = (state ^ state >> 7) * 1664525 + 1013904223;
    if (state == 0xdeadbeef)
        noise[0] = state;
    if (gl_GlobalInvocationID == uvec3(0))
        atomicAdd(counter, 1);
}
