#include "tool/read/common/blame.h"

#include "tool/base/sort.h"
#include "tool/base/text.h"
#include "tool/model/build.h"

#include <string.h>

struct stack {
    GT_VEC(struct gt_range) open; // the outermost first
};

static void close_before(struct stack *stack, int64_t time_ns) {
    while (stack->open.count &&
           GT_LAST(&stack->open)->start_ns + GT_LAST(&stack->open)->duration_ns < time_ns)
        stack->open.count--;
}

// `stacks` has one for each thread. Ranges come in order of start; this declines one that starts
// after the wait does.
static bool enter(struct stack *stacks, struct gt_range range, const struct gt_wait *wait) {
    if (range.start_ns > wait->start_ns)
        return false;
    if (!gt_is_driver_range(range.kind)) {
        close_before(&stacks[range.thread], range.start_ns + 1);
        GT_PUSH(&stacks[range.thread].open, range);
    }
    return true;
}

// The ranges around a wait. Its middle is used, since times may be rounded at both ends.
static const struct stack *stack_at(struct stack *stacks, const struct gt_wait *wait) {
    close_before(&stacks[wait->thread], wait->start_ns + wait->duration_ns / 2);
    return &stacks[wait->thread];
}

static bool is_aten(const struct gt_trace *trace, const struct gt_range *range) {
    return gt_text_starts_with(gt_text_of(trace, range->name), "aten::");
}

// "aten::item > aten::_local_scalar_dense": what the program called, then what waited.
static char *describe_operator(const struct gt_trace *trace, const struct stack *stack) {
    if (!stack->open.count)
        return gt_strdup("");
    const struct gt_range *inner = GT_LAST(&stack->open), *outer = inner;
    while (outer > stack->open.items && is_aten(trace, outer) && is_aten(trace, outer - 1))
        outer--;
    if (outer->name == inner->name)
        return gt_strdup(gt_text_of(trace, inner->name));
    return gt_format("%s > %s", gt_text_of(trace, outer->name), gt_text_of(trace, inner->name));
}

static void free_stacks(struct stack *stacks, size_t thread_count) {
    for (size_t i = 0; i < thread_count; i++)
        GT_VEC_FREE(&stacks[i].open);
    free(stacks);
}

void gt_blame_waits(struct gt_trace *trace, struct gt_process *process,
                    const struct gt_range *frames, size_t frame_count) {
    size_t thread_count = process->threads.count;
    uint32_t *order = gt_order_by_leading_time(frames, frame_count, sizeof *frames);
    struct stack *operators = gt_alloc(thread_count, sizeof *operators);
    struct stack *python = gt_alloc(thread_count, sizeof *python);
    size_t next_range = 0, next_frame = 0, kept = 0;
    GT_EACH (wait, &process->waits) {
        while (next_range < process->ranges.count &&
               enter(operators, gt_range_of(process, &process->ranges.items[next_range]), wait))
            next_range++;
        while (next_frame < frame_count && enter(python, frames[order[next_frame]], wait))
            next_frame++;
        const struct stack *stack = stack_at(operators, wait);
        if ((wait->flags & GT_WAIT_POLLED) && stack->open.count &&
            GT_LAST(&stack->open)->kind == GT_RANGE_OPERATOR)
            continue;
        char *cause = describe_operator(trace, stack);
        stack = stack_at(python, wait);
        const char *frame = stack->open.count ? gt_text_of(trace, GT_LAST(&stack->open)->name) : "";
        char *caller = gt_format("%s%s%s", cause, *cause && *frame ? " in " : "", frame);
        wait->caller = gt_trace_text(trace, caller);
        free(caller);
        free(cause);
        process->waits.items[kept++] = *wait;
    }
    process->waits.count = kept;
    free_stacks(operators, thread_count);
    free_stacks(python, thread_count);
    free(order);
}
