// What every call that hands over work has in common.
#pragma once

#include "guest/probes/cuda/bounds.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/hook.h"
#include "guest/probes/cuda/node_origins.h"
#include "guest/probes/cuda/queues.h"
#include "guest/probes/cuda/timing.h"
#include "guest/probes/cuda/waits.h"

// Call just before the driver.
__attribute__((always_inline)) static inline void
gt_cuda_call_begin(struct gt_cuda_thread *thread) {
    if (gt_submit_is_awaited() && !gt_cuda_has_open_capture()) // timing may not change in one
        gt_before_submit();
    if (atomic_load_explicit(&gt_cuda_timing_is_due, memory_order_relaxed))
        gt_cuda_timing_catch_up();
    thread->correlation = 0;
    thread->switch_count = gt_cuda_switch_count;
    thread->start_ns = GT_UNLIKELY(gt_wants(GT_WANT_TIMES)) ? gt_now_ns() : 0;
}

__attribute__((always_inline)) static inline void
gt_cuda_launch_begin(struct gt_cuda_thread *thread, struct gt_cuda_hook *hook) {
    gt_cuda_call_begin(thread);
    if (GT_UNLIKELY(gt_cuda_launches_block))
        gt_cuda_blocking_launch_begin(thread, hook);
}

static inline CUresult gt_cuda_launch_end(struct gt_cuda_thread *thread, CUresult result) {
    if (GT_UNLIKELY(thread->is_blocked_in_launch))
        gt_cuda_blocking_launch_end(thread);
    if (GT_UNLIKELY(result != CUDA_SUCCESS) && !thread->bound_commit_count)
        thread->bound_stream = NULL;
    return result;
}

// In a hook's `handling`, around an expression that makes a launch and records it.
#define GT_CUDA_LAUNCH(stream, launch)                                                             \
    (gt_cuda_launch_begin(thread, hook),                                                           \
     gt_cuda_bound_launch(thread, gt_cuda_hook_stream(hook, stream)),                              \
     gt_cuda_launch_end(thread, launch))

// Call after a launch has succeeded. Returns whether it was captured, and so has not run.
static inline bool gt_cuda_went_into_graph(CUstream stream) {
    if (!gt_cuda_is_capturing(stream))
        return false;
    gt_cuda_node_captured(stream);
    return true;
}

GT_COLD uint64_t gt_cuda_first_work_serial(void);
struct gt_rec_call gt_cuda_timed_call_end(struct gt_cuda_thread *thread, enum gt_call_kind kind);

// Describes a call that has just succeeded, and makes its work the thread's latest.
__attribute__((always_inline)) static inline void
gt_cuda_call_end(struct gt_cuda_thread *thread, struct gt_cuda_hook *hook, CUstream stream,
                 enum gt_call_kind kind, struct gt_rec_call *call) {
    *call = (struct gt_rec_call){.kind = kind};
    if (GT_UNLIKELY(thread->start_ns))
        *call = gt_cuda_timed_call_end(thread, kind);
    call->name = gt_cuda_hook_name(hook);
    call->queue = thread->work_queue = gt_cuda_queue_of_stream(stream);
    if (thread->bound_stream && kind == GT_CALL_COMMIT)
        gt_cuda_bound_commit(thread, call);
    thread->work_serial =
        thread->work_serial ? thread->work_serial + 1 : gt_cuda_first_work_serial();
    thread->work_was_awaited = false;
}
