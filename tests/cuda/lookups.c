// Prints what dlsym answers, which must be the same with and without gputally.
#include <dlfcn.h>
#include <stdio.h>

// Exported, so that RTLD_DEFAULT finds this one and RTLD_NEXT the C library's.
int getloadavg(double *averages, int count);
int getloadavg(double *averages, int count) {
    return averages ? count : 0;
}

// Defined only in the preload library, which lies between this program and the C library.
static const char between[] = "gputally_lookup_observer";

int main(void) {
    printf("own first: %d\n", dlsym(RTLD_DEFAULT, "getloadavg") == (void *)getloadavg);
    printf("next differs: %d\n", dlsym(RTLD_NEXT, "getloadavg") != (void *)getloadavg);
    printf("next starts here: %d\n", dlsym(RTLD_NEXT, between) == dlsym(RTLD_DEFAULT, between));
    printf("sees CUDA: %d\n", dlsym(RTLD_DEFAULT, "cuLaunchKernel") != NULL);
    printf("has an error: %d\n", dlerror() != NULL);
    return 0;
}
