#include "tool/read/native/intervals.h"

#include "tool/model/build.h"

enum {
    WAIT_FLAGS = GT_WAIT_SYNC | GT_WAIT_STALLED | GT_WAIT_POLLED | GT_WAIT_INFERRED | GT_WAIT_LATE
};

static void take_wait(struct gt_intervals *intervals, const struct gt_wide_record *wide,
                      uint32_t thread, int64_t time_ns) {
    struct gt_definitions *definitions = intervals->definitions;
    GT_WIDE_AS(gt_rec_wait, record, wide);
    bool completes = wide->type == GT_REC_WAIT && intervals->is_waiting &&
                     !(record.flags & GT_WAIT_INFERRED) &&
                     !(record.flags & GT_WAIT_POLLED && time_ns > intervals->open_wait.start_ns);
    if (completes)
        intervals->is_waiting = false;
    if (record.flags & GT_WAIT_CANCELLED)
        return;
    struct gt_wait wait = {
        .start_ns = time_ns,
        .duration_ns = record.duration_ns <= GT_DURATION_MAX_NS ? (int64_t)record.duration_ns : 0,
        .flags = record.flags & WAIT_FLAGS,
        .thread = thread,
        .queue = gt_queue_of_id(definitions, record.queue),
        .name = gt_string_of_id(definitions, record.name),
        .caller = gt_caller_of_stack(definitions, record.stack),
        .stack = gt_stack_of_id(definitions, record.stack)};
    if (completes && !record.stack) {
        wait.caller = intervals->open_wait.caller;
        wait.stack = intervals->open_wait.stack;
    }
    if (wide->type == GT_REC_WAIT) {
        GT_PUSH(&definitions->process->waits, wait);
        return;
    }
    wait.flags |= GT_WAIT_UNFINISHED;
    intervals->open_wait = wait;
    intervals->is_waiting = true;
}

static void add_edge(struct gt_edges *edges, int64_t time_ns, uint64_t value, size_t subject) {
    struct gt_edge edge = {time_ns, value, subject, edges->count};
    GT_PUSH(edges, edge);
}

static void end_range(struct gt_process *process, size_t index, int64_t time_ns) {
    struct gt_range range = gt_range_of(process, &process->ranges.items[index]);
    range.duration_ns = GT_MAX(time_ns - range.start_ns, 0);
    gt_process_set_range(process, &process->ranges.items[index], range);
}

static void take_range(struct gt_intervals *intervals, const struct gt_wide_record *wide,
                       uint32_t thread, int64_t time_ns) {
    struct gt_process *process = intervals->definitions->process;
    GT_WIDE_AS(gt_rec_range, record, wide);
    size_t range = SIZE_MAX;
    if (wide->type == GT_REC_RANGE_BEGIN) {
        range = process->ranges.count;
        gt_process_add_range(
            process,
            (struct gt_range){
                time_ns, GT_UNKNOWN, thread, gt_string_of_id(intervals->definitions, record.name),
                record.kind < GT_RANGE_KIND_COUNT ? (enum gt_range_kind)record.kind : GT_RANGE_USER,
                gt_stack_of_id(intervals->definitions, record.stack)});
    }
    if (record.id)
        add_edge(&intervals->range_edges, time_ns, record.id, range);
    else if (range != SIZE_MAX)
        GT_PUSH(&intervals->nested, range);
    else if (intervals->nested.count)
        end_range(process, intervals->nested.items[--intervals->nested.count], time_ns);
}

void gt_intervals_take(struct gt_intervals *intervals, const struct gt_wide_record *wide,
                       uint32_t thread, int64_t time_ns) {
    if (wide->type == GT_REC_WAIT_BEGIN || wide->type == GT_REC_WAIT) {
        take_wait(intervals, wide, thread, time_ns);
    } else if (wide->type == GT_REC_STEP) {
        GT_WIDE_AS(gt_rec_step, step, wide);
        add_edge(&intervals->step_edges, time_ns, step.is_end,
                 gt_string_of_id(intervals->definitions, step.name));
    } else if (wide->type == GT_REC_CAPTURE) {
        GT_WIDE_AS(gt_rec_capture, capture, wide);
        add_edge(&intervals->capture_edges, time_ns, capture.flags, 0);
    } else {
        take_range(intervals, wide, thread, time_ns);
    }
}

