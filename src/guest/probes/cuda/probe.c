// The CUDA probe's entry: watches for the driver, CUPTI and cuBLAS as the program loads them.
#include "guest/recorder/probe.h"
#include "guest/probes/cuda/cublas.h"
#include "guest/probes/cuda/cupti_yield.h"
#include "guest/probes/cuda/driver.h"
#include "guest/probes/cuda/hook.h"
#include "guest/probes/cuda/nvtx.h"
#include "guest/probes/cuda/pm_windows.h"
#include "guest/probes/cuda/timing.h"
#include "guest/recorder/config.h"
#include "guest/recorder/fork_gate.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

// In the launcher's preload library, where that is loaded.
extern void (*_Atomic gputally_lookup_observer)(void) __attribute__((weak, visibility("default")));
extern struct gt_redirect gputally_libc_lookup __attribute__((weak, visibility("default")));

enum { PIN_LIMIT = 16 };

struct scan {
    unsigned long long load_count;
    const char *pins[PIN_LIMIT];
    size_t pin_count;
};

static _Atomic unsigned long long scanned_load_count;

static int read_load_count(struct dl_phdr_info *info, size_t info_bytes, void *scan) {
    (void)info_bytes;
    ((struct scan *)scan)->load_count = info->dlpi_adds;
    return 1;
}

// The loader's lock, held around this call, keeps two threads from hooking at once.
static int hook_object(struct dl_phdr_info *info, size_t info_bytes, void *context) {
    (void)info_bytes;
    struct scan *scan = context;
    struct gt_loaded object = gt_loaded_from(info);
    bool is_newly_hooked = false;
    if (gt_loaded_is_named(&object, "libcuda.so")) {
        int result = gt_cuda_driver_hook(&object);
        is_newly_hooked = result != 0;
        if (result < 0) {
            gt_recorder_start();
            gt_note(GT_NOTE_INCOMPLETE,
                    "cannot hook %s (%s), so CUDA calls are not counted; allow this program to "
                    "change the protection of its own memory",
                    object.path, strerror(-result));
        }
    } else if (gt_loaded_is_named(&object, "libcupti")) {
        is_newly_hooked = gt_cupti_watch(&object);
    } else if (gt_config.wants_roofline && gt_loaded_is_named(&object, "libcublas")) {
        is_newly_hooked = gt_cublas_hook(&object);
    }
    if (is_newly_hooked && scan->pin_count < PIN_LIMIT)
        scan->pins[scan->pin_count++] = object.path;
    return 0;
}

static void walk(int (*visit)(struct dl_phdr_info *, size_t, void *), struct scan *scan) {
    gt_fork_gate_enter();
    dl_iterate_phdr(visit, scan);
    gt_fork_gate_leave();
}

void gt_cuda_hook_new_libraries(void) {
    struct scan scan = {0};
    walk(read_load_count, &scan);
    if (scan.load_count == scanned_load_count)
        return;
    int saved_errno = errno;
    Dl_info unused;
    dladdr(&scanned_load_count, &unused); // waits for another thread's dlopen to finish relocating
    walk(hook_object, &scan);
    scanned_load_count = scan.load_count;
    // The wrappers keep pointers into these, so a dlclose must not unmap them.
    for (size_t i = 0; i < scan.pin_count; i++)
        dlopen(scan.pins[i], RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    errno = saved_errno;
}

// Symbol lookups are hooked from the start, so only calls into a linked driver can have been
// missed. Without a context they cannot have issued work.
static void note_early_calls(void) {
    CUcontext context = NULL;
    if (gt_cuda.current_context(&context) == CUDA_SUCCESS && context)
        gt_cuda_note_missed_calls();
}

// A library that links the driver may be loaded and used with no lookup at all.
__attribute__((destructor)) static void check_for_unseen_driver(void) {
    if (!scanned_load_count || gt_cuda_driver_is_hooked())
        return;
    gt_cuda_hook_new_libraries();
    int device_count;
    CUresult result = gt_cuda_driver_is_hooked() ? gt_cuda.device_count(&device_count)
                                                 : CUDA_ERROR_NOT_INITIALIZED;
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED)
        gt_cuda_note_missed_calls();
}

// A library opened with RTLD_DEEPBIND binds to the C library's dlsym, past the preloaded one.
static int hook_libc_lookup(struct dl_phdr_info *info, size_t info_bytes, void *unused) {
    (void)info_bytes, (void)unused;
    struct gt_loaded object = gt_loaded_from(info);
    if (gt_loaded_is_named(&object, "libc.so") || gt_loaded_is_named(&object, "libdl.so"))
        gt_redirect_exports(&object, (struct gt_redirect *[]){&gputally_libc_lookup}, 1);
    return gputally_libc_lookup.real != NULL;
}

static int attach(void) {
    gt_nvtx_attach();
    if (&gputally_lookup_observer) {
        gputally_lookup_observer = gt_cuda_hook_new_libraries;
        walk(hook_libc_lookup, NULL);
    } else if (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL)) { // no dlsym hook will report it
        dlerror();
    }
    gt_cuda_hook_new_libraries();

    int device_count;
    if (!gt_cuda_driver_is_hooked() || gt_cuda.device_count(&device_count) != CUDA_SUCCESS)
        return 0;
    gt_cuda_driver_was_checked();
    if (&gputally_lookup_observer) {
        note_early_calls();
        return 0;
    }
    gt_record_missed_allocations();
    gt_note(GT_NOTE_INCOMPLETE, "CUDA was in use before gputally attached, so the runtime's calls "
                                "are not counted; attach before the first CUDA call");
    return -EBUSY;
}

static void forked(void) {
    gt_cuda_timing_forked();
    gt_cuda_pm_forked();
    gt_cuda_driver_forked();
}

const struct gt_probe gt_cuda_probe = {
    .api = "CUDA",
    .attach = attach,
    .timing_changed = gt_cuda_timing_changed,
    .timing_nears = gt_cuda_timing_nears,
    .flush = gt_cuda_timing_flush,
    .forked = forked,
};
