// The GPU's time for untimed launches, from a pair of events around each run of them on a stream.
// A run ends where its thread waits, records an event or turns to another stream. A graph that
// begins one also ends it, and so has an exact time.
#pragma once

#include "guest/probes/cuda/hook.h"

void gt_cuda_bound_begin(struct gt_cuda_thread *thread, CUstream stream);
void gt_cuda_bound_end(struct gt_cuda_thread *thread, bool is_exact);

// Call before a launch. `stream` is explicit.
static inline void gt_cuda_bound_launch(struct gt_cuda_thread *thread, CUstream stream) {
    bool is_wanted = gt_wants_bounds();
    if (GT_UNLIKELY(thread->bound_stream && (thread->bound_stream != stream || !is_wanted)))
        gt_cuda_bound_end(thread, false);
    if (GT_UNLIKELY(is_wanted && !thread->bound_stream))
        gt_cuda_bound_begin(thread, stream);
}

// Ends the calling thread's run, if it has one on `stream`; or on any, where that is NULL.
static inline void gt_cuda_bound_break(CUstream stream) {
    struct gt_cuda_thread *thread = gt_cuda_this_thread();
    if (thread->bound_stream && (!stream || stream == thread->bound_stream))
        gt_cuda_bound_end(thread, false);
}

// Adds a commit that has succeeded to the thread's run.
static inline void gt_cuda_bound_commit(struct gt_cuda_thread *thread, struct gt_rec_call *call) {
    if (GT_UNLIKELY(!thread->bound_commit_count++)) {
        thread->bound_queue = call->queue;
        call->time_ns = call->time_ns ? call->time_ns : thread->bound_time_ns; // ties the two
    } else if (GT_UNLIKELY(call->queue != thread->bound_queue)) {
        thread->bound_stream = NULL; // a default stream's handle is the same in every context
    }
}

// Records the calling thread's bounds that the GPU has finished. Never waits.
void gt_cuda_bounds_collect(void);

// Each returns once no thread will touch an event or a stream that the change puts out of bounds.
// Call before a stream ends or a stream capture begins, and around the end of a context.
void gt_cuda_bounds_forget_streams(void);
void gt_cuda_bounds_forget_contexts(void);
