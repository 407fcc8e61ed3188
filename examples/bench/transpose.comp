#version 450
// Two ways to transpose a square matrix, for `gputally bench kernel`:
//
//     gputally bench kernel examples/bench/transpose.comp --grid 32x32
//         --arg in:f32:1024x1024 --arg out:f32:1024x1024 --arg u32=1024
//         --variant naive --variant 'tiled -DTILED'

const uint TILE = 32;

layout(local_size_x = TILE, local_size_y = 8) in;
layout(binding = 0) readonly buffer In { float inputs[]; };
layout(binding = 1) writeonly buffer Out { float outputs[]; };
layout(push_constant) uniform Sizes { uint side; };

#ifdef TILED
shared float tile[TILE][TILE + 1];
#endif

void main() {
    uint top = gl_WorkGroupID.y * TILE, left = gl_WorkGroupID.x * TILE;
    uint lane = gl_LocalInvocationID.x;
    for (uint i = gl_LocalInvocationID.y; i < TILE; i += gl_WorkGroupSize.y) {
        if (top + i >= side || left + lane >= side)
            continue;
        float value = inputs[(top + i) * side + left + lane];
#ifdef TILED
        tile[i][lane] = value;
#else
        outputs[(left + lane) * side + top + i] = value;
#endif
    }
#ifdef TILED
    barrier();
    for (uint i = gl_LocalInvocationID.y; i < TILE; i += gl_WorkGroupSize.y)
        if (left + i < side && top + lane < side)
            outputs[(left + i) * side + top + lane] = tile[lane][i];
#endif
}
