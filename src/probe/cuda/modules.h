// What modules.c shares with its side files and with the sampler.
#pragma once

#include "probe/cuda/inspect.h"

// A function of the driver or of CUPTI, with the type that its header declares; or NULL.
#define GT_LOOK_UP(finder, name) ((__typeof__(name) *)finder(#name))

// Never 0, and the same for the same code in every process.
uint64_t gt_cuda_module_id(const void *cubin, size_t size_bytes);

// Leaves a copy in the recording's folder for the packer (binary/digest.h), where there is room.
void gt_cuda_module_save(uint64_t module, const void *cubin, size_t size_bytes);
