// Runs one of cublas_scenarios.c. Built with SCENARIOS it opens them, and cuBLAS, as Python would.
#include <dlfcn.h>

int run_cublas_scenario(const char *name);

int main(int count, char **words) {
#ifdef SCENARIOS
    void *library = dlopen(SCENARIOS, RTLD_NOW | RTLD_LOCAL);
    __typeof__(run_cublas_scenario) *run = dlsym(library, "run_cublas_scenario");
    if (dlsym(RTLD_DEFAULT, "cublasSgemm_v2"))
        return 98;
#else
    __typeof__(run_cublas_scenario) *run = run_cublas_scenario;
#endif
    return count == 2 ? run(words[1]) : 97;
}
