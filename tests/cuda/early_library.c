// Launches a kernel from its constructor, which runs before that of a preloaded library. Built with
// LINKED it links the driver; otherwise it looks the functions up once, as the runtime does.
#include "early_library.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>

#ifdef LINKED
#define DRIVER(name) name
#else
static void *driver;
#define DRIVER(name) ((__typeof__(&(name)))dlsym(driver, #name))
#endif

static __typeof__(cuLaunchKernel) *launch;
static CUfunction kernel;

void early_launch(void) {
    launch(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(uint64_t){0}}, NULL);
}

void early_reload(void) {
#ifndef LINKED
    if (driver)
        dlclose(driver);
    driver = dlopen("libcuda.so.1", RTLD_NOW);
#endif
    CUcontext context;
    CUmodule module;
    DRIVER(cuInit)(0);
    DRIVER(cuDevicePrimaryCtxRetain)(&context, 0);
    DRIVER(cuCtxSetCurrent)(context);
    DRIVER(cuModuleLoadData)(&module, "");
    DRIVER(cuModuleGetFunction)(&kernel, module, "early");
    launch = DRIVER(cuLaunchKernel);
}

__attribute__((constructor)) static void start(void) {
    early_reload();
    early_launch();
}
