// Kernels that read a known number of bytes from DRAM, back to back: "eager", "graph", or
// "endless", which prints a line once it is under way.
#include <cstdio>
#include <cstring>

enum { MIB = 65536, LAYERS = 8, STEPS = 200, THREADS = 256 }; // a MiB is in float4

template <size_t size_mib> __device__ void read(const float4 *from, float *sink) {
    float sum = 0;
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < size_mib * MIB;
         i += gridDim.x * THREADS)
        sum += from[i].x + from[i].y + from[i].z + from[i].w;
    if (sum == 12345.F)
        *sink = sum;
}

#define READER(size_mib)                                                                           \
    extern "C" __global__ void read_##size_mib(const float4 *from, float *sink) {                  \
        read<size_mib>(from, sink);                                                                \
    }

READER(4)
READER(16)
READER(32)
READER(128)

extern "C" __global__ void read_0(float *sink) {
    float value = (float)threadIdx.x;
    for (int i = 0; i < 2000; i++)
        value = value * 1.0001F + 0.5F;
    if (value == 1.F)
        *sink = value;
}

static void step(const float4 *data, float *sink, cudaStream_t stream) {
    for (const float4 *at = data; at < data + LAYERS * 180 * MIB; at += 180 * MIB) {
        read_4<<<528, THREADS, 0, stream>>>(at, sink);
        read_32<<<1056, THREADS, 0, stream>>>(at + 4 * MIB, sink);
        read_0<<<528, THREADS, 0, stream>>>(sink);
        read_16<<<1056, THREADS, 0, stream>>>(at + 36 * MIB, sink);
        read_128<<<1056, THREADS, 0, stream>>>(at + 52 * MIB, sink);
    }
}

int main(int count, char **words) {
    size_t size_bytes = sizeof(float4) * LAYERS * 180 * MIB;
    float4 *data;
    float *sink;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaMalloc(&data, size_bytes);
    cudaMalloc(&sink, sizeof *sink);
    cudaStreamCreate(&stream);
    cudaMemsetAsync(data, 1, size_bytes, stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    step(data, sink, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&replay, graph, 0);
    const char *form = count > 1 ? words[1] : "eager";
    for (int i = 0; i < STEPS || strcmp(form, "endless") == 0; i++) {
        if (i == STEPS)
            puts("running"), fflush(stdout);
        if (strcmp(form, "graph") == 0)
            cudaGraphLaunch(replay, stream);
        else
            step(data, sink, stream);
        cudaStreamSynchronize(stream);
    }
    return cudaGetLastError() != cudaSuccess;
}
