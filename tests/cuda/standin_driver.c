// A stand-in for libcuda with two devices. Work takes time on its stream and computes nothing.
// Built with STANDIN_OLD_DRIVER it cannot name functions, like drivers before 12.3. A kernel named
// "trap" faults. With STANDIN_FROZEN set, correlation ids stop at 8, as a thread's can with CUPTI
// 13.0.
#include "standin_driver.h"

#include "shared/base/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The per-thread twins of these have no declarations in cuda.h.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { DEVICE_COUNT = 2, POOL_SIZE = 512, WORK_NS = 2000, ARENA_BYTES = 1 << 23 };
enum { SLOW_NS = 100000000, DRIVER_WORK_US = 200, STAGED_BYTES = 2 << 20, ADDRESS_COUNT = 4096 };

struct CUctx_st {
    CUdevice device;
    _Atomic int reference_count;
};

struct CUevent_st {
    uint64_t fires_ns;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[DEVICE_COUNT] = {{0, 0}, {1, 0}};
static struct CUstream_st streams[POOL_SIZE] = {{.number = 7}, {.number = 8, .device = 1}};
static _Atomic size_t stream_count = DEVICE_COUNT;
static _Atomic uint32_t correlation_count;
static _Thread_local CUcontext current;
static _Thread_local CUstream own_stream;
static const struct standin_tool *_Atomic tool;
static _Atomic int submitting_count;
static char device_memory[ARENA_BYTES + ADDRESS_COUNT], pinned_memory[ARENA_BYTES];
static bool is_initialised;
static _Atomic bool is_slow_work_unseen, has_faulted;

void *standin_new_object(size_t size_bytes) {
    static _Alignas(16) char pool[1 << 20];
    static _Atomic size_t used_bytes;
    return pool + atomic_fetch_add(&used_bytes, (size_bytes + 15) / 16 * 16);
}

void standin_set_tool(const struct standin_tool *new_tool) {
    if (standin_is_capturing() || (!new_tool && submitting_count))
        abort();
    for (size_t i = 0; i < stream_count; i++)
        while (gt_now_ns() < streams[i].busy_until_ns)
            usleep(50);
    usleep(DRIVER_WORK_US);
    if (!tool)
        correlation_count = 0;
    tool = new_tool;
}

CUresult cuInit(unsigned Flags) {
    return SET(&is_initialised, !Flags);
}

CUresult cuDriverGetVersion(int *driverVersion) {
    return SET(driverVersion, CUDA_VERSION);
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    return SET(pStr, error == CUDA_ERROR_LAUNCH_FAILED   ? "CUDA_ERROR_LAUNCH_FAILED"
                     : error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
                                                         : NULL);
}

CUresult cuDeviceGetCount(int *count) {
    return is_initialised ? SET(count, DEVICE_COUNT) : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    strncpy(name, dev ? "Stand-in B" : "Stand-in A", (size_t)len);
    return CUDA_SUCCESS;
}

CUresult get_uuid(CUuuid *uuid, CUdevice device) __asm__("cuDeviceGetUuid_v2");

CUresult get_uuid(CUuuid *uuid, CUdevice device) {
    return device < DEVICE_COUNT ? SET(uuid, (CUuuid){{(char)(1 + device)}})
                                 : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    contexts[dev].reference_count++;
    return SET(pctx, &contexts[dev]);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    contexts[dev].reference_count--;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) {
    *flags = 0;
    return SET(active, contexts[dev].reference_count > 0);
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    return SET(&current, ctx);
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    return ctx || current ? SET(ctxId, (uintptr_t)(ctx ? ctx : current))
                          : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    const struct standin_tool *told = tool;
    if (told)
        told->on_context_asked();
    return SET(pctx, current);
}

CUresult cuCtxGetDevice(CUdevice *device) {
    return current ? SET(device, current->device) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    usleep(DRIVER_WORK_US);
    return SET(module, (CUmodule)image);
}

// The latest function's handle is reused once a module has been unloaded.
static _Thread_local CUfunction latest_function, free_function;

CUresult cuModuleUnload(CUmodule hmod) {
    (void)hmod;
    return SET(&free_function, latest_function);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    *hfunc = latest_function = free_function ? free_function : standin_new_object(sizeof **hfunc);
    free_function = NULL;
    strncpy((*hfunc)->name, name, sizeof(*hfunc)->name - 1);
    return hmod ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

#ifndef STANDIN_OLD_DRIVER
CUresult cuFuncGetName(const char **name, CUfunction hfunc) {
    return SET(name, hfunc->name);
}
#endif

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    return SET(pi, hfunc && attrib == CU_FUNC_ATTRIBUTE_NUM_REGS ? STANDIN_REGISTERS : 0);
}

// Allocations overlap, and differ only enough to have addresses of their own.
CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    static _Atomic size_t count;
    usleep(DRIVER_WORK_US);
    return bytesize > ARENA_BYTES ? CUDA_ERROR_OUT_OF_MEMORY
                                  : SET(dptr, (uintptr_t)device_memory + count++ % ADDRESS_COUNT);
}

