#version 450
#include "common.glsl"

// One thread for each row of 8-bit weights.
void main() {
    uint row = gl_GlobalInvocationID.x, x = from + gl_WorkGroupID.y * width;
    float sum = 0;
    for (uint i = 0; i < width; i += 4)
        sum += dot(unpackSnorm4x8(weights[weight_at + (row * width + i) / 4]),
                   vec4(values[x + i], values[x + i + 1], values[x + i + 2], values[x + i + 3]));
    uint at = to + gl_WorkGroupID.y * rows + row;
    values[at] = sum * inversesqrt(float(width)) + (adds != 0 ? values[at] : 0);
}
