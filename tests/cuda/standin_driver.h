// What the stand-in driver's files share.
#pragma once

#include "standin.h"

#include <cuda.h>
#include <stdbool.h>

#define SET(result, value) (*(result) = (value), CUDA_SUCCESS)

enum { NODE_LIMIT = 32 };

struct CUfunc_st {
    char name[64];
};

struct CUgraphNode_st {
    CUgraphNodeType type;
    CUfunction function;
    unsigned grid_x, block_x;
    uint64_t duration_ns, size_bytes;
    CUgraph child;
    bool is_disabled;
};

struct CUgraph_st {
    struct CUgraphNode_st nodes[NODE_LIMIT];
    size_t count;
};

struct CUstream_st {
    uint32_t number;
    CUdevice device;
    uint64_t busy_until_ns;
    CUgraph capture;
    bool is_blocking;
};

#pragma GCC visibility push(hidden)

// Objects last as long as the process, so tests need not destroy them.
void *standin_new_object(size_t size_bytes);
CUstream standin_resolve(CUstream stream); // a default stream's handle gives that stream
CUresult standin_submit(CUstream given, struct CUgraphNode_st node); // runs or captures it

bool standin_is_capturing(void); // on any stream
bool standin_captures_allocation(CUstream stream, size_t size_bytes);

CUmemoryPool standin_pool_of(CUdeviceptr address); // or NULL
void standin_trim_pool(void);
void standin_run_allocation_node(size_t size_bytes);

void standin_log_kernel(const struct standin_work *work); // the caller holds the streams' lock

#pragma GCC visibility pop
