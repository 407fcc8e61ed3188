#include "tool/model/traits.h"

#include "tool/base/memory.h"

const struct gt_source gt_native_source = {
    .name = "native",
    .title = "gputally trace",
    .has_probe = true,
    .why_no_work = "the program probably ran on the CPU; `gputally doctor` shows what can be "
                   "recorded here",
};

static const struct gt_api_traits apis[] = {
    [GT_API_UNKNOWN] = {.name = "unknown"},
    [GT_API_CUDA] = {.name = "CUDA",
                     .graph_name = "CUDA graph",
                     .has_streams = true,
                     .has_early_starts = true,
                     .has_buffered_times = true,
                     .least_timing_cost_ns = 700,
                     .most_timing_cost_ns = 5000,
                     .has_cubins = true},
    [GT_API_VULKAN] = {.name = "Vulkan",
                       .why_no_resource_use = "the Vulkan driver gave no statistics for some "
                                              "pipelines (VK_KHR_pipeline_executable_properties), "
                                              "so their registers and spills are unknown"},
    [GT_API_METAL] = {.name = "Metal",
                      .encodes_each_commit = true,
                      .why_no_resource_use =
                          "Metal does not tell a pipeline's registers; `gputally record "
                          "--gputrace` makes a capture in which Xcode shows them"},
    [GT_API_HIP] = {.name = "HIP", .graph_name = "HIP graph", .has_streams = true},
};

const struct gt_api_traits *gt_traits_of(enum gt_api api) {
    return &apis[(size_t)api < GT_COUNT_OF(apis) ? api : GT_API_UNKNOWN];
}
