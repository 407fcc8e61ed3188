// Keeps 96 values alive, which spill where THREADS leaves each thread 64 registers.
#include <cuda_fp16.h>

__global__ void __launch_bounds__(THREADS) crowded(volatile float *data, __half *out) {
    float values[96], sum = 0;
#pragma unroll
    for (int i = 0; i < 96; i++)
        values[i] = data[threadIdx.x + i];
    const float last = data[0];
#pragma unroll
    for (int i = 0; i < 96; i++)
        sum = (sum + last) * values[i];
    out[threadIdx.x] = __float2half(sum);
}
