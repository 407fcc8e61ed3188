// Where each node of a graph came from.
#pragma once

#include "guest/probes/cuda/hook.h"

struct gt_cuda_origin { // each is 0 where unknown
    uint32_t stack;     // at which the node was put into its graph
    struct gt_cuda_matmul matmul;
};

// Call after work has gone into the capture on `stream`.
void gt_cuda_node_captured(CUstream stream);

struct gt_cuda_origin gt_cuda_node_origin(CUgraphNode node);

// A graph's nodes in a new array, or NULL with a count of 0 for an empty graph. Where they cannot
// be had, it is NULL with a count above 0.
CUgraphNode *gt_cuda_graph_nodes(CUgraph graph, size_t *count);
