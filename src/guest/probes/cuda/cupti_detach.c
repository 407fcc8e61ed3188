#include "guest/probes/cuda/cupti_detach.h"

#include "guest/probes/cuda/cupti_library.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/hook.h"
#include "guest/probes/cuda/queues.h"
#include "guest/probes/cuda/timing.h"
#include "shared/format/settings.h"

#include <stdlib.h>

// Each time that CUPTI attaches it makes a stream, which nothing destroys.
enum { DEFAULT_LIMIT = 128 };
enum { OLDEST_TRIED = 26, FIRST_UNTRIED = 130600 }; // the former is CUDA 12.8's

static const char *_Atomic known_obstacle;
static _Atomic unsigned attachment = 1, stale_count;
static _Thread_local enum { NOT_ASKED, ASKED, DETACHED } progress;

static bool is_set_to(const char *value) {
    const char *text = secure_getenv(GT_ENV_DETACH);
    return text && strcmp(text, value) == 0;
}

bool gt_cupti_never_detaches(void) {
    return is_set_to("0");
}

bool gt_cupti_always_detaches(void) {
    return is_set_to("always");
}

const char *gt_cupti_detach_obstacle(void) {
    const char *text = secure_getenv(GT_ENV_DETACH);
    if (gt_cuda_samples())
        return "it cannot take hot spots a second time";
    if (known_obstacle || gt_cupti_always_detaches())
        return known_obstacle;
    if (gt_cupti_version < OLDEST_TRIED || gt_cupti_version >= FIRST_UNTRIED)
        return "only CUPTI 12.8 to 13.5 is detached by default; " GT_ENV_DETACH
               "=always tries this one";
    if (text && text[strspn(text, "0123456789")])
        return GT_ENV_DETACH " is neither a number nor \"always\"";
    if (attachment > (text && *text ? strtoull(text, NULL, 10) : DEFAULT_LIMIT))
        return "it keeps 0.6 MiB of the GPU's memory each time that it detaches, and has done so "
               "as often as " GT_ENV_DETACH " allows";
    return NULL;
}

void gt_cupti_forbid_detach(const char *obstacle) {
    known_obstacle = obstacle;
}

void gt_cupti_graph_used(struct gt_cupti_graph *graph, enum gt_cupti_graph_use use) {
    bool is_on = gt_cuda_records_are_on;
    unsigned switch_count = gt_cuda_switch_count;
    bool is_unsure = switch_count % 2 ||
                     (use == GT_GRAPH_LAUNCHED && switch_count != gt_cuda_thread.switch_count);
    if (is_on || is_unsure)
        graph->attachment = attachment;
    bool is_stale = use != GT_GRAPH_DESTROYED && graph->attachment == attachment &&
                    (!is_on || is_unsure || (graph->is_stale && use != GT_GRAPH_LAUNCHED));
    if (is_stale != graph->is_stale)
        stale_count += is_stale ? 1 : -1U;
    graph->is_stale = is_stale;
}

bool gt_cupti_has_stale_graphs(void) {
    return stale_count;
}

// NVIDIA asks for this to be done as a call of the API returns, since the program's other threads
// may be in calls that the gate does not see.
bool gt_cupti_detach(CUpti_SubscriberHandle subscriber) {
    CUcontext unused;
    progress = ASKED;
    gt_cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                             CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent);
    gt_cuda.current_context(&unused);
    bool has_gone = progress == DETACHED;
    progress = NOT_ASKED;
    attachment += has_gone;
    if (!has_gone)
        gt_cupti.enable_callback(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                 CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent);
    return has_gone;
}

bool gt_cupti_detach_in_callback(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    if (id != CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent)
        return false;
    if (progress == ASKED && call->callbackSite == CUPTI_API_EXIT) {
        progress = NOT_ASKED;
        if (gt_cupti.finalize() == CUPTI_SUCCESS)
            progress = DETACHED;
    }
    return true;
}
