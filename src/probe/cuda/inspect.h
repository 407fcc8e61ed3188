// Looks inside kernels: what modules say of spills (modules.c) and where the time goes
// (sampling.c).
#pragma once

#include <cuda.h>
#include <stddef.h>
#include <stdint.h>

// A function of the CUPTI or the driver that is in use, unwrapped; NULL where it has none.
void *gt_cupti_function(const char *name);
void *gt_cuda_driver_function(const char *name);

// From CUPTI's resource callbacks, on the program's thread. `cubin` lasts only for the call.
void gt_cuda_module_loaded(const void *cubin, size_t size_bytes);
void gt_cuda_module_unloading(CUcontext context);
void gt_cuda_context_ending(CUcontext context);

// The rest is called only where GT_WANT_SAMPLES holds. `context_created` comes from CUPTI's
// resource callback, `changed` from the thread that starts or ends a capture (and once at the
// start where timing is on from the first), and `collect` from the collector thread every few
// tenths of a second and at each flush.
void gt_cuda_sampling_context_created(CUcontext context);
void gt_cuda_sampling_changed(int is_on);
void gt_cuda_sampling_collect(void);
