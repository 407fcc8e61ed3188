#include "tool/read/onnx/providers.h"

#include "tool/base/text.h"
#include "tool/model/build.h"

#include <errno.h>
#include <string.h>

// Most models leave a few cheap nodes to the CPU on purpose: those that compute shapes.
#define NOTED_SHARE 0.05

static enum gt_api api_of(const char *provider) {
    if (gt_text_starts_with(provider, "CUDA") || strcasestr(provider, "TensorRT"))
        return GT_API_CUDA;
    if (gt_text_starts_with(provider, "ROCM") || gt_text_starts_with(provider, "MIGraphX"))
        return GT_API_HIP;
    return GT_API_UNKNOWN;
}

void gt_onnx_count_node(struct gt_onnx_providers *providers, struct gt_trace *trace,
                        const char *provider, gt_str type, int64_t duration_ns) {
    if (strcmp(provider, "CPUExecutionProvider") == 0) {
        *gt_map_at(&providers->cpu_ns, type) += (uint64_t)duration_ns;
        providers->all_cpu_ns += (double)duration_ns;
    } else if (!providers->api) {
        providers->api = api_of(provider);
        if (!providers->accelerator)
            providers->accelerator = gt_trace_text(trace, provider);
    }
}

void gt_onnx_note_fallback(const struct gt_onnx_providers *providers, struct gt_trace *trace,
                           const char *name) {
    double share = providers->runs_ns > 0 ? providers->all_cpu_ns / providers->runs_ns : 0;
    if (share >= NOTED_SHARE)
        gt_trace_note(trace, GT_NOTE_INFO,
                      "nodes of %s fell back to the CPU for %s of the runs' time, most of all "
                      "%.100s; that counts as the host's",
                      name, gt_show_share(GT_MIN(share, 1.0)).text,
                      gt_text_of(trace, (gt_str)gt_map_largest(&providers->cpu_ns).key));
}

int gt_onnx_refuse(const struct gt_onnx_providers *providers, const struct gt_trace *trace,
                   const char *name, struct gt_error *error) {
    if (providers->accelerator)
        return gt_fail(error, ENOEXEC,
                       "%s is an ONNX Runtime profile with no kernels, since its build of %.100s "
                       "does not time them; record the program with `gputally record`, or open "
                       "the file in Perfetto",
                       name, gt_text_of(trace, providers->accelerator));
    return gt_fail(error, ENOEXEC, "%s is an ONNX Runtime profile with no kernels, since %s", name,
                   providers->cpu_ns.count
                       ? "every node ran on the CPU; give the session a GPU's execution provider, "
                         "and see that `get_providers()` lists it"
                       : "no node ran; run the session before profiling ends");
}
