// Two ways to transpose a square matrix, for `gputally bench kernel`:
//
//     gputally bench kernel examples/bench/transpose.cu --grid 128x128 --block 32x8
//         --arg in:f32:4096x4096 --arg out:f32:4096x4096 --arg u32=4096
//         --variant naive --variant 'tiled entry=tiled<0>' --variant 'padded entry=tiled<1>'

constexpr unsigned TILE = 32;

// Reads along rows, and so writes down columns.
__global__ void naive(const float *in, float *out, unsigned side) {
    const size_t column = blockIdx.x * TILE + threadIdx.x;
    for (unsigned i = threadIdx.y; i < TILE; i += blockDim.y) {
        const size_t row = blockIdx.y * TILE + i;
        if (row < side && column < side)
            out[column * side + row] = in[row * side + column];
    }
}

// Turns each tile round in shared memory. Padding spreads a column over the banks.
template <int PADDING> __global__ void tiled(const float *in, float *out, unsigned side) {
    __shared__ float tile[TILE][TILE + PADDING];
    const size_t top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    for (unsigned i = threadIdx.y; i < TILE; i += blockDim.y)
        if (top + i < side && left + threadIdx.x < side)
            tile[i][threadIdx.x] = in[(top + i) * side + left + threadIdx.x];
    __syncthreads();
    for (unsigned i = threadIdx.y; i < TILE; i += blockDim.y)
        if (left + i < side && top + threadIdx.x < side)
            out[(left + i) * side + top + threadIdx.x] = tile[threadIdx.x][i];
}
