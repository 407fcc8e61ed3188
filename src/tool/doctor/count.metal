#include <metal_stdlib>
using namespace metal;

kernel void doctor_count(device uint *count [[buffer(0)]], uint index [[thread_position_in_grid]]) {
    if (index == 0)
        *count += 1;
}

constant uint amount [[function_constant(0)]];

kernel void doctor_variant(device uint *count [[buffer(0)]],
                           threadgroup uint *scratch [[threadgroup(0)]]) {
    *scratch = amount;
    *count += *scratch;
}
