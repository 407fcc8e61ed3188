#include "guest/recorder/system.h"

#ifdef __linux__
#include "shared/format/control.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

const char *gt_system_variable(const char *name) {
    return secure_getenv(name);
}

const char *gt_system_program_name(void) {
    return program_invocation_short_name;
}

uint64_t gt_system_thread_id(void) {
    return (uint64_t)syscall(SYS_gettid);
}

void gt_system_name_thread(const char *name) {
    pthread_setname_np(pthread_self(), name);
}

// Neither call takes a descriptor from the program. The link to the executable goes with the main
// thread, which stays among the tasks, as "." and ".." do among the folder's links.
bool gt_system_has_only_threads(unsigned count) {
    char unused;
    struct stat tasks;
    return readlink("/proc/self/exe", &unused, 1) < 0 && errno == ENOENT &&
           stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == count + 3;
}

// For the main thread, pthread_getattr_np would parse the whole of /proc/self/maps. The program's
// path lies at the top of that stack.
static struct gt_stack_bounds main_stack_bounds(void) {
    enum { MOST_BYTES = 128 << 20 }; // the kernel maps nothing else this near the top
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    uintptr_t high = getauxval(AT_EXECFN);
    uintptr_t size_bytes = limit.rlim_cur < MOST_BYTES ? limit.rlim_cur : MOST_BYTES;
    return (struct gt_stack_bounds){high > size_bytes ? high - size_bytes : 0, high};
}

struct gt_stack_bounds gt_system_stack_bounds(void) {
    if (gt_system_thread_id() == (uint64_t)getpid())
        return main_stack_bounds();
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size_bytes = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size_bytes);
        pthread_attr_destroy(&attributes);
    }
    return (struct gt_stack_bounds){(uintptr_t)low, (uintptr_t)low + size_bytes};
}

static bool is_pending(int signal_number) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal_number) == 1;
}

void gt_system_write_stderr(const char *text, size_t size_bytes) {
    sigset_t raised, before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    bool was_pending = is_pending(SIGPIPE) || is_pending(SIGXFSZ);
    int taken;
    if (write(STDERR_FILENO, text, size_bytes) < 0 && !was_pending &&
        (is_pending(SIGPIPE) || is_pending(SIGXFSZ)))
        sigwait(&raised, &taken);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// A memory file leaves nothing behind, however the process ends.
int gt_system_control_file(void) {
    return memfd_create(GT_CONTROL_FILE_NAME, MFD_CLOEXEC);
}

int gt_system_allocate(int file, uint64_t offset, size_t size_bytes) {
    return fallocate(file, 0, (off_t)offset, (off_t)size_bytes) == 0 ? 0 : -errno;
}

void gt_system_prefault(void *pages, size_t size_bytes) {
#ifdef MADV_POPULATE_WRITE
    madvise(pages, size_bytes, MADV_POPULATE_WRITE);
#else
    (void)pages, (void)size_bytes;
#endif
}

bool gt_system_deallocate(void *pages, size_t size_bytes, uint64_t offset, int (*reopen)(void)) {
    (void)offset, (void)reopen;
    return madvise(pages, size_bytes, MADV_REMOVE) == 0;
}

extern void (*_Atomic gputally_unload_observer)(void) __attribute__((weak, visibility("default")));

void gt_system_before_unload(void (*observer)(void)) {
    if (&gputally_unload_observer)
        gputally_unload_observer = observer;
}

// From libgcc_s, which `backtrace` loads and uses. `walk` is stored last, and loaded first.
// Calls need atomic_load, since GCC calls through an atomic pointer with a plain read.
static struct {
    __typeof__(&_Unwind_Backtrace) _Atomic walk;
    __typeof__(&_Unwind_GetIP) _Atomic address_of;
    __typeof__(&_Unwind_GetCFA) _Atomic stack_pointer_of;
} unwinder;

// Only on x86-64 does a return address lie at a fixed place in its frame.
void gt_system_load_unwinder(void) {
    void *address;
    backtrace(&address, 1);
#ifdef __x86_64__
    void *library = unwinder.walk ? NULL : dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    // Not dlsym, which the preload library watches.
    unwinder.address_of = (__typeof__(&_Unwind_GetIP))dlvsym(library, "_Unwind_GetIP", "GCC_3.0");
    unwinder.stack_pointer_of =
        (__typeof__(&_Unwind_GetCFA))dlvsym(library, "_Unwind_GetCFA", "GCC_3.3");
    if (unwinder.address_of && unwinder.stack_pointer_of)
        unwinder.walk =
            (__typeof__(&_Unwind_Backtrace))dlvsym(library, "_Unwind_Backtrace", "GCC_3.3");
#endif
}

struct unwinding {
    void **addresses, ***places;
    unsigned count, capacity;
};

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *frame, void *context) {
    struct unwinding *taken = context;
    // NOLINTBEGIN(performance-no-int-to-ptr): the unwinder gives addresses as numbers
    void *address = (void *)atomic_load(&unwinder.address_of)(frame);
    void **place = (void **)(atomic_load(&unwinder.stack_pointer_of)(frame) - sizeof address);
    // NOLINTEND(performance-no-int-to-ptr)
    if (!address || (taken->count && taken->places[taken->count - 1] == place))
        return _URC_END_OF_STACK;
    taken->addresses[taken->count] = address;
    taken->places[taken->count] = place;
    return ++taken->count < taken->capacity ? _URC_NO_REASON : _URC_END_OF_STACK;
}

