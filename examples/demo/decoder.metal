// A tiny recurrent decoder. Each kernel takes its input first and its output second.
#include <metal_stdlib>
using namespace metal;

constant uint width = 256; // as in metal_demo.c

kernel void embed(device const uint *token [[buffer(0)]], device float *state [[buffer(1)]],
                  uint i [[thread_position_in_grid]]) {
    state[i] = 0.5f * state[i] + sin(0.01f * float((token[0] + 1) * (i + 1)));
}

kernel void rms_norm(device const float *input [[buffer(0)]], device float *output [[buffer(1)]],
                     uint i [[thread_position_in_grid]]) {
    float sum = 0.0f;
    for (uint j = 0; j < width; j++)
        sum += input[j] * input[j];
    output[i] = input[i] * rsqrt(sum / float(width) + 1e-5f);
}

kernel void mat_vec(device const float *input [[buffer(0)]], device float *output [[buffer(1)]],
                    device const float *weights [[buffer(2)]], uint i [[thread_position_in_grid]]) {
    float sum = 0.0f;
    for (uint j = 0; j < width; j++)
        sum += weights[i * width + j] * input[j];
    output[i] = sum;
}

kernel void add_silu(device const float *input [[buffer(0)]], device float *state [[buffer(1)]],
                     uint i [[thread_position_in_grid]]) {
    state[i] += input[i] / (1.0f + exp(-input[i]));
}

kernel void argmax(device const float *scores [[buffer(0)]], device uint *token [[buffer(1)]]) {
    uint best = 0;
    for (uint j = 1; j < width; j++)
        best = scores[j] > scores[best] ? j : best;
    token[0] = best;
}
