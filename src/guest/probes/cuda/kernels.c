#include "guest/probes/cuda/kernels.h"

#include "guest/probes/common/shapes.h"
#include "guest/probes/common/table.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/hook.h"
#include "guest/probes/cuda/inspect.h"
#include "guest/probes/cuda/loads.h"
#include "guest/probes/cuda/memory.h"
#include "guest/probes/cuda/queues.h"

#include <pthread.h>
#include <stdlib.h>

enum { ABSENT = -1 };

// Flags in `by_record`. With the second, `number` is the kernel's module.
enum { IS_AMBIGUOUS = 1, AWAITS_LAUNCH = 2 };

struct description {
    int64_t name, device, registers, shared_bytes; // the fields that CUPTI's records have
    int64_t local_bytes, max_threads;
    uint64_t module;
};

// Never held across a driver call: CUPTI takes this lock while it holds locks of the driver's.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gt_handle_table by_description, by_record, names_by_handle;
static struct gt_id_cache handle_cache;
static struct gt_id_cache launch_cache; // by handle and shape, so that a launch looks in one table

static void define_fact(uint32_t kernel, enum gt_fact fact, int64_t value) {
    struct gt_rec_kernel_fact record = {kernel, fact, (uint64_t)value, 0};
    if (value != ABSENT)
        GT_DEFINE(GT_REC_KERNEL_FACT, &record);
}

static void define_launch_facts(uint32_t id, const struct description *kernel) {
    define_fact(id, GT_FACT_LOCAL_BYTES, kernel->local_bytes);
    define_fact(id, GT_FACT_MAX_THREADS, kernel->max_threads);
}

static uint32_t define_kernel(const struct description *kernel) {
    uint32_t id = gt_new_id();
    struct gt_rec_kernel record = {.id = id,
                                   .name = (uint64_t)kernel->name,
                                   .device = (uint64_t)kernel->device,
                                   .module = kernel->module};
    gt_define_shaped_kernel(&record);
    define_fact(id, GT_FACT_REGISTERS, kernel->registers);
    define_fact(id, GT_FACT_SHARED_BYTES, kernel->shared_bytes);
    define_launch_facts(id, kernel);
    return id;
}

static struct gt_handle_entry *entry_for_records(const struct description *kernel) {
    return gt_handle_add(&by_record,
                         gt_hash_bytes(kernel, offsetof(struct description, local_bytes), 0) | 1);
}

static uint32_t id_of(const struct description *kernel) {
    struct gt_handle_entry *entry =
        gt_handle_add(&by_description, gt_hash_bytes(kernel, sizeof *kernel, 0) | 1);
    if (!entry || entry->id)
        return entry ? entry->id : 0;
    struct gt_handle_entry *for_records = entry_for_records(kernel);
    // A record can come before the kernel's first launch has returned.
    if (for_records && for_records->flags & AWAITS_LAUNCH &&
        for_records->number == kernel->module) {
        for_records->flags = 0;
        define_launch_facts(for_records->id, kernel);
        return entry->id = for_records->id;
    }
    entry->id = define_kernel(kernel);
    if (for_records) {
        for_records->flags = for_records->id ? IS_AMBIGUOUS : 0;
        for_records->id = entry->id;
    }
    return entry->id;
}

static const char *noted_name(const void *handle) {
    pthread_mutex_lock(&lock);
    const struct gt_handle_entry *entry = gt_handle_find(&names_by_handle, (uintptr_t)handle);
    const char *name = entry ? entry->pointer : NULL;
    pthread_mutex_unlock(&lock);
    return name;
}

static const char *name_of(void *handle) {
    const char *name = NULL;
    if (gt_cuda.function_name(&name, handle) != CUDA_SUCCESS &&
        gt_cuda.kernel_name(&name, handle) != CUDA_SUCCESS)
        name = noted_name(handle);
    return name ? name : GT_CUDA_NO_NAME;
}

