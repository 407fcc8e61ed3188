// What modules.c shares with its side files and with the sampler.
#pragma once

#include "probe/cuda/inspect.h"

// A function of the driver or of CUPTI, with the type that its header declares; or NULL.
#define GT_LOOK_UP(finder, name) ((__typeof__(name) *)finder(#name))

// The module that CUPTI's samples know by this checksum, or 0.
uint64_t gt_cuda_module_of_checksum(uint64_t checksum);

// Leaves a copy in the recording's folder for the packer (binary/digest.h), where there is room.
void gt_cuda_module_save(uint64_t module, const void *cubin, size_t size_bytes);
