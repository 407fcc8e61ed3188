// The WebGPU provider's kernels come at the end of the profile, in the order of their nodes, and on
// a clock that starts with the first kernel of any session.
#pragma once

#include "tool/model/model.h"

// For each of a process's ranges so far, the name of the WebGPU node that it is a run of; or 0.
struct gt_onnx_nodes {
    gt_str *items;
    size_t count, capacity;
};

// Gives each work that has no call one at the start of the node that its label names, and that
// node's name. A kernel of a node with no name of its own has the operator for a label.
//
// Where those works then start before their nodes, or end after all the ranges, it moves them to
// the earliest that their nodes allow. Returns by how much.
int64_t gt_onnx_place_kernels(const struct gt_trace *trace, struct gt_process *process,
                              const struct gt_onnx_nodes *nodes);
