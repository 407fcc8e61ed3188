#include "guest/probes/cuda/driver.h"

#include "guest/probes/cuda/hook.h"
#include "guest/probes/cuda/inspect.h"
#include "guest/probes/cuda/timing.h"
#include "guest/probes/cuda/unknown_calls.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EACH_HOOK(entry)                                                                           \
    for (struct gt_redirect *const *entry = __start_gt_cuda_hooks; /* NOLINT: a declaration */     \
         (entry) != __stop_gt_cuda_hooks; (entry)++)

enum { LIBRARY_LIMIT = 8 };

struct gt_cuda_functions gt_cuda;
bool gt_cuda_gives_names;
GT_HOT_DATA bool gt_cuda_launches_block;
_Alignas(GT_CACHE_LINE_BYTES) GT_HOT_THREAD_LOCAL struct gt_cuda_thread gt_cuda_thread;

static struct gt_loaded driver;
static _Atomic bool is_hooked, has_started, was_initialised, was_checked;
static _Atomic int version_asked;

struct gt_cuda_hook *gt_cuda_hook_named(const char *symbol) {
    EACH_HOOK(entry) {
        if (strcmp((*entry)->symbol, symbol) == 0)
            return (struct gt_cuda_hook *)*entry;
    }
    return NULL;
}

void *gt_cuda_driver_function(const char *name) {
    const struct gt_cuda_hook *hook = gt_cuda_hook_named(name);
    return hook ? hook->redirect.real : gt_loaded_function(&driver, name);
}

static CUresult not_supported(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *function_or_stub(const char *name) {
    void *function = gt_loaded_function(&driver, name);
    return function ? function : (void *)not_supported;
}

static void find_functions(void) {
    gt_cuda = (struct gt_cuda_functions){
        .driver_version = function_or_stub("cuDriverGetVersion"),
        .error_name = function_or_stub("cuGetErrorName"),
        .error_text = function_or_stub("cuGetErrorString"),
        .device_count = function_or_stub("cuDeviceGetCount"),
        .device_name = function_or_stub("cuDeviceGetName"),
        .device_uuid = function_or_stub("cuDeviceGetUuid_v2"),
        .device_attribute = function_or_stub("cuDeviceGetAttribute"),
        .current_context = function_or_stub("cuCtxGetCurrent"),
        .current_device = function_or_stub("cuCtxGetDevice"),
        .stream_device = function_or_stub("cuStreamGetDevice"),
        .stream_id = function_or_stub("cuStreamGetId"),
        .stream_flags = function_or_stub("cuStreamGetFlags"),
        .stream_is_capturing = function_or_stub("cuStreamIsCapturing"),
        .capture_edges = function_or_stub("cuStreamGetCaptureInfo_v3"),
        .capture_nodes = function_or_stub("cuStreamGetCaptureInfo_v2"),
        .stream_query = function_or_stub("cuStreamQuery"),
        .event_query = function_or_stub("cuEventQuery"),
        .event_create = function_or_stub("cuEventCreate"),
        .event_record = function_or_stub("cuEventRecord"),
        .event_elapsed = function_or_stub("cuEventElapsedTime"),
        .context_id = function_or_stub("cuCtxGetId"),
        .exchange_capture_mode = function_or_stub("cuThreadExchangeStreamCaptureMode"),
        .pointer_attributes = function_or_stub("cuPointerGetAttributes"),
        .pool_attribute = function_or_stub("cuMemPoolGetAttribute"),
        .graph_memory_attribute = function_or_stub("cuDeviceGetGraphMemAttribute"),
        .primary_state = function_or_stub("cuDevicePrimaryCtxGetState"),
        .primary_retain = function_or_stub("cuDevicePrimaryCtxRetain"),
        .primary_release = function_or_stub("cuDevicePrimaryCtxRelease_v2"),
        .function_name = function_or_stub("cuFuncGetName"),
        .function_attribute = function_or_stub("cuFuncGetAttribute"),
        .kernel_name = function_or_stub("cuKernelGetName"),
        .kernel_library = function_or_stub("cuKernelGetLibrary"),
        .kernel_attribute = function_or_stub("cuKernelGetAttribute"),
        .graph_flags = function_or_stub("cuGraphExecGetFlags"),
        .graph_nodes = function_or_stub("cuGraphGetNodes"),
        .node_type = function_or_stub("cuGraphNodeGetType"),
        .node_kernel = function_or_stub("cuGraphKernelNodeGetParams_v2"),
        .node_child = function_or_stub("cuGraphChildGraphNodeGetGraph"),
    };
    // The first version's parameters are a prefix of the second's.
    if ((void *)gt_cuda.node_kernel == (void *)not_supported)
        gt_cuda.node_kernel = function_or_stub("cuGraphKernelNodeGetParams");
    gt_cuda_gives_names = (void *)gt_cuda.function_name != (void *)not_supported;
}

static size_t hook_count(void) {
    return (size_t)(__stop_gt_cuda_hooks - __start_gt_cuda_hooks);
}

// On WSL2 libcuda.so.1 is a loader, which passes calls on to a library in the Windows driver's
// folder, and whose cuGetProcAddress hands out that library's functions. Hooking that library too
// would make the loader call the wrappers back.
static int learn_library_behind_loader(const struct gt_loaded *library) {
    EACH_HOOK(entry) {
        struct gt_cuda_hook *hook = (struct gt_cuda_hook *)*entry;
        hook->behind_loader = gt_loaded_function(library, (*entry)->symbol);
        if (!(*entry)->real)
            (*entry)->real = hook->behind_loader;
    }
    return 0;
}

// There libcuda.so is also no link to libcuda.so.1 but a copy, so a program may load both.
static int hook_copy_of_loader(const struct gt_loaded *library) {
    int result = 0;
    EACH_HOOK(entry) {
        struct gt_redirect copy = {(*entry)->symbol, (*entry)->replacement, NULL};
        if ((*entry)->real && result == 0)
            result = gt_redirect_library(library, (struct gt_redirect *[]){&copy}, 1);
    }
    return result;
}

static int hook_another(const struct gt_loaded *library) {
    if (strstr(library->path, "/wsl/drivers/"))
        return learn_library_behind_loader(library);
    if (strstr(library->path, "/wsl/lib/"))
        return hook_copy_of_loader(library);
    gt_note(GT_NOTE_INCOMPLETE, "calls into a second CUDA driver, %s, are not counted",
            library->path);
    return 0;
}

int gt_cuda_driver_hook(const struct gt_loaded *library) {
    static const void *seen[LIBRARY_LIMIT];
    size_t slot = 0;
    while (slot < LIBRARY_LIMIT - 1 && seen[slot] && seen[slot] != library->segments)
        slot++;
    if (seen[slot] == library->segments)
        return 0;
    seen[slot] = library->segments;
    int result;
    if (is_hooked) {
        result = hook_another(library);
    } else {
        driver = *library;
        find_functions();
        gt_cuda_watch_unknown_calls(library);
        is_hooked = true;
        result = gt_redirect_library(library, __start_gt_cuda_hooks, hook_count());
    }
    return result < 0 ? result : 1;
}

bool gt_cuda_driver_is_hooked(void) {
    return is_hooked;
}

void gt_cuda_driver_was_checked(void) {
    was_checked = true;
}

void gt_cuda_note_missed_calls(void) {
    gt_recorder_start();
    gt_record_missed_allocations();
    gt_note(
        GT_NOTE_INCOMPLETE,
        "a library called the CUDA driver before gputally could hook it, as from a constructor, "
        "so any work that it gave is not counted; call gputally_attach there first");
}

// The driver reads the variable in cuInit, as a number.
static void read_launch_blocking(void) {
    const char *text = getenv("CUDA_LAUNCH_BLOCKING");
    gt_cuda_launches_block = text && strtol(text, NULL, 10) == 1;
    if (gt_cuda_launches_block)
        gt_note(GT_NOTE_INFO,
                "CUDA_LAUNCH_BLOCKING=1 makes every launch a wait; unset it to measure");
}

static void start_once(void) {
    gt_recorder_start();
    if (!was_checked) // a call has succeeded, and the probe saw no cuInit
        gt_cuda_note_missed_calls();
    read_launch_blocking();
    has_started = true;
    gt_cuda_timing_prepare();
}

void gt_cuda_driver_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
}

