// Copies and fills. They are neither dispatches nor commits, but a copy that blocks is a wait
// point.
#include "guest/probes/cuda/transfers.h"

#include "guest/probes/cuda/call.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/waits.h"
#include "shared/waits/staging.h"

uint32_t gt_cuda_transfer_name(enum gt_cuda_transfer transfer) {
    static const char *const names[GT_CUDA_TRANSFER_COUNT] = {
        "memset",         "copy",         "copy to device",      "copy to host",
        "copy on device", "copy on host", "copy between devices"};
    static _Atomic uint32_t ids[GT_CUDA_TRANSFER_COUNT];
    return gt_literal(&ids[transfer], names[transfer]);
}

enum blocking {
    NEVER,
    STAGING, // while the driver has no room to stage it
    ALWAYS,  // until its stream has drained
};

struct transfer {
    enum gt_cuda_transfer what;
    size_t size_bytes;
    enum blocking blocks;
};

enum mode { ASYNC, SYNC };
enum place { PAGEABLE, PINNED, DEVICE };

static enum place place_of(CUdeviceptr address) {
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    gt_cuda.pointer_attributes(1, &attribute, (void *[]){&type}, address);
    return !type ? PAGEABLE : type == CU_MEMORYTYPE_HOST ? PINNED : DEVICE;
}

// CUDA's "API synchronization behavior": a synchronous copy blocks unless it stays on the device,
// and so does an asynchronous one into pageable memory or within the host.
static struct transfer copy(enum mode mode, enum place to, enum place from, size_t size_bytes) {
    enum gt_cuda_transfer what = to == DEVICE
                                     ? (from == DEVICE ? GT_CUDA_ON_DEVICE : GT_CUDA_TO_DEVICE)
                                     : (from == DEVICE ? GT_CUDA_TO_HOST : GT_CUDA_ON_HOST);
    if (mode == SYNC ? what != GT_CUDA_ON_DEVICE : to == PAGEABLE || what == GT_CUDA_ON_HOST)
        return (struct transfer){what, size_bytes, ALWAYS};
    return (struct transfer){what, size_bytes,
                             from == PAGEABLE && gt_copy_is_staged(size_bytes) ? STAGING : NEVER};
}

// Only a large upload need pay for asking where its source is.
static struct transfer upload(CUdeviceptr from, size_t size_bytes) {
    return copy(ASYNC, DEVICE, gt_copy_is_staged(size_bytes) ? place_of(from) : PINNED, size_bytes);
}

// With attributes, whether a copy of pageable memory blocks depends on them and on the system.
static enum blocking with_attributes(CUdeviceptr to, CUdeviceptr from) {
    return place_of(to) == PAGEABLE || place_of(from) == PAGEABLE ? STAGING : NEVER;
}

static enum place place_of_side(CUmemorytype type, const void *host, CUdeviceptr device) {
    if (type == CU_MEMORYTYPE_HOST)
        return place_of((uintptr_t)host);
    return type == CU_MEMORYTYPE_UNIFIED ? place_of(device) : DEVICE;
}

static struct transfer unblocking(enum gt_cuda_transfer what, size_t size_bytes) {
    return (struct transfer){what, size_bytes, NEVER};
}

// The 2D and 3D descriptions name their members alike.
#define BOX(mode, box, depth)                                                                      \
    ((box) ? copy(mode, place_of_side((box)->dstMemoryType, (box)->dstHost, (box)->dstDevice),     \
                  place_of_side((box)->srcMemoryType, (box)->srcHost, (box)->srcDevice),           \
                  (box)->WidthInBytes * (box)->Height * (depth))                                   \
           : unblocking(GT_CUDA_COPY, 0))

static _Thread_local struct {
    struct transfer transfer;
    CUstream stream;
    struct gt_rec_wait wait;
    bool runs;
} pending;

static void begin(struct gt_cuda_thread *thread, struct gt_cuda_hook *hook, CUstream stream,
                  struct transfer transfer) {
    pending.transfer = transfer;
    pending.stream = gt_cuda_hook_stream(hook, stream);
    pending.runs = !gt_cuda_is_capturing(pending.stream);
    // The call comes before its wait, so that the copy belongs to the round which it ends.
    if (transfer.what == GT_CUDA_FILL || transfer.what == GT_CUDA_ON_DEVICE)
        gt_cuda_launch_begin(thread, hook); // these block as a kernel does
    else
        gt_cuda_call_begin(thread);
    if (pending.runs && transfer.blocks)
        gt_cuda_stream_wait_begin(&pending.wait, hook, pending.stream);
}

static CUresult end_staging(CUresult result) {
    if (!gt_staging_was_held_up(pending.transfer.size_bytes, gt_now_ns() - pending.wait.time_ns))
        pending.wait.flags &= ~(uint64_t)GT_WAIT_STALLED;
    return gt_cuda_partial_wait_end(&pending.wait, result);
}

