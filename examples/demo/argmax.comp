#version 450
#include "common.glsl"

void main() {
    if (gl_LocalInvocationID.x != 0)
        return;
    uint best = 0;
    for (uint i = 1; i < width; i++)
        best = values[from + i] > values[from + best] ? i : best;
    values[to] = best;
}
