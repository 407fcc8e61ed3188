// Steps that the program marked, or that --step-marker did.
#include "tool/analyse/steps/stages.h"

static void end_at(const struct gt_finder *finder, struct gt_step *step, int64_t end_ns) {
    const struct gt_process *process = finder->sequence.process;
    step->end_ns = end_ns;
    step->end_call = GT_MIN(gt_call_from(process, end_ns), finder->sequence.calls.end);
    step->end_wait = gt_wait_from(process, end_ns);
}

static uint32_t size_from(const struct gt_finder *finder, uint32_t call,
                          const struct gt_step *step) {
    return gt_dispatches_in(
        &finder->sequence,
        gt_span_of_calls(&finder->sequence, GT_MIN(call, step->end_call), step->end_call));
}

// The dispatches between a step's end mark and the next step.
static uint32_t tail_size(const struct gt_finder *finder, const struct gt_mark *mark,
                          const struct gt_step *step) {
    if (mark->end_ns == GT_UNKNOWN || mark->end_ns < mark->start_ns)
        return 0;
    return size_from(finder, gt_call_from(finder->sequence.process, mark->end_ns), step);
}

// A step runs on past its range to the next mark, since the wait for its result often lies there.
// A tail far longer than its neighbour's is other work, such as the next request's prefill.
static void drop_long_tails(const struct gt_finder *finder, const struct gt_mark *marks) {
    struct gt_steps *steps = finder->steps;
    if (!marks || steps->count < 3)
        return;
    uint32_t before = tail_size(finder, &marks[1], &steps->items[1]);
    for (size_t i = 0; i + 1 < steps->count; i++) {
        struct gt_step *step = &steps->items[i];
        uint32_t tail = tail_size(finder, &marks[i], step);
        if (tail > 2 * before + 1 && 2 * tail >= size_from(finder, step->first_call, step))
            end_at(finder, step, marks[i].end_ns);
        before = tail;
    }
}

// Whether the trace has a hole between a step's end mark and the next step, as one has between two
// cycles of PyTorch's profiler. `capture` moves on through the captures.
static bool precedes_hole(const struct gt_process *process, const struct gt_mark *mark,
                          size_t *capture) {
    const struct gt_capture *captures = process->captures.items;
    if (mark->end_ns < mark->start_ns)
        return false;
    while (*capture < process->captures.count && captures[*capture].end_ns < mark->end_ns)
        ++*capture;
    return *capture + 1 < process->captures.count &&
           captures[*capture].end_ns < captures[*capture + 1].start_ns &&
           captures[*capture + 1].start_ns <= mark[1].start_ns;
}

void gt_cut_at_marks(struct gt_finder *finder) {
    const struct gt_process *process = finder->sequence.process;
    struct gt_call_range calls = finder->sequence.calls;
    struct gt_steps *steps = finder->steps;
    const struct gt_mark *first = NULL;
    size_t capture = 0;
    GT_EACH (mark, &process->marks) {
        struct gt_step step = {.start_ns = mark->start_ns,
                               .end_ns = GT_UNKNOWN,
                               .mark_ns = mark->start_ns,
                               .first_call = gt_call_from(process, mark->start_ns),
                               .end_call = calls.end,
                               .first_wait = gt_wait_from(process, mark->start_ns),
                               .end_wait = (uint32_t)process->waits.count,
                               .mark = mark->name};
        if (step.first_call < calls.first || step.first_call > calls.end)
            continue;
        if (mark != GT_LAST(&process->marks) && !precedes_hole(process, mark, &capture))
            end_at(finder, &step, mark[1].start_ns);
        else if (mark->end_ns != GT_UNKNOWN && mark->end_ns >= mark->start_ns)
            end_at(finder, &step, mark->end_ns);
        GT_PUSH(steps, step);
        first = first ? first : mark;
    }
    drop_long_tails(finder, first);
    // A mark at the end of each iteration leaves an empty step after the last.
    while (steps->count && GT_LAST(steps)->first_call == GT_LAST(steps)->end_call)
        steps->count--;
    if (steps->count > 1 && GT_LAST(steps)->end_ns == GT_UNKNOWN &&
        !size_from(finder, GT_LAST(steps)->first_call, GT_LAST(steps)))
        steps->count--;
}
