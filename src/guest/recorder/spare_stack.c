#include "guest/recorder/spare_stack.h"

#include "guest/recorder/system.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

enum { NEEDED_BYTES = 96 << 10, SPARE_BYTES = 1 << 20, GUARD_BYTES = 64 << 10 };

// At the high end of a spare stack, which grows down from here.
struct spare {
    _Alignas(16) void (*function)(void);
    bool is_lent;
};

GT_HOT_THREAD_LOCAL struct gt_stack_room gt_stack_room;

static pthread_key_t spare_key;
static bool has_key;

struct spare *gt_stack_spare(void);
void gt_stack_trampoline(void);

__attribute__((used)) struct spare *gt_stack_spare(void) {
    return pthread_getspecific(spare_key);
}

// The frame pointer holds the old stack, so that unwinders and exceptions find their way back.
#if defined(__x86_64__)
#define TRAMPOLINE                                                                                 \
    "endbr64\n"                                                                                    \
    "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"                                 \
    "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n"                                                \
    "push %rdi\n push %rsi\n push %rdx\n push %rcx\n push %r8\n push %r9\n"                        \
    "call " SYMBOL(                                                                                \
        gt_stack_spare) "\n"                                                                       \
                        "pop %r9\n pop %r8\n pop %rcx\n pop %rdx\n pop %rsi\n pop %rdi\n"          \
                        "mov %rax, %rsp\n"                                                         \
                        ".irp at, 88, 80, 72, 64, 56, 48, 40, 32, 24, 16\n pushq \\at(%rbp)\n "    \
                        ".endr\n"                                                                  \
                        "call *(%rax)\n"                                                           \
                        "leave\n .cfi_def_cfa %rsp, 8\n"                                           \
                        "ret\n"
#elif defined(__aarch64__)
#define TRAMPOLINE                                                                                 \
    "hint #34\n"                                                                                   \
    "stp x29, x30, [sp, #-16]!\n .cfi_def_cfa_offset 16\n"                                         \
    "mov x29, sp\n .cfi_def_cfa x29, 16\n .cfi_offset x30, -8\n .cfi_offset x29, -16\n"            \
    "stp x0, x1, [sp, #-80]!\n stp x2, x3, [sp, #16]\n stp x4, x5, [sp, #32]\n"                    \
    "stp x6, x7, [sp, #48]\n str x8, [sp, #64]\n"                                                  \
    "bl " SYMBOL(                                                                                  \
        gt_stack_spare) "\n"                                                                       \
                        "mov x9, x0\n"                                                             \
                        "ldp x0, x1, [sp]\n ldp x2, x3, [sp, #16]\n ldp x4, x5, [sp, #32]\n"       \
                        "ldp x6, x7, [sp, #48]\n ldr x8, [sp, #64]\n"                              \
                        "mov sp, x9\n"                                                             \
                        ".irp at, 80, 64, 48, 32, 16\n ldp x10, x11, [x29, #\\at]\n stp x10, "     \
                        "x11, [sp, #-16]!\n"                                                       \
                        ".endr\n"                                                                  \
                        "ldr x16, [x9]\n"                                                          \
                        "blr x16\n"                                                                \
                        "mov sp, x29\n"                                                            \
                        "ldp x29, x30, [sp], #16\n .cfi_def_cfa sp, 0\n .cfi_restore x30\n "       \
                        ".cfi_restore x29\n"                                                       \
                        "ret\n"
#endif

#ifdef __APPLE__
#define SYMBOL(name) "_" #name
#define HIDDEN ".private_extern "
#else
#define SYMBOL(name) #name
#define HIDDEN ".hidden "
#endif

#ifdef TRAMPOLINE
// clang-format off
__asm__(".text\n"
        ".balign 16\n"
        ".globl " SYMBOL(gt_stack_trampoline) "\n"
        HIDDEN SYMBOL(gt_stack_trampoline) "\n"
        SYMBOL(gt_stack_trampoline) ":\n"
        ".cfi_startproc\n" TRAMPOLINE ".cfi_endproc\n");
// clang-format on
void (*const gt_stack_switch)(void) = gt_stack_trampoline;
#else
void (*const gt_stack_switch)(void) = NULL;
#endif

_Static_assert(GT_STACK_ARGUMENT_WORDS == 10, "the trampoline copies this many");

static char *mapping_of(struct spare *spare) {
    return (char *)(spare + 1) - SPARE_BYTES;
}

static void unmap_spare(void *value) {
    struct spare *spare = value;
    if (!spare->is_lent)
        munmap(mapping_of(spare), SPARE_BYTES);
}

static void make_key(void) {
    has_key = pthread_key_create(&spare_key, unmap_spare) == 0;
}

static struct spare *own_spare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (!has_key || !gt_stack_switch)
        return NULL;
    if (gt_stack_spare())
        return gt_stack_spare();
    char *mapping = mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    mprotect(mapping, GUARD_BYTES, PROT_NONE);
    if (pthread_setspecific(spare_key, (struct spare *)(mapping + SPARE_BYTES) - 1) != 0)
        munmap(mapping, SPARE_BYTES);
    return gt_stack_spare();
}

static struct gt_stack_room room_in(struct gt_stack_bounds stack) {
    uintptr_t low = stack.low + NEEDED_BYTES;
    return (struct gt_stack_room){low, stack.high > low ? stack.high - low : 0};
}

bool gt_stack_borrow(struct gt_stack_loan *loan, void (*function)(void)) {
    int saved_errno = errno;
    if (!gt_stack_room.low)
        gt_stack_room = room_in(gt_system_stack_bounds());
    struct spare *spare = gt_stack_may_be_short() ? own_spare() : NULL;
    errno = saved_errno;
    // It is lent already where a signal handler or another coroutine has interrupted the borrower.
    loan->is_granted = spare && !spare->is_lent;
    if (!loan->is_granted)
        return false;
    spare->is_lent = true;
    spare->function = function;
    loan->room_before = gt_stack_room;
    gt_stack_room = (struct gt_stack_room){(uintptr_t)mapping_of(spare), SPARE_BYTES};
    return true;
}

void gt_stack_give_back(struct gt_stack_loan *loan) {
    if (!loan->is_granted)
        return;
    gt_stack_room = loan->room_before;
    gt_stack_spare()->is_lent = false;
}
