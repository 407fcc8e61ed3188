#version 450
#include "common.glsl"

void main() {
    uint i = gl_GlobalInvocationID.x, row = gl_WorkGroupID.y * width;
    float gate = values[from + 2 * row + i], up = values[from + 2 * row + width + i];
    values[to + row + i] = gate / (1 + exp(-gate)) * up;
}
