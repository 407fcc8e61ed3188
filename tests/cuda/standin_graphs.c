// The stand-in driver's stream capture and graphs. With STANDIN_CONDITIONAL set, a graph's kernels
// look like conditional nodes.
#include "standin_driver.h"

#include <stdlib.h>

#define CONDITIONAL_NODE ((CUgraphNodeType)13)

struct CUgraphExec_st {
    struct CUgraph_st copy;
    CUgraph source;
    cuuint64_t flags;
};

static _Atomic int capture_count;

bool standin_is_capturing(void) {
    return capture_count;
}

bool standin_captures_allocation(CUstream stream, size_t size_bytes) {
    return standin_resolve(stream)->capture &&
           !standin_submit(stream, (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                                           .size_bytes = size_bytes});
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    (void)mode;
    capture_count++;
    return SET(&hStream->capture, standin_new_object(sizeof *hStream->capture));
}

CUresult later_recapture(CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void *callback,
                         void *data) __asm__("cuStreamBeginRecaptureToGraph");

CUresult later_recapture(CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void *callback,
                         void *data) {
    (void)mode, (void)callback, (void)data;
    graph->count = 0;
    capture_count++;
    return SET(&stream->capture, graph);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    return SET(captureStatus, standin_resolve(hStream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                                : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult capture_info(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                      CUgraph *graph, const CUgraphNode **nodes,
                      size_t *count) __asm__("cuStreamGetCaptureInfo_v2");

CUresult capture_info(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                      CUgraph *graph, const CUgraphNode **nodes, size_t *count) {
    static _Thread_local CUgraphNode last;
    (void)id, (void)graph;
    CUgraph capture = standin_resolve(stream)->capture;
    *count = capture && capture->count;
    last = *count ? &capture->nodes[capture->count - 1] : NULL;
    *nodes = &last;
    return cuStreamIsCapturing(stream, status);
}

CUresult cuGraphClone(CUgraph *phGraphClone, CUgraph originalGraph) {
    *phGraphClone = standin_new_object(sizeof **phGraphClone);
    return SET(*phGraphClone, *originalGraph);
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    return SET(&hGraph->count, 0);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    *phGraph = hStream->capture;
    capture_count--;
    return SET(&hStream->capture, NULL);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                                  const CUgraphNode *dependencies, size_t numDependencies,
                                  CUgraph childGraph) {
    (void)dependencies, (void)numDependencies;
    *phGraphNode = &hGraph->nodes[hGraph->count++];
    **phGraphNode = (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_GRAPH};
    return cuGraphClone(&(*phGraphNode)->child, childGraph);
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    for (size_t i = 0; nodes && i < *numNodes && i < hGraph->count; i++)
        nodes[i] = &hGraph->nodes[i];
    return SET(numNodes, hGraph->count);
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type) {
    bool is_hidden = getenv("STANDIN_CONDITIONAL") && hNode->type == CU_GRAPH_NODE_TYPE_KERNEL;
    return SET(type, is_hidden ? CONDITIONAL_NODE : hNode->type);
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    return SET(nodeParams, ((CUDA_KERNEL_NODE_PARAMS){.func = hNode->function,
                                                      .gridDimX = hNode->grid_x,
                                                      .gridDimY = 1,
                                                      .gridDimZ = 1,
                                                      .blockDimX = hNode->block_x,
                                                      .blockDimY = 1,
                                                      .blockDimZ = 1}));
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    return SET(&hNode->function, nodeParams->func);
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode hNode, CUgraph *phGraph) {
    return SET(phGraph, hNode->child);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
    *phGraphExec = standin_new_object(sizeof **phGraphExec);
    return SET(*phGraphExec, ((struct CUgraphExec_st){*hGraph, hGraph, flags}));
}

CUresult cuGraphExecGetFlags(CUgraphExec hGraphExec, cuuint64_t *flags) {
    return SET(flags, hGraphExec->flags);
}

CUresult cuGraphExecUpdate(CUgraphExec hGraphExec, CUgraph hGraph,
                           CUgraphExecUpdateResultInfo *resultInfo) {
    (void)resultInfo;
    return SET(&hGraphExec->copy, *hGraph);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec hGraphExec, CUgraphNode hNode, unsigned isEnabled) {
    return SET(&hGraphExec->copy.nodes[hNode - hGraphExec->source->nodes].is_disabled, !isEnabled);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    return standin_submit(hStream, (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_GRAPH,
                                                           .child = &hGraphExec->copy});
}
