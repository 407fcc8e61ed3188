// Names short enough for a table that still tell kernels apart.
// Every string returned is new.
#pragma once

#include "shared/base/pattern.h"

#include <stdbool.h>
#include <stddef.h>

// "vectorized_elementwise<add>" for PyTorch's at::native::vectorized_elementwise_kernel<4,
// at::native::CUDAFunctor_add<c10::Half>, ...>, and "tick" for tick(float*). Takes either a mangled
// or a readable name.
char *gt_short_name(const char *name);

// Where several of `short_names` are equal, extends each by what sets its full name apart.
void gt_tell_apart(char **short_names, char *const *full_names, size_t count);

// The operation that a debug label stands for, without the tensor or layer that it ran on.
char *gt_label_operation(const char *label);

// Whether a kernel is one of NCCL's or RCCL's, whose time is mostly spent waiting for other ranks.
bool gt_is_collective(const char *name);

// Whether it is one of the closed kernels of cuBLAS, cuDNN or rocBLAS.
bool gt_is_vendor_kernel(const char *name);
