// A program may call the GPU from a coroutine with a few KiB of stack, which is enough for the
// driver but not for the unwinder, the loader or CUPTI. Such a call moves to a spare stack. Others
// stay, since a garbage collector that stops a thread expects to find it on its own stack.
#pragma once

#include "guest/recorder/hot.h"

#include <stdbool.h>
#include <stdint.h>

// The addresses at which this thread has room enough. Zeroed until its first check.
struct gt_stack_room {
    uintptr_t low, size_bytes;
};

extern GT_HOT_THREAD_LOCAL struct gt_stack_room gt_stack_room;

enum { GT_STACK_ARGUMENT_WORDS = 10 }; // the most that a moved call may pass on the stack

// Its size also keeps the copy of those words inside the caller's frame.
struct gt_stack_loan {
    uintptr_t padding[GT_STACK_ARGUMENT_WORDS];
    struct gt_stack_room room_before;
    bool is_granted;
};

// Where the stack is short, lends the thread's spare one for a call of `function`.
bool gt_stack_borrow(struct gt_stack_loan *loan, void (*function)(void));
void gt_stack_give_back(struct gt_stack_loan *loan);

// Calls the borrower's function on the spare stack, with the arguments that it was given itself.
extern void (*const gt_stack_switch)(void);

static inline bool gt_stack_may_be_short(void) {
    const struct gt_stack_room *room = &gt_stack_room;
    return (uintptr_t)__builtin_frame_address(0) - room->low >= room->size_bytes;
}

// NOLINTBEGIN(bugprone-macro-parentheses): argument lists

// Put early in `function`, whose own frame must be small. Where the stack is short it
// calls the function again on the spare one, and returns. No argument may be floating-point.
#define GT_ENSURE_STACK(function, arguments)                                                       \
    do {                                                                                           \
        if (__builtin_expect(gt_stack_may_be_short(), 0)) {                                        \
            __attribute__((cleanup(gt_stack_give_back))) struct gt_stack_loan loan;                \
            if (gt_stack_borrow(&loan, (void (*)(void))(function)))                                \
                return ((__typeof__(&(function)))gt_stack_switch)arguments;                        \
        }                                                                                          \
    } while (0)

// NOLINTEND(bugprone-macro-parentheses)