CUresult cuMemAllocHost(void **pp, size_t bytesize) {
    return bytesize > ARENA_BYTES ? CUDA_ERROR_OUT_OF_MEMORY : SET(pp, pinned_memory);
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr) {
    CUmemoryPool pool = standin_pool_of(ptr);
    bool is_on_device = pool || ptr - (uintptr_t)device_memory < sizeof device_memory;
    for (unsigned i = 0; i < numAttributes; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
            *(CUmemoryPool *)data[i] = pool;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)data[i] = current->device;
        else if (attributes[i] != CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            return CUDA_ERROR_NOT_SUPPORTED;
        else
            *(unsigned *)data[i] = is_on_device ? CU_MEMORYTYPE_DEVICE
                                   : ptr - (uintptr_t)pinned_memory < ARENA_BYTES
                                       ? CU_MEMORYTYPE_HOST
                                       : 0;
    }
    return CUDA_SUCCESS;
}

// ---- Streams and events ----

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    size_t index = stream_count++;
    streams[index] = (struct CUstream_st){.number = (uint32_t)index + 11,
                                          .device = current->device,
                                          .is_blocking = !(Flags & CU_STREAM_NON_BLOCKING)};
    return SET(phStream, &streams[index]);
}

CUstream standin_resolve(CUstream stream) {
    if (stream == CU_STREAM_PER_THREAD && !own_stream)
        cuStreamCreate(&own_stream, 0);
    if (stream == CU_STREAM_PER_THREAD)
        return own_stream;
    return !stream || stream == CU_STREAM_LEGACY ? &streams[current->device] : stream;
}

