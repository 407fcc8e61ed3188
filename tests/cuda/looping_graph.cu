// Five replays of a graph whose conditional node loops seven times, a count that only the GPU
// knows.
#include <cstdio>

__global__ void body(int *runs, cudaGraphConditionalHandle again) {
    cudaGraphSetConditional(again, ++*runs % 7 != 0);
}

int main() {
    int *runs, total = 0;
    cudaMalloc(&runs, sizeof *runs);
    cudaMemset(runs, 0, sizeof *runs);

    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1,
                                     cudaGraphCondAssignDefault);
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    cudaGraphNode_t node;
#if CUDART_VERSION >= 13000
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
#else
    cudaGraphAddNode(&node, graph, nullptr, 0, &loop);
#endif

    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                  cudaStreamCaptureModeGlobal);
    body<<<1, 1, 0, stream>>>(runs, loop.conditional.handle);
    cudaStreamEndCapture(stream, nullptr);

    cudaGraphExec_t replay;
    cudaGraphInstantiate(&replay, graph, 0);
    for (int i = 0; i < 5; i++) {
        cudaGraphLaunch(replay, stream);
        cudaStreamSynchronize(stream);
    }
    cudaMemcpy(&total, runs, sizeof total, cudaMemcpyDefault);
    printf("%d %s\n", total, cudaGetErrorName(cudaGetLastError()));
}
