// The stand-in driver's pool, virtual memory and arrays, for one thread. They give addresses with
// no memory behind them.
#include "standin_driver.h"

#include <stdint.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters): cuda.h gives the signatures

#define POOL_START (UINT64_C(1) << 56)

enum { GRANULE_BYTES = 32 << 20, PAGE_BYTES = 2 << 20, SLOT_COUNT = 4096 };

static struct CUmemPoolHandle_st {
    uint64_t used_bytes, reserved_bytes, most_reserved_bytes;
    size_t sizes[SLOT_COUNT]; // 0 for a free address
} default_pool;
static uint64_t graph_bytes;

static uint64_t new_address(void) {
    static uint64_t last = UINT64_C(1) << 55;
    return last += UINT64_C(1) << 32;
}

static uint64_t in_granules(uint64_t size_bytes) {
    return (size_bytes + GRANULE_BYTES - 1) / GRANULE_BYTES * GRANULE_BYTES;
}

CUmemoryPool standin_pool_of(CUdeviceptr address) {
    return address - POOL_START < SLOT_COUNT ? &default_pool : NULL;
}

void standin_trim_pool(void) {
    if (default_pool.reserved_bytes)
        default_pool.reserved_bytes = in_granules(default_pool.used_bytes);
}

void standin_run_allocation_node(size_t size_bytes) {
    graph_bytes = in_granules(size_bytes);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream) {
    if (standin_captures_allocation(hStream, bytesize))
        return SET(dptr, new_address());
    size_t slot = 0;
    while (default_pool.sizes[slot])
        slot++;
    default_pool.used_bytes += default_pool.sizes[slot] = bytesize;
    if (default_pool.reserved_bytes < default_pool.used_bytes)
        default_pool.reserved_bytes = in_granules(default_pool.used_bytes);
    if (default_pool.most_reserved_bytes < default_pool.reserved_bytes)
        default_pool.most_reserved_bytes = default_pool.reserved_bytes;
    return SET(dptr, POOL_START + slot);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    if (!standin_pool_of(dptr))
        return CUDA_SUCCESS;
    default_pool.used_bytes -= default_pool.sizes[dptr - POOL_START];
    return SET(&default_pool.sizes[dptr - POOL_START], 0);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev) {
    return SET(pool_out, &default_pool);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value) {
    return SET((uint64_t *)value, attr == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH
                                      ? pool->most_reserved_bytes
                                      : pool->reserved_bytes);
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attr, void *value) {
    return SET((uint64_t *)value, graph_bytes);
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
    return SET(&graph_bytes, 0);
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags) {
    return SET(dptr, new_address());
}

CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                         unsigned ElementSizeBytes) {
    *pPitch = (WidthInBytes + 511) / 512 * 512;
    return SET(dptr, new_address());
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    return SET(pp, (void *)new_address());
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *pHandle,
                                const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc,
                                unsigned numMipmapLevels) {
    return SET(pHandle, (CUmipmappedArray)new_address());
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
    return SET(ptr, new_address());
}

// A released handle is reused at once, even where its memory is still mapped.
static CUmemGenericAllocationHandle handle_count;

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags) {
    return size % PAGE_BYTES ? CUDA_ERROR_INVALID_VALUE : SET(handle, ++handle_count);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    handle_count -= handle == handle_count;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    return CUDA_SUCCESS;
}

// NOLINTEND(misc-unused-parameters)