static int64_t attribute(void *handle, CUdevice device, CUfunction_attribute which) {
    int value;
    if (gt_cuda.function_attribute(&value, which, handle) == CUDA_SUCCESS ||
        gt_cuda.kernel_attribute(&value, which, handle, device) == CUDA_SUCCESS)
        return value;
    return ABSENT;
}

__attribute__((cold)) static uint32_t learn_handle(void *handle) {
    CUdevice device = 0;
    gt_cuda.current_device(&device);
    const char *name = name_of(handle);
    struct description kernel = {
        .name = gt_string(name),
        .device = gt_cuda_device_id(device),
        .registers = attribute(handle, device, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .shared_bytes = attribute(handle, device, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .local_bytes = attribute(handle, device, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        .max_threads = attribute(handle, device, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .module = gt_cuda_module_of_kernel(name, handle, 0),
    };
    // With no stack there are no spills to look for.
    if (!kernel.module && kernel.local_bytes > 0)
        kernel.module = gt_cuda_module_in_library(name, handle);
    pthread_mutex_lock(&lock);
    uint32_t id = id_of(&kernel);
    gt_id_cache_put(&handle_cache, (uintptr_t)handle, id);
    pthread_mutex_unlock(&lock);
    return id;
}

uint32_t gt_cuda_kernel_of_handle(void *handle) {
    uint32_t id = handle ? gt_id_cache_get(&handle_cache, (uintptr_t)handle) : 0;
    return id ? id : learn_handle(handle);
}

GT_COLD static uint32_t learn_launch(uint64_t key, void *handle, const CUlaunchConfig *config) {
    uint32_t id = gt_kernel_in_shape(gt_cuda_kernel_of_handle(handle), GT_CUDA_SHAPE_OF(config), 0);
    if (!id || !handle)
        return id;
    pthread_mutex_lock(&lock);
    gt_id_cache_put(&launch_cache, key, id);
    pthread_mutex_unlock(&lock);
    return id;
}

GT_HOT uint64_t gt_cuda_launch_key(void *handle, const CUlaunchConfig *config) {
    uint64_t key = config ? gt_shape_key(0, GT_CUDA_SHAPE_OF(config), (uintptr_t)handle) : 0;
    __builtin_prefetch(&launch_cache.slots[gt_id_cache_slot(key, 0)]);
    return key;
}

GT_HOT uint32_t gt_cuda_kernel_of_launch(uint64_t key, void *handle, const CUlaunchConfig *config) {
    uint32_t id = gt_id_cache_get(&launch_cache, key);
    return id ? id : learn_launch(key, handle, config);
}

struct gt_rec_work gt_cuda_work_of(void *handle, const struct gt_rec_shape *shape, uint32_t stack) {
    uint32_t kernel = gt_cuda_kernel_of_handle(handle);
    uint32_t shaped = gt_kernel_in_shape(kernel, shape, stack);
    return shaped ? (struct gt_rec_work){.subject = shaped}
                  : (struct gt_rec_work){.subject = kernel, .shape = *shape, .stack = stack};
}

void gt_cuda_emit_work(const struct gt_rec_work *work) {
    gt_emit(GT_REC_WORK, work,
            work->matmul  ? GT_FIELD_COUNT(*work)
            : work->stack ? GT_FIELDS_THROUGH(struct gt_rec_work, stack)
            : work->shape.grid[0]
                ? GT_FIELDS_THROUGH(struct gt_rec_work, shape.dynamic_shared_bytes)
                : GT_FIELDS_THROUGH(struct gt_rec_work, kind));
}

uint32_t gt_cuda_kernel_of_record(const char *name, CUdevice device, int registers,
                                  int shared_bytes, bool *is_certain) {
    struct description kernel = {
        gt_string(name), gt_cuda_device_id(device), registers, shared_bytes, ABSENT, ABSENT, 0};
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = entry_for_records(&kernel);
    if (entry && !entry->id) {
        kernel.module = gt_cuda_module_of_kernel(name, NULL, (uint32_t)registers);
        entry->id = define_kernel(&kernel);
        entry->flags = AWAITS_LAUNCH;
        entry->number = kernel.module;
    }
    uint32_t id = entry ? entry->id : 0;
    *is_certain = entry && !(entry->flags & IS_AMBIGUOUS);
    pthread_mutex_unlock(&lock);
    return id;
}

// The driver reuses a handle once its module or context is gone.
static CUresult forget_handles(CUresult result) {
    pthread_mutex_lock(&lock);
    gt_id_cache_clear(&handle_cache);
    gt_id_cache_clear(&launch_cache);
    pthread_mutex_unlock(&lock);
    return result;
}

static CUresult context_ended(CUresult result) {
    gt_cuda_forget_streams();
    return forget_handles(result);
}

#define ENDING_HOOK(symbol, type, call)                                                            \
    GT_CUDA_HOOK_NAMED(_##symbol, #symbol, false, (type ended), (ended),                           \
                       (gt_cuda_forget_streams(), context_ended(call)))

GT_CUDA_HOOK(cuModuleUnload, (CUmodule module), (module),
             forget_handles(GT_CUDA_LOADING(real(module))))
GT_CUDA_HOOK(cuLibraryUnload, (CUlibrary library), (library),
             forget_handles(GT_CUDA_LOADING(real(library))))
ENDING_HOOK(cuCtxDestroy, CUcontext, gt_cuda_destroy_context(real, ended))
ENDING_HOOK(cuCtxDestroy_v2, CUcontext, gt_cuda_destroy_context(real, ended))
ENDING_HOOK(cuCtxDetach, CUcontext, real(ended))
ENDING_HOOK(cuGreenCtxDestroy, void *, real(ended))
ENDING_HOOK(cuDevicePrimaryCtxReset, CUdevice, gt_cuda_end_primary(real, ended, true))
ENDING_HOOK(cuDevicePrimaryCtxReset_v2, CUdevice, gt_cuda_end_primary(real, ended, true))
ENDING_HOOK(cuDevicePrimaryCtxRelease, CUdevice, gt_cuda_end_primary(real, ended, false))
ENDING_HOOK(cuDevicePrimaryCtxRelease_v2, CUdevice, gt_cuda_end_primary(real, ended, false))

GT_CUDA_HOOK(cuFuncLoad, (CUfunction function), (function), GT_CUDA_LOADING(real(function)))

// For drivers that cannot name a function later: saves its name as it is created. With no `text`,
// it takes the name of `alias`.
static CUresult note_name(CUresult result, void *const *handle, const char *text,
                          const void *alias) {
    if (result != CUDA_SUCCESS || gt_cuda_gives_names)
        return result;
    text = text ? text : noted_name(alias);
    char *name = text ? strdup(text) : NULL;
    pthread_mutex_lock(&lock);
    struct gt_handle_entry *entry = gt_handle_add(&names_by_handle, (uintptr_t)*handle);
    // A name that another thread may be reading is replaced only where the handle was reused.
    if (entry && name && (!entry->pointer || strcmp(entry->pointer, name) != 0)) {
        char *stale = entry->pointer;
        entry->pointer = name;
        name = stale;
    }
    pthread_mutex_unlock(&lock);
    free(name);
    return result;
}

GT_CUDA_HOOK(cuModuleGetFunction, (void **function, CUmodule module, const char *name),
             (function, module, name),
             note_name(GT_CUDA_LOADING(real(function, module, name)), function, name, NULL))

GT_CUDA_HOOK(cuLibraryGetKernel, (void **kernel, CUlibrary library, const char *name),
             (kernel, library, name), note_name(real(kernel, library, name), kernel, name, NULL))

GT_CUDA_HOOK(cuKernelGetFunction, (void **function, CUkernel kernel), (function, kernel),
             note_name(gt_cuda_function_made(GT_CUDA_LOADING(real(function, kernel)), function,
                                             kernel),
                       function, NULL, kernel))
