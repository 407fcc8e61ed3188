// The trace's ids for kernels. Functions with the same name and resource usage share an id.
#pragma once

#include "shared/format/records.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#define GT_CUDA_NO_NAME "unnamed CUDA kernel"

// The shape in any of the driver's launch structs, which share these names.
#define GT_CUDA_SHAPE_OF(launch)                                                                   \
    (&(struct gt_rec_shape){{(launch)->gridDimX, (launch)->gridDimY, (launch)->gridDimZ},          \
                            {(launch)->blockDimX, (launch)->blockDimY, (launch)->blockDimZ},       \
                            (launch)->sharedMemBytes})

// `handle` is a CUfunction or a CUkernel that the driver has just accepted, and so has loaded.
uint32_t gt_cuda_kernel_of_handle(void *handle);

// Call before the driver, whose time then hides the cache miss of looking the key up.
uint64_t gt_cuda_launch_key(void *handle, const CUlaunchConfig *config);

// The id of that kernel in the launch's shape, or 0 (shapes.h).
uint32_t gt_cuda_kernel_of_launch(uint64_t key, void *handle, const CUlaunchConfig *config);

// The record of a launch, which spells its shape out only where that has no id.
struct gt_rec_work gt_cuda_work_of(void *handle, const struct gt_rec_shape *shape, uint32_t stack);
void gt_cuda_emit_work(const struct gt_rec_work *work);

// For CUPTI's records. `is_certain` is false where several different kernels match the arguments.
uint32_t gt_cuda_kernel_of_record(const char *name, CUdevice device, int registers,
                                  int shared_bytes, bool *is_certain);
