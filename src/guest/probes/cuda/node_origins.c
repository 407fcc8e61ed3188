#include "guest/probes/cuda/node_origins.h"

#include "guest/probes/common/table.h"
#include "guest/probes/cuda/driver.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table origins; // `id` is the stack, `number` the matmul, `flags` its part
static _Atomic bool has_any; // guards no other data; it spares a native program all the rest

// Setting none forgets an earlier node that had the same handle.
static void set_origin(CUgraphNode node, struct gt_cuda_origin origin) {
    bool is_known = origin.stack || origin.matmul.id;
    if (!node || (!is_known && !has_any))
        return;
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = is_known ? gt_handle_add(&origins, (uintptr_t)node) : NULL;
    if (entry)
        *entry = (struct gt_handle_entry){.key = entry->key,
                                          .number = origin.matmul.id,
                                          .id = origin.stack,
                                          .flags = origin.matmul.part};
    else
        gt_handle_remove(&origins, (uintptr_t)node);
    has_any = origins.count;
    pthread_mutex_unlock(&lock);
}

struct gt_cuda_origin gt_cuda_node_origin(CUgraphNode node) {
    struct gt_cuda_origin origin = {0};
    if (!node || !has_any)
        return origin;
    pthread_mutex_lock(&lock);
    const struct gt_handle_entry *entry = gt_handle_find(&origins, (uintptr_t)node);
    if (entry)
        origin = (struct gt_cuda_origin){entry->id, {(uint32_t)entry->number, entry->flags}};
    pthread_mutex_unlock(&lock);
    return origin;
}

// The stream's next node would depend on just the one that it has made.
void gt_cuda_node_captured(CUstream stream) {
    struct gt_cuda_origin origin = {gt_encoding_stack(), gt_cuda_thread.matmul};
    CUstreamCaptureStatus status;
    const CUgraphNode *nodes = NULL;
    const void *edges;
    size_t count = 0;
    if ((origin.stack || origin.matmul.id || has_any) &&
        (gt_cuda.capture_edges(stream, &status, NULL, NULL, &nodes, &edges, &count) ==
             CUDA_SUCCESS ||
         gt_cuda.capture_nodes(stream, &status, NULL, NULL, &nodes, &count) == CUDA_SUCCESS) &&
        status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1)
        set_origin(*nodes, origin);
}

CUgraphNode *gt_cuda_graph_nodes(CUgraph graph, size_t *count) {
    *count = 0;
    if (gt_cuda.graph_nodes(graph, NULL, count) == CUDA_SUCCESS && !*count)
        return NULL;
    CUgraphNode *nodes = *count ? calloc(*count, sizeof *nodes) : NULL;
    if (nodes && gt_cuda.graph_nodes(graph, nodes, count) == CUDA_SUCCESS)
        return nodes;
    free(nodes);
    *count = 1;
    return NULL;
}

static CUgraph child_of(CUgraphNode node) {
    CUgraphNodeType type;
    CUgraph child = NULL;
    if (gt_cuda.node_type(node, &type) == CUDA_SUCCESS && type == CU_GRAPH_NODE_TYPE_GRAPH)
        gt_cuda.node_child(node, &child);
    return child;
}

// Gives a graph's nodes the origins of those in the graph that it is a copy of, which the driver
// lists in the same order. With no `original`, forgets them.
static void copy_origins(CUgraph graph, CUgraph original) {
    size_t count, original_count = 0;
    if (!has_any || !graph || graph == original)
        return;
    CUgraphNode *nodes = gt_cuda_graph_nodes(graph, &count);
    CUgraphNode *originals = original ? gt_cuda_graph_nodes(original, &original_count) : NULL;
    for (size_t i = 0; nodes && i < count; i++) {
        CUgraphNode from = originals && original_count == count ? originals[i] : NULL;
        copy_origins(child_of(nodes[i]), from ? child_of(from) : NULL);
        set_origin(nodes[i], gt_cuda_node_origin(from));
    }
    free(nodes);
    free(originals);
}

