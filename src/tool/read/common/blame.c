#include "tool/read/common/blame.h"

#include "tool/base/sort.h"
#include "tool/base/text.h"
#include "tool/model/build.h"

#include <string.h>

struct stack {
    GT_VEC(struct gt_range) open; // the outermost first
};

// Walks a process's ranges, or frames, in order of start, beside the waits.
struct sweep {
    const struct gt_process *process; // NULL for frames
    const struct gt_range *frames;
    const uint32_t *order; // of the frames
    size_t count, next;
    struct stack *stacks; // one for each thread
};

static void close_before(struct stack *stack, int64_t time_ns) {
    while (stack->open.count &&
           GT_LAST(&stack->open)->start_ns + GT_LAST(&stack->open)->duration_ns < time_ns)
        stack->open.count--;
}

// The ranges around a wait. Its middle is used, since times may be rounded at both ends.
static const struct stack *stack_at(struct sweep *sweep, const struct gt_wait *wait) {
    for (; sweep->next < sweep->count; sweep->next++) {
        const struct gt_process *process = sweep->process;
        struct gt_range range = process ? gt_range_of(process, &process->ranges.items[sweep->next])
                                        : sweep->frames[sweep->order[sweep->next]];
        if (range.start_ns > wait->start_ns)
            break;
        if (gt_is_driver_range(range.kind))
            continue;
        struct stack *stack = &sweep->stacks[range.thread];
        close_before(stack, range.start_ns + 1);
        GT_PUSH(&stack->open, range);
    }
    close_before(&sweep->stacks[wait->thread], wait->start_ns + wait->duration_ns / 2);
    return &sweep->stacks[wait->thread];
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

static void end_sweep(struct sweep *sweep, size_t thread_count) {
    for (size_t i = 0; i < thread_count; i++)
        GT_VEC_FREE(&sweep->stacks[i].open);
    free(sweep->stacks);
}

void gt_blame_waits(struct gt_trace *trace, struct gt_process *process,
                    const struct gt_range *frames, size_t frame_count) {
    size_t thread_count = process->threads.count;
    uint32_t *order = gt_order_by_leading_time(frames, frame_count, sizeof *frames);
    struct sweep operators = {.process = process,
                              .count = process->ranges.count,
                              .stacks = gt_alloc(thread_count, sizeof(struct stack))};
    struct sweep python = {.frames = frames,
                           .order = order,
                           .count = frame_count,
                           .stacks = gt_alloc(thread_count, sizeof(struct stack))};
    size_t kept = 0;
    GT_EACH (wait, &process->waits) {
        const struct stack *stack = stack_at(&operators, wait);
        if ((wait->flags & GT_WAIT_POLLED) && stack->open.count &&
            GT_LAST(&stack->open)->kind == GT_RANGE_OPERATOR)
            continue;
        char *cause = describe_operator(trace, stack);
        stack = stack_at(&python, wait);
        const char *frame = stack->open.count ? gt_text_of(trace, GT_LAST(&stack->open)->name) : "";
        char *caller = gt_format("%s%s%s", cause, *cause && *frame ? " in " : "", frame);
        wait->caller = gt_trace_text(trace, caller);
        free(caller);
        free(cause);
        process->waits.items[kept++] = *wait;
    }
    process->waits.count = kept;
    end_sweep(&operators, thread_count);
    end_sweep(&python, thread_count);
    free(order);
}
