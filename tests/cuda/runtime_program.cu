// Ten tokens on the runtime API: 3 launches, a graph of 4 kernels, a copy and a sync each.
#include <cstdio>

template <int Step> __global__ void add(float *x) {
    x[threadIdx.x] += Step;
}

int main() {
    float *x, *result;
    cudaMalloc(&x, 4096);
    cudaMallocHost(&result, 4096);
    cudaMemsetAsync(x, 0, 4096);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 4; i++)
        add<2><<<1, 32, 0, stream>>>(x);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&replay, graph, 0);

    for (int token = 0; token < 10; token++) {
        for (int i = 0; i < 3; i++)
            add<1><<<1, 32>>>(x);
        cudaGraphLaunch(replay, 0);
        cudaMemcpyAsync(result, x, 4, cudaMemcpyDefault);
        cudaStreamSynchronize(0);
    }
    printf("%g %s\n", *result, cudaGetErrorName(cudaGetLastError()));
    cudaDeviceReset();
}