bool gt_cuda_driver_has_started(void) {
    return has_started;
}

uint32_t gt_cuda_hook_define_name(struct gt_cuda_hook *hook) {
    char text[64];
    snprintf(text, sizeof text, "%.*s", gt_cuda_unversioned_length(hook->redirect.symbol),
             hook->redirect.symbol);
    gt_cuda_driver_start();
    return gt_literal(&hook->name, text);
}

// The driver hands out its exported functions, so the address says which version this is.
static CUresult wrap_result(CUresult result, const char *name, void **function, int version,
                            uint64_t flags) {
    if (result != CUDA_SUCCESS || !name || !function || !*function)
        return result;
    if (version > version_asked)
        version_asked = version;
    bool is_per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct gt_redirect *match = NULL;
    EACH_HOOK(entry) {
        const struct gt_cuda_hook *hook = (const struct gt_cuda_hook *)*entry;
        if ((*entry)->replacement == *function)
            return result;
        if (((*entry)->real == *function || hook->behind_loader == *function) &&
            (!match || hook->is_per_thread == is_per_thread))
            match = *entry;
    }
    if (match)
        *function = match->replacement;
    else if (gt_cuda_name_affects_counts(name))
        gt_note(GT_NOTE_INCOMPLETE,
                "this driver's %s is a version that is not counted; update gputally", name);
    return result;
}

int gt_cuda_version_asked(void) {
    return version_asked;
}

static CUresult initialise(CUresult (*real)(unsigned), unsigned flags) {
    CUcontext context = NULL;
    if (!atomic_exchange(&was_checked, true) && gt_cuda.current_context(&context) == CUDA_SUCCESS &&
        context)
        gt_cuda_note_missed_calls();
    CUresult result = real(flags);
    if (result == CUDA_SUCCESS) {
        was_initialised = true;
        gt_cuda_driver_start();
    }
    return result;
}

// CUDA does not work in a child of a process that has initialised it, and a thread that the child
// lacks may hold any of the probe's locks. So the child's calls go straight to the driver.
void gt_cuda_driver_forked(void) {
    gt_cuda_thread.depth += was_initialised;
}

GT_CUDA_HOOK(cuInit, (unsigned flags), (flags), initialise(real, flags))

GT_CUDA_HOOK(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags),
             (name, function, version, flags),
             wrap_result(real(name, function, version, flags), name, function, version, flags))

GT_CUDA_HOOK(cuGetProcAddress_v2,
             (const char *name, void **function, int version, cuuint64_t flags, void *status),
             (name, function, version, flags, status),
             wrap_result(real(name, function, version, flags, status), name, function, version,
                         flags))
