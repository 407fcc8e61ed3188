#include "guest/probes/cuda/queues.h"

#include "guest/probes/common/table.h"
#include "guest/probes/cuda/bounds.h"
#include "guest/probes/cuda/cupti_detach.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/hook.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// Never held across a driver call: CUPTI takes this lock while it holds locks of the driver's.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table devices, queues;
static struct gt_id_cache stream_cache;
GT_HOT_DATA static _Atomic int device_count;
GT_HOT_DATA _Atomic int gt_cuda_open_capture_count;
static _Atomic bool has_blocking_stream;

// The streams that have been used and still exist, each with its device. The lock is held while
// they are queried, so that none is destroyed or begins a capture meanwhile.
static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table streams;

// The id under `key`, and whether this call made it.
static uint32_t id_for(struct gt_handle_table *table, uint64_t key, bool *is_new) {
    pthread_mutex_lock(&lock);
    uint32_t id = gt_handle_id(table, key, gt_new_id, is_new);
    pthread_mutex_unlock(&lock);
    return id;
}

static uint64_t attribute(CUdevice device, CUdevice_attribute which) {
    int value = 0;
    return gt_cuda.device_attribute(&value, which, device) == CUDA_SUCCESS ? (uint64_t)value : 0;
}

uint32_t gt_cuda_device_id(CUdevice device) {
    bool is_new;
    uint32_t id = id_for(&devices, (uint64_t)device + 1, &is_new);
    if (!is_new)
        return id;
    char name[256] = "";
    gt_cuda.device_name(name, sizeof name - 1, device);
    struct gt_rec_device record = {
        .id = id,
        .api = GT_API_CUDA,
        .name = gt_string(name),
        .architecture = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                        attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .unit_count = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .warp_size = attribute(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        .max_threads = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .max_blocks = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
        .registers = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
        .shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .reserved_shared_bytes =
            attribute(device, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK),
        .cache_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
    };
    GT_DEFINE(GT_REC_DEVICE, &record);
    return id;
}

uint32_t gt_cuda_queue_of_number(CUdevice device, uint32_t stream_number) {
    bool is_new;
    uint32_t id = id_for(&queues, ((uint64_t)device + 1) << 32 | stream_number, &is_new);
    if (is_new) {
        char name[32];
        snprintf(name, sizeof name, "stream %u", stream_number);
        struct gt_rec_queue record = {id, gt_cuda_device_id(device), gt_string(name)};
        GT_DEFINE(GT_REC_QUEUE, &record);
    }
    return id;
}

// The default streams' handles mean another stream in each context, and one of them in each thread.
static inline uint64_t key_of(CUstream stream) {
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        return (uintptr_t)stream;
    CUcontext context = NULL;
    if (atomic_load_explicit(&device_count, memory_order_relaxed) != 1)
        gt_cuda.current_context(&context);
    uintptr_t owner = stream == CU_STREAM_PER_THREAD ? (uintptr_t)&gt_cuda_thread : 0;
    return ((uintptr_t)context + (owner << 16)) | 1;
}

static bool is_blocking(CUstream stream) {
    unsigned flags = 0;
    if (stream == CU_STREAM_LEGACY || gt_cuda_is_capturing(stream))
        return false;
    if (stream != CU_STREAM_PER_THREAD)
        gt_cuda.stream_flags(stream, &flags);
    return !(flags & CU_STREAM_NON_BLOCKING);
}

bool gt_cuda_joins_other_streams(CUstream stream) {
    return stream == CU_STREAM_LEGACY && has_blocking_stream;
}

GT_COLD static uint32_t learn_stream(CUstream stream) {
    int count = 0;
    gt_cuda.device_count(&count);
    device_count = count;
    CUdevice device = 0;
    if (count != 1 && gt_cuda.stream_device(stream, &device) != CUDA_SUCCESS)
        gt_cuda.current_device(&device);
    unsigned long long number = 0;
    CUresult result = gt_cuda.stream_id(stream, &number);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        number = (uintptr_t)stream;
    else if (result != CUDA_SUCCESS)
        return 0;
    uint32_t id = gt_cuda_queue_of_number(device, (uint32_t)number);
    static _Atomic uint32_t last_device; // plus one
    uint32_t earlier = atomic_exchange(&last_device, (uint32_t)device + 1);
    if (earlier && earlier != (uint32_t)device + 1)
        gt_cupti_forbid_detach("detaching is untried in a process that uses several GPUs");
    if (is_blocking(stream))
        has_blocking_stream = true;
    uint64_t key = key_of(stream);
    pthread_mutex_lock(&streams_lock);
    struct gt_handle_entry *entry = gt_handle_add(&streams, (uintptr_t)stream);
    if (entry)
        entry->id = (uint32_t)device;
    pthread_mutex_unlock(&streams_lock);
    pthread_mutex_lock(&lock);
    gt_id_cache_put(&stream_cache, key, id);
    pthread_mutex_unlock(&lock);
    return id;
}

GT_HOT uint32_t gt_cuda_queue_of_stream(CUstream stream) {
    uint32_t id = gt_id_cache_get(&stream_cache, key_of(stream));
    return id ? id : learn_stream(stream);
}

bool gt_cuda_has_streams(void) {
    return device_count;
}

// A query would spoil an open capture, which any stream may have joined.
bool gt_cuda_device_is_busy(void) {
    CUdevice device = 0;
    bool is_busy = false;
    gt_cuda.current_device(&device);
    pthread_mutex_lock(&streams_lock);
    for (size_t i = 0; i < streams.capacity && !is_busy && !gt_cuda_open_capture_count; i++) {
        CUstream stream = (CUstream)streams.entries[i].key;
        bool is_default = stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
        is_busy = stream && (is_default || streams.entries[i].id == (uint32_t)device) &&
                  gt_cuda.stream_query(stream) == CUDA_ERROR_NOT_READY;
    }
    pthread_mutex_unlock(&streams_lock);
    return is_busy;
}

void gt_cuda_forget_streams(void) {
    gt_cuda_bounds_forget_contexts();
    pthread_mutex_lock(&streams_lock);
    free(streams.entries);
    streams = (struct gt_handle_table){0};
    pthread_mutex_unlock(&streams_lock);
    pthread_mutex_lock(&lock);
    gt_id_cache_clear(&stream_cache);
    pthread_mutex_unlock(&lock);
}

static void forget_stream(CUstream stream) {
    gt_cuda_bound_break(NULL);
    gt_cuda_bounds_forget_streams();
    pthread_mutex_lock(&streams_lock);
    gt_handle_remove(&streams, (uintptr_t)stream);
    pthread_mutex_unlock(&streams_lock);
    pthread_mutex_lock(&lock);
    gt_id_cache_remove(&stream_cache, (uintptr_t)stream);
    pthread_mutex_unlock(&lock);
}

GT_CUDA_HOOK(cuStreamDestroy, (CUstream stream), (stream), (forget_stream(stream), real(stream)))
GT_CUDA_HOOK(cuStreamDestroy_v2, (CUstream stream), (stream), (forget_stream(stream), real(stream)))

bool gt_cuda_ask_if_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    gt_cuda.stream_is_capturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void change_open_captures(int change) {
    pthread_mutex_lock(&streams_lock);
    if (gt_cuda_open_capture_count + change >= 0) // the probe may have missed a beginning
        gt_cuda_open_capture_count += change;
    pthread_mutex_unlock(&streams_lock);
}

CUresult gt_cuda_capture_began(CUresult result) {
    change_open_captures(result == CUDA_SUCCESS);
    return result;
}

static CUresult capture_tried(CUresult result) {
    change_open_captures(-(result != CUDA_SUCCESS));
    return result;
}

static CUresult capture_ended(CUresult result) {
    change_open_captures(-(result == CUDA_SUCCESS ||
                           result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                           result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
    return result;
}

static void capture_coming(void) {
    gt_cuda_bound_break(NULL);
    change_open_captures(1);
    gt_cuda_bounds_forget_streams();
}

#define BEGIN_CAPTURE(call) (capture_coming(), capture_tried(call))

GT_CUDA_HOOK_PAIR(cuStreamBeginCapture, ptsz, (CUstream stream), (stream),
                  BEGIN_CAPTURE(real(stream)))

GT_CUDA_HOOK_PAIR(cuStreamBeginCapture_v2, ptsz, (CUstream stream, CUstreamCaptureMode mode),
                  (stream, mode), BEGIN_CAPTURE(real(stream, mode)))

GT_CUDA_HOOK_PAIR(cuStreamBeginCaptureToGraph, ptsz,
                  (CUstream stream, CUgraph graph, const void *nodes, const void *edges,
                   size_t count, CUstreamCaptureMode mode),
                  (stream, graph, nodes, edges, count, mode),
                  BEGIN_CAPTURE(real(stream, graph, nodes, edges, count, mode)))

GT_CUDA_HOOK_PAIR(cuStreamBeginRecaptureToGraph, ptsz,
                  (CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void *callback,
                   void *data),
                  (stream, mode, graph, callback, data),
                  BEGIN_CAPTURE(real(stream, mode, graph, callback, data)))

GT_CUDA_HOOK_PAIR(cuStreamEndCapture, ptsz, (CUstream stream, CUgraph *graph), (stream, graph),
                  capture_ended(real(stream, graph)))
