// Which execution providers ran a profile's nodes, and what a user should know of that.
#pragma once

#include "tool/base/error.h"
#include "tool/model/model.h"

struct gt_onnx_providers {
    gt_str accelerator; // the first that is not the CPU's; or 0
    enum gt_api api;
    struct gt_map cpu_ns; // the nodes' time on the CPU's, by operator
    double all_cpu_ns, runs_ns;
};

void gt_onnx_count_node(struct gt_onnx_providers *providers, struct gt_trace *trace,
                        const char *provider, gt_str type, int64_t duration_ns);

// Warns where nodes that fell back to the CPU take a good part of the runs.
void gt_onnx_note_fallback(const struct gt_onnx_providers *providers, struct gt_trace *trace,
                           const char *name);

// The error for a profile with no kernels.
int gt_onnx_refuse(const struct gt_onnx_providers *providers, const struct gt_trace *trace,
                   const char *name, struct gt_error *error);
