// cuBLAS's entry points that multiply matrices, and how to read a product from their arguments.
#pragma once

#include "guest/probes/common/redirect.h"

#include <library_types.h>
#include <stdint.h>

enum { GT_CUBLAS_ARGUMENT_LIMIT = 24 };

struct gt_cublas_entry {
    const char *symbol;
    const char *parameters; // a letter for each; cublas_calls.c has the key
    cudaDataType operand_type, result_type, scale_type; // unless an argument gives them
    bool is_wide;                                       // its sizes have 64 bits
};

extern const struct gt_cublas_entry gt_cublas_entries[];
extern const size_t gt_cublas_entry_count;

// One library's own functions, since handles mean nothing to another version. Any may be NULL.
struct gt_cublas_getters {
    int (*pointer_mode)(uint64_t handle, int *mode);
    int (*layout)(uint64_t layout, int attribute, void *value, size_t size, size_t *written);
    int (*operation)(uint64_t operation, int attribute, void *value, size_t size, size_t *written);
};

struct gt_cublas_getters gt_cublas_getters_of(const struct gt_loaded *library);

// The id of the GT_REC_MATMUL that a call is about to compute, or 0 where that is unknown.
uint32_t gt_cublas_matmul_of(const struct gt_cublas_entry *entry,
                             const struct gt_cublas_getters *getters, const uint64_t *arguments);
