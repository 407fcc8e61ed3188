#version 450
#include "common.glsl"

// Turns a token's query and key by its position, and keeps query, key and value in the cache at `to`.
void main() {
    uint i = 2 * gl_GlobalInvocationID.x, at = position + gl_WorkGroupID.y;
    uint x = from + gl_WorkGroupID.y * 3 * width + i;
    float angle = i < 2 * width ? at * pow(10000.0, -float(i % HEAD_WIDTH) / HEAD_WIDTH) : 0;
    values[to + at * 3 * width + i] = values[x] * cos(angle) - values[x + 1] * sin(angle);
    values[to + at * 3 * width + i + 1] = values[x] * sin(angle) + values[x + 1] * cos(angle);
}