void gt_intervals_end_thread(struct gt_intervals *intervals, bool lost_records) {
    if (intervals->is_waiting && !lost_records)
        GT_PUSH(&intervals->definitions->process->waits, intervals->open_wait);
    intervals->is_waiting = false;
    intervals->nested.count = 0;
}

static int compare_edges(const void *first, const void *second) {
    const struct gt_edge *a = first, *b = second;
    if (a->time_ns != b->time_ns)
        return GT_ORDER(a->time_ns, b->time_ns);
    return GT_ORDER(a->arrival, b->arrival);
}

static int compare_range_edges(const void *first, const void *second) {
    const struct gt_edge *a = first, *b = second;
    if (a->value != b->value)
        return GT_ORDER(a->value, b->value);
    return a->time_ns != b->time_ns ? GT_ORDER(a->time_ns, b->time_ns)
                                    : GT_ORDER(a->subject, b->subject);
}

static void pair_ranges(struct gt_process *process, struct gt_edges *edges) {
    GT_SORT(edges, compare_range_edges);
    for (size_t i = 1; i < edges->count; i++) {
        const struct gt_edge *begin = &edges->items[i - 1], *end = begin + 1;
        if (begin->subject != SIZE_MAX && end->subject == SIZE_MAX && begin->value == end->value)
            end_range(process, begin->subject, end->time_ns);
    }
}

static void pair_steps(struct gt_process *process, struct gt_edges *edges) {
    GT_SORT(edges, compare_edges);
    GT_EACH (edge, edges) {
        if (!edge->value)
            GT_PUSH(&process->marks,
                    (struct gt_mark){edge->time_ns, GT_UNKNOWN, (gt_str)edge->subject});
        else if (process->marks.count && GT_LAST(&process->marks)->end_ns == GT_UNKNOWN)
            GT_LAST(&process->marks)->end_ns = edge->time_ns;
    }
}

static void pair_captures(struct gt_process *process, struct gt_edges *edges) {
    GT_SORT(edges, compare_edges);
    struct gt_capture *open = NULL;
    GT_EACH (edge, edges) {
        bool is_on = edge->value & GT_CAPTURE_ON, is_sampled = edge->value & GT_CAPTURE_SAMPLED;
        if (open && is_on && open->is_sampled == is_sampled)
            continue;
        if (open)
            open->end_ns = edge->time_ns;
        if (is_on)
            GT_PUSH(&process->captures, (struct gt_capture){edge->time_ns, GT_UNKNOWN, is_sampled});
        open = is_on ? GT_LAST(&process->captures) : NULL;
    }
}

void gt_intervals_finish(struct gt_intervals *intervals) {
    struct gt_process *process = intervals->definitions->process;
    pair_ranges(process, &intervals->range_edges);
    pair_steps(process, &intervals->step_edges);
    pair_captures(process, &intervals->capture_edges);
    GT_VEC_FREE(&intervals->nested);
    GT_VEC_FREE(&intervals->range_edges);
    GT_VEC_FREE(&intervals->step_edges);
    GT_VEC_FREE(&intervals->capture_edges);

    gt_process_widen(process);
    for (size_t i = 0; i < process->ranges.count; i++)
        if (gt_range_of(process, &process->ranges.items[i]).duration_ns == GT_UNKNOWN)
            end_range(process, i, process->end_ns);
    GT_EACH (wait, &process->waits)
        if (wait->flags & GT_WAIT_UNFINISHED)
            wait->duration_ns = process->end_ns - wait->start_ns;
    GT_EACH (capture, &process->captures)
        if (capture->end_ns == GT_UNKNOWN)
            capture->end_ns = GT_MAX(capture->start_ns, process->end_ns);
}
