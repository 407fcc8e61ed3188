// Kernel launches.
#include "guest/probes/cuda/call.h"
#include "guest/probes/cuda/correlation.h"
#include "guest/probes/cuda/kernels.h"
#include "guest/probes/cuda/pm_windows.h"

uint64_t gt_cuda_first_work_serial(void) {
    static _Atomic uint64_t thread_count;
    return ++thread_count << 40;
}

__attribute__((noinline)) struct gt_rec_call gt_cuda_timed_call_end(struct gt_cuda_thread *thread,
                                                                    enum gt_call_kind kind) {
    struct gt_rec_call call = {.time_ns = thread->start_ns, .kind = kind};
    // The time of a launch that blocks is its wait's.
    call.duration_ns = thread->is_blocked_in_launch ? 0 : gt_now_ns() - call.time_ns;
    call.stack = gt_launch_stack();
    call.correlation_id = gt_cuda_correlation_id(thread->correlation);
    if (kind == GT_CALL_COMMIT && call.correlation_id) { // a copy may take several calls
        if (call.correlation_id == thread->last_correlation_id)
            gt_cuda_correlation_froze(call.correlation_id);
        thread->last_correlation_id = call.correlation_id;
    }
    if (gt_cuda_correlation_is_frozen(call.correlation_id))
        call.correlation_id = 0;
    // Where another thread turned CUPTI on or off during the call, a span may or may not come.
    bool expects_span = call.correlation_id && thread->switch_count == gt_cuda_switch_count;
    call.flags = GT_CALL_HOST_TIMED | (expects_span ? GT_CALL_GPU_TIMED : 0);
    return call;
}

// For a launch that takes more than its shaped kernel's id, or that has none.
__attribute__((noinline)) static void record_in_full(const struct gt_rec_call *call,
                                                     CUfunction function,
                                                     const CUlaunchConfig *config,
                                                     struct gt_cuda_matmul matmul) {
    uint32_t kernel = gt_cuda_kernel_of_handle(function);
    gt_record_call(call, 1);
    gt_cuda_emit_work(&(struct gt_rec_work){.subject = kernel,
                                            .shape = *GT_CUDA_SHAPE_OF(config),
                                            .matmul = matmul.id,
                                            .matmul_part = matmul.part});
}

GT_HOT static CUresult launched(CUresult result, struct gt_cuda_thread *thread,
                                struct gt_cuda_hook *hook, uint64_t key, CUfunction function,
                                const CUlaunchConfig *config) {
    if (GT_UNLIKELY(result != CUDA_SUCCESS))
        return result;
    CUstream stream = gt_cuda_hook_stream(hook, config->hStream);
    if (GT_UNLIKELY(thread->matmul.id))
        thread->matmul.part++;
    if (gt_cuda_went_into_graph(stream))
        return result;
    struct gt_rec_call call;
    gt_cuda_call_end(thread, hook, stream, GT_CALL_COMMIT, &call);
    uint32_t shaped = gt_cuda_kernel_of_launch(key, function, config);
    if (GT_UNLIKELY(!shaped || thread->matmul.id))
        record_in_full(&call, function, config, thread->matmul);
    else
        gt_record_launch(&call, shaped);
    if (GT_UNLIKELY(gt_wants(GT_WANT_ROOFLINE)))
        gt_cuda_pm_kernel_launched(&call, stream, gt_cuda_kernel_of_handle(function),
                                   GT_CUDA_SHAPE_OF(config));
    return result;
}

#define LAUNCH(stream, call, function, ...)                                                        \
    ({                                                                                             \
        uint64_t key = gt_cuda_launch_key(function, __VA_ARGS__);                                  \
        GT_CUDA_LAUNCH(stream, launched(call, thread, hook, key, function, __VA_ARGS__));          \
    })

#define SHAPE_PARAMETERS                                                                           \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,         \
        unsigned block_z, unsigned shared_bytes, CUstream stream
#define SHAPE grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream

GT_CUDA_HOOK_PAIR(cuLaunchKernel, ptsz,
                  (CUfunction function, SHAPE_PARAMETERS, void **values, void **extra),
                  (function, SHAPE, values, extra),
                  LAUNCH(stream, real(function, SHAPE, values, extra), function,
                         &(CUlaunchConfig){SHAPE, NULL, 0}))

GT_CUDA_HOOK_PAIR(cuLaunchCooperativeKernel, ptsz,
                  (CUfunction function, SHAPE_PARAMETERS, void **values), (function, SHAPE, values),
                  LAUNCH(stream, real(function, SHAPE, values), function,
                         &(CUlaunchConfig){SHAPE, NULL, 0}))

GT_CUDA_HOOK_PAIR(cuLaunchKernelEx, ptsz,
                  (const CUlaunchConfig *config, CUfunction function, void **values, void **extra),
                  (config, function, values, extra),
                  LAUNCH(config ? config->hStream : NULL, real(config, function, values, extra),
                         function, config))

// The launch calls from before CUDA 4, which set the block's shape separately.
#define OLD_SHAPE(x, y, stream)                                                                    \
    (&(CUlaunchConfig){                                                                            \
        .gridDimX = (unsigned)(x), .gridDimY = (unsigned)(y), .gridDimZ = 1, .hStream = (stream)})

GT_CUDA_HOOK(cuLaunch, (CUfunction function), (function),
             LAUNCH(NULL, real(function), function, OLD_SHAPE(1, 1, NULL)))

GT_CUDA_HOOK(cuLaunchGrid, (CUfunction function, int x, int y), (function, x, y),
             LAUNCH(NULL, real(function, x, y), function, OLD_SHAPE(x, y, NULL)))

GT_CUDA_HOOK(cuLaunchGridAsync, (CUfunction function, int x, int y, CUstream stream),
             (function, x, y, stream),
             LAUNCH(stream, real(function, x, y, stream), function, OLD_SHAPE(x, y, stream)))

static CUresult launched_on_devices(CUresult result, struct gt_cuda_thread *thread,
                                    struct gt_cuda_hook *hook, const CUDA_LAUNCH_PARAMS *launches,
                                    unsigned count) {
    if (result != CUDA_SUCCESS || !count)
        return result;
    thread->bound_stream = NULL; // one stream's events do not bound the others
    struct gt_rec_call call;
    gt_cuda_call_end(thread, hook, launches->hStream, GT_CALL_COMMIT, &call);
    gt_record_call(&call, count);
    for (unsigned i = 0; i < count; i++) {
        struct gt_rec_work work =
            gt_cuda_work_of(launches[i].function, GT_CUDA_SHAPE_OF(&launches[i]), 0);
        gt_cuda_emit_work(&work);
    }
    return result;
}

GT_CUDA_HOOK(cuLaunchCooperativeKernelMultiDevice,
             (CUDA_LAUNCH_PARAMS * launches, unsigned count, unsigned flags),
             (launches, count, flags),
             GT_CUDA_LAUNCH(launches &&count ? launches->hStream : NULL,
                            launched_on_devices(real(launches, count, flags), thread, hook,
                                                launches, count)))
