// A stand-in for cuBLAS and cuBLASLt, on the stand-in driver. Its functions launch the kernels that
// their handle names, and compute nothing.
#pragma once

#include <cuda.h>
#include <stdint.h>

struct blas_kernel {
    const char *name; // "fill" for a memset
    uint64_t duration_ns;
};

struct blas_handle {
    int version; // a library ends the program when it is given another's handle
    int pointer_mode;
    CUstream stream;
    struct blas_kernel kernels[4];
};

// A layout or a descriptor of cuBLASLt: each attribute's value.
struct blas_attributes {
    int64_t values[9];
};

enum { BLAS_ALGORITHM = 99, BLAS_INVALID_VALUE = 7 };

#define BLAS_FUNCTIONS(each)                                                                       \
    each(cublasSgemm_v2) each(cublasSgemm_v2_64) each(cublasCgemm_v2) each(cublasSgemv_v2)         \
        each(cublasGemmEx) each(cublasSgemmGroupedBatched) each(cublasLtMatmul)

#define BLAS_DECLARE(name) int name(const struct blas_handle *handle, ...);
BLAS_FUNCTIONS(BLAS_DECLARE)
BLAS_DECLARE(cublasHgemm)                // calls cublasSgemm_v2 with other sizes
BLAS_DECLARE(cublasGemmStridedBatchedEx) // fails unless its last argument is BLAS_ALGORITHM
BLAS_DECLARE(cublasSaxpy_v2)

int cublasGetPointerMode_v2(const struct blas_handle *handle, int *mode);
int cublasLtMatrixLayoutGetAttribute(const struct blas_attributes *layout, int attribute,
                                     void *value, size_t size, size_t *written);
int cublasLtMatmulDescGetAttribute(const struct blas_attributes *operation, int attribute,
                                   void *value, size_t size, size_t *written);
