// One cubin: the machine code of some functions, for one architecture.
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

// Figures that the cubin does not give are GT_UNKNOWN.
struct gt_function {
    const char *name;
    bool is_kernel; // otherwise a device function, compiled apart from its callers
    int64_t registers;
    int64_t local_bytes;  // a thread's stack: local arrays and spills, with those of its callees
    int64_t shared_bytes; // static, for each block
    int64_t spill_instructions;
    int64_t max_threads; // in a block, from __launch_bounds__
    uint32_t code_bytes;
    GT_VEC(uint32_t) spill_offsets; // ascending
};

struct gt_cubin {
    uint32_t architecture; // 90 for sm_90
    char variant;          // 'a' for sm_90a, 'f' for sm_100f, or 0
    const void *data;
    size_t size_bytes;
    GT_VEC(struct gt_function) functions; // by name
    struct gt_cubin_index *index;
};

// Reads `data` in place, so that must outlive the cubin.
int gt_cubin_open(const void *data, size_t size_bytes, struct gt_cubin **cubin,
                  struct gt_error *error);
void gt_cubin_close(struct gt_cubin *cubin);

const struct gt_function *gt_cubin_find(const struct gt_cubin *cubin, const char *name);
