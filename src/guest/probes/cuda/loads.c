#include "guest/probes/cuda/loads.h"

#include "guest/probes/common/table.h"
#include "guest/probes/cuda/cupti_callbacks.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/hook.h"
#include "guest/probes/cuda/modules.h"

#include <elf.h>
#include <pthread.h>
#include <string.h>

// Never held across a driver call.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table images; // by a library, and by its modules and functions

static void *image_of(const void *handle) {
    pthread_mutex_lock(&lock);
    const struct gt_handle_entry *entry =
        handle ? gt_handle_find(&images, (uintptr_t)handle) : NULL;
    void *image = entry ? entry->pointer : NULL;
    pthread_mutex_unlock(&lock);
    return image;
}

// A NULL image clears the entry, since the driver reuses handles.
static void set_image(const void *handle, const void *image) {
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = image ? gt_handle_add(&images, (uintptr_t)handle)
                                          : gt_handle_find(&images, (uintptr_t)handle);
    if (entry)
        entry->pointer = (void *)image;
    pthread_mutex_unlock(&lock);
}

static void *image_of_kernel(CUkernel kernel) {
    CUlibrary library = NULL;
    return gt_cuda.kernel_library(&library, kernel) == CUDA_SUCCESS ? image_of(library) : NULL;
}

CUresult gt_cuda_function_made(CUresult result, void *const *function, CUkernel kernel) {
    if (result == CUDA_SUCCESS && gt_wants(GT_WANT_TIMES_LATER))
        set_image(*function, image_of_kernel(kernel));
    return result;
}

uint64_t gt_cuda_module_in_library(const char *name, void *handle) {
    if (!gt_wants(GT_WANT_TIMES_LATER))
        return 0;
    void *image = image_of_kernel(handle);
    CUfunction function = handle;
    CUmodule module = gt_cuda_module_of_function(&function);
    image = image ? image : image_of(function);
    image = image ? image : image_of(module);
    return image && module ? gt_cuda_module_in_image(name, function, image) : 0;
}

// A cubin ends with one of its two tables of headers.
static size_t size_of_cubin(const void *cubin) {
    Elf64_Ehdr file;
    memcpy(&file, cubin, sizeof file);
    size_t sections_end = file.e_shoff + (size_t)file.e_shnum * file.e_shentsize;
    size_t segments_end = file.e_phoff + (size_t)file.e_phnum * file.e_phentsize;
    return sections_end > segments_end ? sections_end : segments_end;
}

static CUresult library_made(CUresult result, const CUlibrary *library, const void *image) {
    if (result != CUDA_SUCCESS)
        return result;
    // The program may free a cubin that it made at run time, so that is read now.
    bool is_cubin = image && strncmp(image, ELFMAG, SELFMAG) == 0;
    if (is_cubin && gt_wants(GT_WANT_TIMES_LATER) && !gt_cuda_watches_all_modules())
        gt_cuda_module_loaded(image, size_of_cubin(image));
    set_image(*library, is_cubin ? NULL : image);
    return result;
}

#define LIBRARY_HOOK(symbol, image)                                                                \
    GT_CUDA_HOOK(symbol,                                                                           \
                 (CUlibrary * library, const void *source, void *jit_options, void *jit_values,    \
                  unsigned jit_count, void *options, void *values, unsigned count),                \
                 (library, source, jit_options, jit_values, jit_count, options, values, count),    \
                 library_made(GT_CUDA_LOADING(real(library, source, jit_options, jit_values,       \
                                                   jit_count, options, values, count)),            \
                              library, image))

LIBRARY_HOOK(cuLibraryLoadData, source)
LIBRARY_HOOK(cuLibraryLoadFromFile, NULL)

static CUresult module_found(CUresult result, const CUmodule *module, CUlibrary library) {
    if (result == CUDA_SUCCESS)
        set_image(*module, image_of(library));
    return result;
}

GT_CUDA_HOOK(cuLibraryGetModule, (CUmodule * module, CUlibrary library), (module, library),
             module_found(GT_CUDA_LOADING(real(module, library)), module, library))

static void module_coming(void) {
    gt_cuda_module_loaded(NULL, 0);
    gt_cuda_watch_modules(1);
}

static CUresult module_made(CUresult result, const CUmodule *module) {
    gt_cuda_watch_modules(-1);
    if (result == CUDA_SUCCESS) {
        gt_cuda_module_handle(*module);
        set_image(*module, NULL);
    }
    return result;
}

#define MODULE_HOOK(symbol)                                                                        \
    GT_CUDA_HOOK(symbol, (CUmodule * module, const void *source), (module, source),                \
                 (module_coming(), module_made(GT_CUDA_LOADING(real(module, source)), module)))

MODULE_HOOK(cuModuleLoad)
MODULE_HOOK(cuModuleLoadData)
MODULE_HOOK(cuModuleLoadFatBinary)

GT_CUDA_HOOK(cuModuleLoadDataEx,
             (CUmodule * module, const void *source, unsigned count, void *options, void *values),
             (module, source, count, options, values),
             (module_coming(),
              module_made(GT_CUDA_LOADING(real(module, source, count, options, values)), module)))