unsigned gt_system_unwind(void **addresses, void ***places, unsigned capacity) {
    if (!unwinder.walk)
        return (unsigned)backtrace(addresses, (int)capacity);
    struct unwinding taken = {addresses, places, 0, capacity};
    atomic_load (&unwinder.walk)(take_frame, &taken);
    return taken.count;
}

static void find_build_id(const struct dl_phdr_info *module, struct gt_code_location *location) {
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
        const uint8_t *notes = (const uint8_t *)(module->dlpi_addr + segment->p_vaddr);
        size_t mask = segment->p_align == 8 ? 7 : 3;
        ElfW(Nhdr) note;
        for (size_t at = 0; segment->p_type == PT_NOTE && at + sizeof note <= segment->p_filesz;) {
            memcpy(&note, notes + at, sizeof note);
            size_t name_at = at + sizeof note, data_at = (name_at + note.n_namesz + mask) & ~mask;
            at = (data_at + note.n_descsz + mask) & ~mask;
            if (data_at + note.n_descsz <= segment->p_filesz && note.n_type == NT_GNU_BUILD_ID &&
                note.n_namesz == sizeof "GNU" &&
                memcmp(notes + name_at, "GNU", sizeof "GNU") == 0) {
                location->build_id = notes + data_at;
                location->build_id_bytes = note.n_descsz;
                return;
            }
        }
    }
}

// A program that was started as an argument of the loader is not the process's executable.
static const char *program_path(void) {
    return getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
}

struct code_search {
    uintptr_t address;
    struct gt_code_location location;
};

static int match_module(struct dl_phdr_info *module, size_t size_bytes, void *context) {
    (void)size_bytes;
    struct code_search *search = context;
    uintptr_t offset = search->address - module->dlpi_addr;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
            search->location.path = *module->dlpi_name ? module->dlpi_name : program_path();
            search->location.offset = offset;
            find_build_id(module, &search->location);
            return 1;
        }
    }
    return 0;
}

// dladdr would also search the symbols, which takes milliseconds in a large library.
struct gt_code_location gt_system_code_location(const void *address) {
    struct code_search search = {.address = (uintptr_t)address};
    dl_iterate_phdr(match_module, &search);
    return search.location;
}

struct library_search {
    unsigned remaining;
    char *path;
};

static int match_index(struct dl_phdr_info *module, size_t size_bytes, void *context) {
    (void)size_bytes;
    struct library_search *search = context;
    return !search->remaining-- && snprintf(search->path, PATH_MAX, "%s", module->dlpi_name) >= 0;
}

bool gt_system_library(unsigned index, char path[PATH_MAX]) {
    return dl_iterate_phdr(match_index, &(struct library_search){index, path});
}

static int read_load_count(struct dl_phdr_info *module, size_t size_bytes, void *count) {
    (void)size_bytes;
    *(uint64_t *)count = module->dlpi_adds;
    return 1;
}

uint64_t gt_system_libraries_version(void) {
    uint64_t count = 0;
    dl_iterate_phdr(read_load_count, &count);
    return count;
}
#endif
