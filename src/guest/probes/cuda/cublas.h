// Under --roofline, wraps the matmuls of cuBLAS and cuBLASLt, so that the kernels which a call
// launches are recorded with its sizes and types.
#pragma once

#include "guest/probes/common/redirect.h"

// Call for each loaded libcublas and libcublasLt, with the loader's lock held. Returns whether it
// is newly hooked.
bool gt_cublas_hook(const struct gt_loaded *library);
