#include "guest/probes/cuda/cublas.h"

#include "guest/probes/cuda/cublas_calls.h"
#include "guest/probes/cuda/hook.h"

#include <stdarg.h>

// A process may hold several versions of cuBLAS, and each of their functions takes a wrapper.
enum { HOOK_LIMIT = 320 };

static struct hook {
    struct gt_redirect redirect;
    const struct gt_cublas_entry *entry;
    struct gt_cublas_getters getters;
    const void *library; // its segments
} hooks[HOOK_LIMIT];

static size_t hook_count;

#define EIGHT_WORDS uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t
#define EIGHT_FROM(at) (at)[0], (at)[1], (at)[2], (at)[3], (at)[4], (at)[5], (at)[6], (at)[7]

// Every parameter is an integer or a pointer. Linux passes each in a word of its own, variadic or
// not, on x86-64 and arm64 alike, and a function ignores the words after its last.
__attribute__((noinline)) static int intercept(const struct hook *hook, uint64_t handle,
                                               va_list rest) {
    static _Thread_local bool is_in_call; // one entry point may call another
    uint64_t words[GT_CUBLAS_ARGUMENT_LIMIT] = {handle};
    for (size_t i = 1; hook->entry->parameters[i]; i++)
        words[i] = va_arg(rest, uint64_t);
    // Above depth 0, as in a forked child, the driver's hooks record nothing.
    bool is_outermost = !is_in_call && !gt_cuda_thread.depth;
    if (is_outermost) {
        is_in_call = true;
        gt_cuda_thread.matmul.id = gt_cublas_matmul_of(hook->entry, &hook->getters, words);
    }
    int (*real)(EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS) = hook->redirect.real;
    int status = real(EIGHT_FROM(words), EIGHT_FROM(words + 8), EIGHT_FROM(words + 16));
    if (is_outermost) {
        is_in_call = false;
        gt_cuda_thread.matmul = (struct gt_cuda_matmul){0};
    }
    return status;
}

// Each takes a number in octal, a digit at a time.
#define TIMES_8(make, n)                                                                           \
    make(n##0) make(n##1) make(n##2) make(n##3) make(n##4) make(n##5) make(n##6) make(n##7)
#define TIMES_64(make, n)                                                                          \
    TIMES_8(make, n##0)                                                                            \
    TIMES_8(make, n##1)                                                                            \
    TIMES_8(make, n##2)                                                                            \
    TIMES_8(make, n##3)                                                                            \
    TIMES_8(make, n##4) TIMES_8(make, n##5) TIMES_8(make, n##6) TIMES_8(make, n##7)
#define EACH_WRAPPER(make)                                                                         \
    TIMES_64(make, 00) TIMES_64(make, 01) TIMES_64(make, 02) TIMES_64(make, 03) TIMES_64(make, 04)

#define WRAPPER(number)                                                                            \
    static int wrap_##number(uint64_t handle, ...) {                                               \
        va_list rest;                                                                              \
        va_start(rest, handle);                                                                    \
        int status = intercept(&hooks[number], handle, rest);                                      \
        va_end(rest);                                                                              \
        return status;                                                                             \
    }
#define ADDRESS(number) (void *)wrap_##number,

EACH_WRAPPER(WRAPPER)

static void *const wrappers[] = {EACH_WRAPPER(ADDRESS)};
_Static_assert(sizeof wrappers / sizeof *wrappers == HOOK_LIMIT, "a wrapper for each hook");

bool gt_cublas_hook(const struct gt_loaded *library) {
    for (size_t i = 0; i < hook_count; i++)
        if (hooks[i].library == library->segments)
            return false;
    static struct gt_redirect *redirects[HOOK_LIMIT];
    struct gt_cublas_getters getters = gt_cublas_getters_of(library);
    size_t first = hook_count;
    const char *problem = NULL;
    for (size_t i = 0; i < gt_cublas_entry_count && !problem; i++) {
        const struct gt_cublas_entry *entry = &gt_cublas_entries[i];
        if (!gt_loaded_function(library, entry->symbol))
            continue;
        if (hook_count == HOOK_LIMIT) {
            problem = "the program has too many copies of cuBLAS";
            continue;
        }
        hooks[hook_count] = (struct hook){
            {entry->symbol, wrappers[hook_count], NULL}, entry, getters, library->segments};
        redirects[hook_count] = &hooks[hook_count].redirect;
        hook_count++;
    }
    int result = hook_count > first
                     ? gt_redirect_library(library, redirects + first, hook_count - first)
                     : 0;
    if (result < 0 || problem)
        gt_note(GT_NOTE_INFO, "cannot hook %s (%s), so its matmuls have no shapes", library->path,
                problem ? problem : strerror(-result));
    return hook_count > first;
}
