// Declares a wrapper for one of the driver's entry points.
#pragma once

#include "guest/probes/common/redirect.h"
#include "guest/probes/cuda/gate.h"
#include "guest/recorder/recorder.h"
#include "guest/recorder/spare_stack.h"

#include <cuda.h>
#include <string.h>

struct gt_cuda_hook {
    struct gt_redirect redirect;
    bool is_per_thread; // its null stream is the calling thread's own, not the legacy one
    _Atomic uint32_t name;
    void *behind_loader; // on WSL2, the function to which `real` passes the call
};

// The linker gathers every hook here.
extern struct gt_redirect *const __start_gt_cuda_hooks[] __attribute__((visibility("hidden")));
extern struct gt_redirect *const __stop_gt_cuda_hooks[] __attribute__((visibility("hidden")));

// As in gt_rec_work; zeroed outside a cuBLAS call whose product is known.
struct gt_cuda_matmul {
    uint32_t id, part;
};

struct gt_cuda_thread {
    // Above zero inside a wrapper, or while the probe calls CUPTI: driver calls made then are not
    // the program's.
    unsigned depth;
    uint32_t correlation;  // CUPTI's correlation id for the call in progress, or 0
    uint64_t start_ns;     // of the call in progress, or 0 where it is not timed
    uint64_t work_serial;  // names the thread's latest work; unique in the process
    uint32_t work_queue;   // the queue of that work
    unsigned switch_count; // gt_cuda_switch_count as the call in progress began
    bool work_was_awaited;
    bool is_blocked_in_launch; // under CUDA_LAUNCH_BLOCKING
    bool is_in_gate;           // gate.h has counted the call in progress
    uint32_t bound_queue;      // of the first commit in its open run (bounds.h)
    CUstream bound_stream;     // that run's, or NULL
    uint64_t bound_commit_count;
    struct gt_cuda_matmul matmul; // its `part` is that of the latest launch
    // Most launches need only the fields above, which fill one cache line.
    uint64_t bound_time_ns;
    uint64_t last_correlation_id; // that of its latest timed launch
    uint64_t range_start_ns;      // of the call in progress, where it allocates or loads
};

extern GT_HOT_THREAD_LOCAL struct gt_cuda_thread gt_cuda_thread;

// The empty statement keeps the compiler from looking the address up again at each use, which in a
// shared library is a call.
static inline struct gt_cuda_thread *gt_cuda_this_thread(void) {
    struct gt_cuda_thread *thread = &gt_cuda_thread;
    __asm__("" : "+r"(thread));
    return thread;
}

__attribute__((cold)) void gt_cuda_call_failed(const struct gt_cuda_hook *hook, CUresult result);

static inline void gt_cuda_hook_enter(void) {
    if (atomic_load_explicit(&gt_cuda_gate, memory_order_relaxed))
        gt_cuda_gate_enter();
}

static inline CUresult gt_cuda_hook_leave(const struct gt_cuda_thread *thread,
                                          const struct gt_cuda_hook *hook, CUresult result) {
    if (thread->is_in_gate)
        gt_cuda_gate_leave();
    if (GT_UNLIKELY(result != CUDA_SUCCESS) && result != CUDA_ERROR_NOT_READY)
        gt_cuda_call_failed(hook, result);
    return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists

// `arguments` passes `parameters` on. `handling` is an expression for the result, in which `hook`
// is this hook and `real` the driver's function. `thread` comes first, so that the check of the
// stack shares its lookup.
#define GT_CUDA_HOOK_NAMED(symbol, text, per_thread, parameters, arguments, handling)              \
    static CUresult wrap##symbol parameters;                                                       \
    static struct gt_cuda_hook hook##symbol = {                                                    \
        {text, (void *)wrap##symbol, NULL}, per_thread, 0, NULL};                                  \
    __attribute__((used,                                                                           \
                   section("gt_cuda_hooks"))) static struct gt_redirect *const entry##symbol =     \
        &hook##symbol.redirect;                                                                    \
    static CUresult wrap##symbol parameters {                                                      \
        struct gt_cuda_thread *thread = gt_cuda_this_thread();                                     \
        GT_ENSURE_STACK(wrap##symbol, arguments);                                                  \
        struct gt_cuda_hook *hook = &hook##symbol;                                                 \
        CUresult(*real) parameters = (CUresult(*) parameters)hook->redirect.real;                  \
        CUresult result =                                                                          \
            GT_UNLIKELY(thread->depth++)                                                           \
                ? real arguments                                                                   \
                : (gt_cuda_hook_enter(), gt_cuda_hook_leave(thread, hook, (handling)));            \
        thread->depth--;                                                                           \
        return result;                                                                             \
    }

// cuda.h renames many entry points with macros; pasting keeps the name as it is written.
#define GT_CUDA_HOOK(symbol, ...) GT_CUDA_HOOK_NAMED(_##symbol, #symbol, false, __VA_ARGS__)

// An entry point and its variant for per-thread default streams; `suffix` is ptsz or ptds.
#define GT_CUDA_HOOK_PAIR(symbol, suffix, ...)                                                     \
    GT_CUDA_HOOK_NAMED(_##symbol, #symbol, false, __VA_ARGS__)                                     \
    GT_CUDA_HOOK_NAMED(_##symbol##suffix, #symbol "_" #suffix, true, __VA_ARGS__)

// NOLINTEND(bugprone-macro-parentheses)

struct gt_cuda_hook *gt_cuda_hook_named(const char *symbol); // or NULL

static inline int gt_cuda_unversioned_length(const char *symbol) {
    return (int)strcspn(symbol, "_");
}

uint32_t gt_cuda_hook_define_name(struct gt_cuda_hook *hook);

// The string id of the entry point's name, without its version.
static inline uint32_t gt_cuda_hook_name(struct gt_cuda_hook *hook) {
    uint32_t name = atomic_load_explicit(&hook->name, memory_order_relaxed);
    return GT_UNLIKELY(!name) ? gt_cuda_hook_define_name(hook) : name;
}

static inline CUresult gt_cuda_range_end(const struct gt_cuda_thread *thread,
                                         struct gt_cuda_hook *hook, enum gt_range_kind kind,
                                         CUresult result) {
    if (result == CUDA_SUCCESS && thread->range_start_ns)
        gt_driver_range_end(thread->range_start_ns, kind, gt_cuda_hook_name(hook));
    return result;
}

// In a hook's `handling`: the result of `call`, which becomes a range on the timeline.
#define GT_CUDA_IN_RANGE(kind, call)                                                               \
    (thread->range_start_ns = gt_driver_range_begin(), gt_cuda_range_end(thread, hook, kind, call))

// A handle that means the same stream to every entry point.
static inline CUstream gt_cuda_hook_stream(const struct gt_cuda_hook *hook, CUstream stream) {
    return stream ? stream : hook->is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}