static CUresult end(CUresult result, struct gt_cuda_thread *thread, struct gt_cuda_hook *hook) {
    const struct transfer *transfer = &pending.transfer;
    if (!pending.runs && result == CUDA_SUCCESS)
        gt_cuda_node_captured(pending.stream);
    if (!pending.runs)
        return gt_cuda_launch_end(thread, result);
    if (result == CUDA_SUCCESS) {
        struct gt_rec_call call;
        gt_cuda_call_end(thread, hook, pending.stream, GT_CALL_TRANSFER, &call);
        if (transfer->blocks && call.time_ns && pending.wait.time_ns >= call.time_ns)
            call.duration_ns = pending.wait.time_ns - call.time_ns; // the rest is the wait's
        struct gt_rec_work work = {.subject = gt_cuda_transfer_name(transfer->what),
                                   .kind =
                                       transfer->what == GT_CUDA_FILL ? GT_WORK_FILL : GT_WORK_COPY,
                                   .size_bytes = transfer->size_bytes};
        // The driver does a copy within the host with no GPU.
        if (transfer->what == GT_CUDA_ON_HOST ||
            (work.kind == GT_WORK_COPY && !gt_cuda_times_copies()))
            call.flags &= ~(uint64_t)GT_CALL_GPU_TIMED;
        gt_record_call(&call, 0);
        gt_emit(GT_REC_WORK, &work, GT_FIELDS_THROUGH(struct gt_rec_work, size_bytes));
    }
    if (transfer->blocks == STAGING)
        return end_staging(result);
    return transfer->blocks ? gt_cuda_stream_wait_end(&pending.wait, result)
                            : gt_cuda_launch_end(thread, result);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists
#define LIST(...) __VA_ARGS__

#define SYNC_HOOK(symbol, parameters, arguments, transfer)                                         \
    GT_CUDA_HOOK_PAIR(symbol, ptds, parameters, arguments,                                         \
                      (begin(thread, hook, NULL, transfer), end(real arguments, thread, hook)))

#define ASYNC_HOOK(symbol, parameters, arguments, transfer)                                        \
    GT_CUDA_HOOK_PAIR(                                                                             \
        symbol, ptsz, (LIST parameters, CUstream stream), (LIST arguments, stream),                \
        (begin(thread, hook, stream, transfer), end(real(LIST arguments, stream), thread, hook)))
// NOLINTEND(bugprone-macro-parentheses)

// Host pointers and arrays pass as addresses do, so one signature serves each family.
#define LINEAR (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size)
#define TO_ARRAY (CUarray to, size_t at, CUdeviceptr from, size_t size), (to, at, from, size)
#define FROM_ARRAY (CUdeviceptr to, CUarray from, size_t at, size_t size), (to, from, at, size)
#define ARRAYS                                                                                     \
    (CUarray to, size_t to_at, CUarray from, size_t at, size_t size), (to, to_at, from, at, size)
#define PEERS                                                                                      \
    (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size), \
        (to, to_context, from, from_context, size)
#define BOX_OF(type) (const type *box), (box)
#define ROW_OF(type) (CUdeviceptr to, type value, size_t count), (to, value, count)
#define ROWS_OF(type)                                                                              \
    (CUdeviceptr to, size_t pitch, type value, size_t count, size_t rows),                         \
        (to, pitch, value, count, rows)

// These expand a family's signature into two arguments.
#define SYNC_CALL(...) SYNC_HOOK(__VA_ARGS__)
#define ASYNC_CALL(...) ASYNC_HOOK(__VA_ARGS__)

SYNC_CALL(cuMemcpy, LINEAR, copy(SYNC, place_of(to), place_of(from), size))
SYNC_CALL(cuMemcpyHtoD_v2, LINEAR, copy(SYNC, DEVICE, PINNED, size))
SYNC_CALL(cuMemcpyDtoH_v2, LINEAR, copy(SYNC, PINNED, DEVICE, size))
SYNC_CALL(cuMemcpyDtoD_v2, LINEAR, unblocking(GT_CUDA_ON_DEVICE, size))
SYNC_CALL(cuMemcpyHtoA_v2, TO_ARRAY, copy(SYNC, DEVICE, PINNED, size))
SYNC_CALL(cuMemcpyDtoA_v2, TO_ARRAY, unblocking(GT_CUDA_ON_DEVICE, size))
SYNC_CALL(cuMemcpyAtoH_v2, FROM_ARRAY, copy(SYNC, PINNED, DEVICE, size))
SYNC_CALL(cuMemcpyAtoD_v2, FROM_ARRAY, unblocking(GT_CUDA_ON_DEVICE, size))
SYNC_CALL(cuMemcpyAtoA_v2, ARRAYS, unblocking(GT_CUDA_ON_DEVICE, size))
SYNC_CALL(cuMemcpyPeer, PEERS, unblocking(GT_CUDA_BETWEEN_DEVICES, size))
SYNC_CALL(cuMemcpy2D_v2, BOX_OF(CUDA_MEMCPY2D), BOX(SYNC, box, 1))
SYNC_CALL(cuMemcpy2DUnaligned_v2, BOX_OF(CUDA_MEMCPY2D), BOX(SYNC, box, 1))
SYNC_CALL(cuMemcpy3D_v2, BOX_OF(CUDA_MEMCPY3D), BOX(SYNC, box, box->Depth))
SYNC_CALL(cuMemcpy3DPeer, BOX_OF(CUDA_MEMCPY3D_PEER), BOX(SYNC, box, box->Depth))

ASYNC_CALL(cuMemcpyAsync, LINEAR, copy(ASYNC, place_of(to), place_of(from), size))
ASYNC_CALL(cuMemcpyHtoDAsync_v2, LINEAR, upload(from, size))
ASYNC_CALL(cuMemcpyDtoHAsync_v2, LINEAR, copy(ASYNC, place_of(to), DEVICE, size))
ASYNC_CALL(cuMemcpyDtoDAsync_v2, LINEAR, unblocking(GT_CUDA_ON_DEVICE, size))
ASYNC_CALL(cuMemcpyHtoAAsync_v2, TO_ARRAY, upload(from, size))
ASYNC_CALL(cuMemcpyAtoHAsync_v2, FROM_ARRAY, copy(ASYNC, place_of(to), DEVICE, size))
ASYNC_CALL(cuMemcpyPeerAsync, PEERS, unblocking(GT_CUDA_BETWEEN_DEVICES, size))
ASYNC_CALL(cuMemcpy2DAsync_v2, BOX_OF(CUDA_MEMCPY2D), BOX(ASYNC, box, 1))
ASYNC_CALL(cuMemcpy3DAsync_v2, BOX_OF(CUDA_MEMCPY3D), BOX(ASYNC, box, box->Depth))
ASYNC_CALL(cuMemcpy3DPeerAsync, BOX_OF(CUDA_MEMCPY3D_PEER), BOX(ASYNC, box, box->Depth))

// A batch is one piece of work here; CUPTI's records split it and give the sizes. Its first copy
// stands for all, since a batch may hold thousands.
static struct transfer batch(const CUdeviceptr *to, const CUdeviceptr *from, size_t count) {
    return (struct transfer){GT_CUDA_COPY, 0,
                             count && to && from ? with_attributes(*to, *from) : NEVER};
}

#define BATCH_PARAMETERS                                                                           \
    void *to, void *from, void *sizes, size_t count, void *kinds, void *firsts, size_t kind_count
#define BATCH to, from, sizes, count, kinds, firsts, kind_count
#undef cuMemcpyBatchAsync
#undef cuMemcpy3DBatchAsync
#undef cuMemcpyWithAttributesAsync
#undef cuMemcpy3DWithAttributesAsync
#undef cuFabricCpyBatchAsync

ASYNC_HOOK(cuMemcpyBatchAsync, (BATCH_PARAMETERS, size_t *failed), (BATCH, failed),
           batch(to, from, count))
ASYNC_HOOK(cuMemcpyBatchAsync_v2, (BATCH_PARAMETERS), (BATCH), batch(to, from, count))
ASYNC_HOOK(cuMemcpy3DBatchAsync, (size_t count, void *copies, size_t *failed, uint64_t flags),
           (count, copies, failed, flags), unblocking(GT_CUDA_COPY, 0))
ASYNC_HOOK(cuMemcpy3DBatchAsync_v2, (size_t count, void *copies, uint64_t flags),
           (count, copies, flags), unblocking(GT_CUDA_COPY, 0))
ASYNC_HOOK(cuFabricCpyBatchAsync, (size_t count, void *copies, uint64_t flags),
           (count, copies, flags), unblocking(GT_CUDA_COPY, 0))
ASYNC_HOOK(cuMemcpyWithAttributesAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, void *kind),
           (to, from, size, kind),
           ((struct transfer){GT_CUDA_COPY, size, with_attributes(to, from)}))
ASYNC_HOOK(cuMemcpy3DWithAttributesAsync, (void *box, uint64_t flags), (box, flags),
           unblocking(GT_CUDA_COPY, 0))

#define FILLS(bits)                                                                                \
    SYNC_CALL(cuMemsetD##bits##_v2, ROW_OF(uint##bits##_t),                                        \
              unblocking(GT_CUDA_FILL, count * sizeof value))                                      \
    ASYNC_CALL(cuMemsetD##bits##Async, ROW_OF(uint##bits##_t),                                     \
               unblocking(GT_CUDA_FILL, count * sizeof value))                                     \
    SYNC_CALL(cuMemsetD2D##bits##_v2, ROWS_OF(uint##bits##_t),                                     \
              unblocking(GT_CUDA_FILL, rows *count * sizeof value))                                \
    ASYNC_CALL(cuMemsetD2D##bits##Async, ROWS_OF(uint##bits##_t),                                  \
               unblocking(GT_CUDA_FILL, rows *count * sizeof value))

FILLS(8)
FILLS(16)
FILLS(32)
