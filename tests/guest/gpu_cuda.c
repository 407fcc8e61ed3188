// On whichever driver the loader finds: the stand-in or NVIDIA's.
#include "gpu.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>

#define FUNCTIONS(X)                                                                               \
    X(cuInit)                                                                                      \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuCtxSetCurrent)                                                                             \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleGetFunction)                                                                         \
    X(cuStreamCreate)                                                                              \
    X(cuLaunchKernel)                                                                              \
    X(cuLaunchHostFunc)                                                                            \
    X(cuStreamAddCallback) X(cuEventCreate) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize)
#define DECLARE(name) static __typeof__(&(name)) found_##name;
#define FIND(name) found_##name = (__typeof__(&(name)))dlsym(driver, #name);
#define CU(name, ...) must(found_##name(__VA_ARGS__) == CUDA_SUCCESS, #name)

FUNCTIONS(DECLARE)

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                          ".visible .entry tick(.param .u64 unused) { ret; }\n";
static CUcontext context;
static CUfunction tick;
static CUstream stream;
static CUevent events[LAUNCH_LIMIT];

void gpu_open(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    must(driver, "dlopen");
    FUNCTIONS(FIND)
    CUmodule module;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxSetCurrent, context);
    CU(cuModuleLoadData, &module, ptx);
    CU(cuModuleGetFunction, &tick, module, "tick");
    CU(cuStreamCreate, &stream, 0);
    for (size_t i = 0; i < LAUNCH_LIMIT; i++)
        CU(cuEventCreate, &events[i], 0);
}

void gpu_close(void) {}

static void CUDA_CB run_in_stream(CUstream given, CUresult status, void *data) {
    const struct callback *callback = data;
    must(given == stream && status == CUDA_SUCCESS, "a stream callback's arguments");
    callback->run(callback->data);
}

void gpu_launch(size_t number, const struct callback *callbacks, size_t callback_count) {
    CU(cuLaunchKernel, tick, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&gpu_kernel_ns}, NULL);
    CU(cuEventRecord, events[number], stream);
    for (size_t i = 0; i < callback_count; i++) {
        static struct callback kept[LAUNCH_LIMIT][2];
        kept[number][i] = callbacks[i];
        if (gpu_uses_other_callback)
            CU(cuStreamAddCallback, stream, run_in_stream, &kept[number][i], 0);
        else
            CU(cuLaunchHostFunc, stream, callbacks[i].run, callbacks[i].data);
    }
}

bool gpu_poll(size_t number) {
    return found_cuEventQuery(events[number]) == CUDA_SUCCESS;
}

void gpu_wait(size_t number) {
    CU(cuEventSynchronize, events[number]);
}
