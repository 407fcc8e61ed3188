#include "standin_cublas.h"

#include "cuda/scenario.h"

#include <stdarg.h>

static int run(const struct blas_handle *handle) {
    if (!handle)
        return BLAS_INVALID_VALUE;
    if (handle->version != VERSION)
        abort();
    for (const struct blas_kernel *kernel = handle->kernels; kernel->name; kernel++) {
        CUfunction function;
        CU(cuModuleGetFunction, &function, (CUmodule)ptx, kernel->name);
        if (strcmp(kernel->name, "fill") == 0)
            CU(cuMemsetD32Async, 0, 0, 1, handle->stream);
        else
            launch(function, kernel->duration_ns, handle->stream);
    }
    return 0;
}

#define DEFINE(name)                                                                               \
    int name(const struct blas_handle *handle, ...) {                                              \
        return run(handle);                                                                        \
    }

BLAS_FUNCTIONS(DEFINE)
DEFINE(cublasSaxpy_v2)

int cublasHgemm(const struct blas_handle *handle, ...) {
    int (*inner)(const struct blas_handle *, ...) = dlsym(RTLD_DEFAULT, "cublasSgemm_v2");
    const float one = 1;
    return inner(handle, 0, 0, 1, 1, 1, &one, NULL, 1, NULL, 1, &one, NULL, 1);
}

int cublasGemmStridedBatchedEx(const struct blas_handle *handle, ...) {
    va_list rest;
    va_start(rest, handle);
    int last = 0;
    for (int i = 1; i < 23; i++)
        last = (int)va_arg(rest, intptr_t);
    va_end(rest);
    return last == BLAS_ALGORITHM ? run(handle) : BLAS_INVALID_VALUE;
}

int cublasGetPointerMode_v2(const struct blas_handle *handle, int *mode) {
    if (handle->version != VERSION)
        abort();
    *mode = handle->pointer_mode;
    return 0;
}

int cublasLtMatmulDescGetAttribute(const struct blas_attributes *operation, int attribute,
                                   void *value, size_t size, size_t *written) {
    memcpy(value, &operation->values[attribute], *written = size);
    return 0;
}

int cublasLtMatrixLayoutGetAttribute(const struct blas_attributes *layout, int attribute,
                                     void *value, size_t size, size_t *written) {
    memcpy(value, &layout->values[attribute], *written = size);
    return 0;
}
