// One name for kernels that differ, as Triton's specialisations do. Compile with -DLIVE=N.
extern "C" __global__ void __launch_bounds__(1024, 2) twin(float *x, int rounds) {
    float live[LIVE];
#pragma unroll
    for (int i = 0; i < LIVE; i++)
        live[i] = x[threadIdx.x + i * 1024];
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < LIVE; i++)
            live[i] = live[i] * live[(i + 5) % LIVE] + 2.f; // SPILLING LINE
    }
#pragma unroll
    for (int i = 0; i < LIVE; i++)
        x[threadIdx.x + i * 1024] = live[i];
}

extern "C" __global__ void idle(float *x) {
    x[0] = 1;
}