static CUstream per_thread(CUstream stream) {
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static uint64_t busy_until_ns(CUstream stream) {
    pthread_mutex_lock(&lock);
    uint64_t until_ns = stream->busy_until_ns;
    pthread_mutex_unlock(&lock);
    return until_ns;
}

// However late the host comes to ask, it finds slow work unfinished the first time.
static CUresult readiness(uint64_t ready_ns) {
    if (atomic_exchange(&is_slow_work_unseen, false))
        return CUDA_ERROR_NOT_READY;
    return gt_now_ns() < ready_ns ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult await(uint64_t ready_ns) {
    while (readiness(ready_ns) != CUDA_SUCCESS)
        usleep(50);
    return has_faulted ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId) {
    return SET(streamId, standin_resolve(hStream)->number);
}

CUresult cuStreamGetFlags(CUstream hStream, unsigned *flags) {
    return SET(flags, standin_resolve(hStream)->is_blocking ? 0 : CU_STREAM_NON_BLOCKING);
}

CUresult cuStreamQuery(CUstream hStream) {
    return readiness(busy_until_ns(standin_resolve(hStream)));
}

CUresult cuStreamSynchronize(CUstream hStream) {
    return await(busy_until_ns(standin_resolve(hStream)));
}

CUresult cuCtxSynchronize(void) {
    for (size_t i = 0; i < stream_count; i++)
        await(busy_until_ns(&streams[i]));
    standin_trim_pool();
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    if (dptr)
        usleep(DRIVER_WORK_US);
    return dptr ? cuCtxSynchronize() : CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p) {
    return cuMemFree((uintptr_t)p);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    (void)Flags;
    return SET(phEvent, standin_new_object(sizeof **phEvent));
}

CUresult cuEventDestroy(CUevent hEvent) {
    return hEvent ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

// The legacy stream waits for each blocking one, and then each of those waits for it.
static void join_blocking_streams(CUstream legacy) {
    pthread_mutex_lock(&lock);
    for (int pass = 0; pass < 2; pass++)
        for (CUstream other = streams; other < streams + stream_count; other++) {
            CUstream waiter = pass ? other : legacy, awaited = pass ? legacy : other;
            if (other->is_blocking && waiter->busy_until_ns < awaited->busy_until_ns)
                waiter->busy_until_ns = awaited->busy_until_ns;
        }
    pthread_mutex_unlock(&lock);
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    if (standin_resolve(hStream) < streams + DEVICE_COUNT)
        join_blocking_streams(standin_resolve(hStream));
    uint64_t now_ns = gt_now_ns(), until_ns = busy_until_ns(standin_resolve(hStream));
    if (standin_resolve(hStream)->capture) // it would become a node, which no test wants
        abort();
    return SET(&hEvent->fires_ns, until_ns > now_ns ? until_ns : now_ns);
}

CUresult elapsed(float *time_ms, CUevent start, CUevent end) __asm__("cuEventElapsedTime");

CUresult elapsed(float *time_ms, CUevent start, CUevent end) {
    return gt_now_ns() < end->fires_ns
               ? CUDA_ERROR_NOT_READY
               : SET(time_ms, (float)(end->fires_ns - start->fires_ns) / 1e6F);
}

CUresult cuEventQuery(CUevent hEvent) {
    return readiness(hEvent->fires_ns);
}

CUresult cuEventSynchronize(CUevent hEvent) {
    return await(hEvent->fires_ns);
}

// ---- Work ----

static void run(const struct CUgraphNode_st *node, CUstream stream, struct standin_work work) {
    if (node->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        work.graph = 1;
        for (size_t i = 0; i < node->child->count; i++)
            run(&node->child->nodes[i], stream, work);
    } else if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        standin_run_allocation_node(node->size_bytes);
    } else if (!node->is_disabled) {
        work.kernel = node->function ? node->function->name : NULL;
        work.is_fill = node->type == CU_GRAPH_NODE_TYPE_MEMSET;
        has_faulted |= work.kernel && strcmp(work.kernel, "trap") == 0;
        work.size_bytes = node->size_bytes;
        work.start_ns = gt_now_ns();
        if (work.start_ns < stream->busy_until_ns)
            work.start_ns = stream->busy_until_ns;
        stream->busy_until_ns = work.end_ns = work.start_ns + WORK_NS + node->duration_ns;
        if (node->duration_ns >= SLOW_NS)
            is_slow_work_unseen = true;
        if (work.kernel)
            standin_log_kernel(&work);
        if (tool)
            tool->on_work(&work);
    }
}

CUresult standin_submit(CUstream given, struct CUgraphNode_st node) {
    CUstream stream = standin_resolve(given);
    if (stream->capture)
        return SET(&stream->capture->nodes[stream->capture->count++], node);
    submitting_count++;
    struct standin_work work = {.executable = node.child,
                                .correlation = ++correlation_count,
                                .device = (uint32_t)stream->device,
                                .stream = stream->number};
    if (getenv("STANDIN_FROZEN") && work.correlation > 8)
        work.correlation = 8;
    if (tool)
        tool->on_call(work.correlation);
    pthread_mutex_lock(&lock);
    run(&node, stream, work);
    pthread_mutex_unlock(&lock);
    submitting_count--;
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    return blocking && *blocking == '1' ? cuStreamSynchronize(stream) : CUDA_SUCCESS;
}

// Every test kernel's first parameter is how long it takes.
CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    if (!gridDimX || !gridDimY || !gridDimZ || blockDimX * blockDimY * blockDimZ > 1024 ||
        sharedMemBytes || extra)
        return CUDA_ERROR_INVALID_VALUE;
    return standin_submit(hStream,
                          (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_KERNEL,
                                                  .function = f,
                                                  .grid_x = gridDimX,
                                                  .block_x = blockDimX,
                                                  .duration_ns = *(uint64_t *)*kernelParams});
}

CUresult cuLaunchKernel_ptsz(CUfunction f, unsigned x, unsigned y, unsigned z, unsigned block_x,
                             unsigned block_y, unsigned block_z, unsigned shared_bytes,
                             CUstream stream, void **values, void **extra) {
    return cuLaunchKernel(f, x, y, z, block_x, block_y, block_z, shared_bytes, per_thread(stream),
                          values, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra) {
    return cuLaunchKernel(f, config->gridDimX, 1, 1, config->blockDimX, 1, 1, 0, config->hStream,
                          kernelParams, extra);
}

CUresult cuStreamSynchronize_ptsz(CUstream stream) {
    return cuStreamSynchronize(per_thread(stream));
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream) {
    (void)dstDevice, (void)ui;
    return standin_submit(
        hStream, (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_MEMSET, .size_bytes = N * 4});
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    memcpy(dstHost, (void *)srcDevice, ByteCount);
    standin_submit(hStream, (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_MEMCPY,
                                                    .size_bytes = ByteCount});
    return dstHost == pinned_memory ? CUDA_SUCCESS : cuStreamSynchronize(hStream);
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    cuMemcpyDtoHAsync(dstHost, srcDevice, ByteCount, NULL);
    return cuStreamSynchronize(NULL);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    (void)dstDevice, (void)srcDevice;
    return standin_submit(hStream, (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_MEMCPY,
                                                           .size_bytes = ByteCount});
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    if (srcHost != pinned_memory && ByteCount > STAGED_BYTES)
        cuStreamSynchronize(hStream);
    return cuMemcpyDtoDAsync(dstDevice, 0, ByteCount, hStream);
}

// ---- Calls of later drivers, under labels since only later headers declare them ----

CUresult later_copy(CUdeviceptr to, CUdeviceptr from, size_t size, void *kind,
                    CUstream stream) __asm__("cuMemcpyWithAttributesAsync");

CUresult later_copy(CUdeviceptr to, CUdeviceptr from, size_t size, void *kind, CUstream stream) {
    return kind ? cuMemcpyDtoDAsync(to, from, size, stream) : CUDA_ERROR_INVALID_VALUE;
}

// Succeeds only if all its arguments arrive.
CUresult cuLaunchKernel_v9(long a, long b, long c, long d, long e, long f, long g, long h, long i,
                           long j, long k, long l) {
    return a + b + c + d + e + f + g + h + i + j + k + l == 78 ? CUDA_SUCCESS
                                                               : CUDA_ERROR_INVALID_VALUE;
}

// ---- Lookups ----

// Only the calls that the probe wraps need be here; the test program finds the rest with dlsym.
CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus) {
    (void)cudaVersion, (void)symbolStatus;
    bool is_per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (strcmp(symbol, "cuLaunchKernel") == 0)
        return SET(pfn, is_per_thread ? (void *)cuLaunchKernel_ptsz : (void *)cuLaunchKernel);
    if (strcmp(symbol, "cuStreamSynchronize") == 0)
        return SET(pfn,
                   is_per_thread ? (void *)cuStreamSynchronize_ptsz : (void *)cuStreamSynchronize);
    if (strcmp(symbol, "cuGetProcAddress") == 0)
        return SET(pfn, (void *)cuGetProcAddress);
    return SET(pfn, NULL);
}
