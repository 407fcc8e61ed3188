// A test double for the driver and CUPTI as modules.c and sampling.c use them. It shows that their
// logic is right, not that it works on a GPU.
#pragma once

#include <cupti_result.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct standin_module {
    char *cubin;
    size_t size_bytes;
};

struct standin_function { // what a CUfunction points to
    const struct standin_module *module;
};

struct standin_faults {
    CUptiResult enabling;
    uint64_t dropped_count;
    bool has_overflowed;
};

extern struct standin_faults standin_faults;

// The GPU notes these only while sampling runs.
void standin_sample(const struct standin_module *module, char *function, uint64_t offset,
                    const char *reason, uint32_t count);