static CUresult cloned(CUresult result, const CUgraph *clone, CUgraph original) {
    if (result == CUDA_SUCCESS)
        copy_origins(*clone, original);
    return result;
}

// A child graph is cloned as it is added.
static CUresult added(CUresult result, const CUgraphNode *node, CUgraph child) {
    if (result != CUDA_SUCCESS)
        return result;
    set_origin(*node, (struct gt_cuda_origin){.stack = gt_encoding_stack()});
    if (child && has_any)
        copy_origins(child_of(*node), child);
    return result;
}

static CUresult added_any(CUresult result, const CUgraphNode *node,
                          const struct gt_cuda_node_parameters *parameters) {
    bool has_child = result == CUDA_SUCCESS && parameters->type == CU_GRAPH_NODE_TYPE_GRAPH;
    return added(result, node, has_child ? parameters->child : NULL);
}

// A kernel's new arguments may be those of another product.
static CUresult changed(CUresult result, CUgraphNode node) {
    struct gt_cuda_origin origin = gt_cuda_node_origin(node);
    if (result == CUDA_SUCCESS && origin.matmul.id)
        set_origin(node, (struct gt_cuda_origin){.stack = origin.stack});
    return result;
}

GT_CUDA_HOOK(cuGraphKernelNodeSetParams, (CUgraphNode node, const void *launch), (node, launch),
             changed(real(node, launch), node))

GT_CUDA_HOOK(cuGraphKernelNodeSetParams_v2, (CUgraphNode node, const void *launch), (node, launch),
             changed(real(node, launch), node))

GT_CUDA_HOOK(cuGraphNodeSetParams, (CUgraphNode node, void *parameters), (node, parameters),
             changed(real(node, parameters), node))

GT_CUDA_HOOK(cuGraphClone, (CUgraph * clone, CUgraph original), (clone, original),
             cloned(real(clone, original), clone, original))

GT_CUDA_HOOK(cuGraphDestroy, (CUgraph graph), (graph), (copy_origins(graph, NULL), real(graph)))

GT_CUDA_HOOK(cuGraphDestroyNode, (CUgraphNode node), (node),
             (set_origin(node, (struct gt_cuda_origin){0}), real(node)))

#define NODE_PARAMETERS CUgraphNode *node, CUgraph graph, const CUgraphNode *after
#define NODE node, graph, after

GT_CUDA_HOOK(cuGraphAddKernelNode, (NODE_PARAMETERS, size_t count, const void *launch),
             (NODE, count, launch), added(real(NODE, count, launch), node, NULL))

GT_CUDA_HOOK(cuGraphAddKernelNode_v2, (NODE_PARAMETERS, size_t count, const void *launch),
             (NODE, count, launch), added(real(NODE, count, launch), node, NULL))

GT_CUDA_HOOK(cuGraphAddMemcpyNode,
             (NODE_PARAMETERS, size_t count, const void *copy, CUcontext context),
             (NODE, count, copy, context), added(real(NODE, count, copy, context), node, NULL))

GT_CUDA_HOOK(cuGraphAddMemsetNode,
             (NODE_PARAMETERS, size_t count, const void *fill, CUcontext context),
             (NODE, count, fill, context), added(real(NODE, count, fill, context), node, NULL))

GT_CUDA_HOOK(cuGraphAddChildGraphNode, (NODE_PARAMETERS, size_t count, CUgraph child),
             (NODE, count, child), added(real(NODE, count, child), node, child))

GT_CUDA_HOOK(cuGraphAddNode, (NODE_PARAMETERS, size_t count, void *parameters),
             (NODE, count, parameters), added_any(real(NODE, count, parameters), node, parameters))

GT_CUDA_HOOK(cuGraphAddNode_v2,
             (NODE_PARAMETERS, const void *edges, size_t count, void *parameters),
             (NODE, edges, count, parameters),
             added_any(real(NODE, edges, count, parameters), node, parameters))
