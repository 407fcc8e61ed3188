#include "base/sort.h"
#include "model/build.h"

static void adopt_unlaunched_work(struct gt_process *process) {
    static const struct gt_call_site unseen = {.kind = GT_CALL_UNSEEN, .thread = GT_NONE};
    GT_EACH (work, &process->works)
        if (work->call == GT_NONE)
            work->call = gt_process_add_call(process, &unseen, work->start_ns, 0, 0);
}

static void order_calls(struct gt_process *process) {
    struct gt_call *calls = process->calls.items;
    size_t count = process->calls.count;
    uint32_t *order = gt_order_by_leading_time(calls, count, sizeof *calls);
    // first_work is free until the works are ordered; it holds each call's new place meanwhile.
    for (size_t place = 0; place < count; place++)
        calls[order[place]].first_work = (uint32_t)place;
    for (size_t i = 0; i < count; i++)
        order[i] = calls[i].first_work;
    GT_EACH (work, &process->works)
        work->call = order[work->call];
    gt_permute(calls, count, sizeof *calls, order);
    free(order);
}

// A counting sort, which keeps each call's works in their order.
static void order_works(struct gt_process *process) {
    struct gt_call *calls = process->calls.items;
    GT_EACH (call, &process->calls)
        call->first_work = 0;
    GT_EACH (work, &process->works)
        calls[work->call].first_work++;
    uint32_t end = 0;
    GT_EACH (call, &process->calls)
        call->first_work = end += call->first_work;
    uint32_t *places = gt_alloc(process->works.count, sizeof *places);
    for (size_t i = process->works.count; i-- > 0;)
        places[i] = --calls[process->works.items[i].call].first_work;
    gt_permute(process->works.items, process->works.count, sizeof *process->works.items, places);
    free(places);
}

static int compare_starts(const void *a, const void *b) {
    return GT_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

static int compare_ranges(const void *first, const void *second) {
    const struct gt_range *a = first, *b = second;
    return a->start_ns != b->start_ns ? GT_ORDER(a->start_ns, b->start_ns)
                                      : GT_ORDER(b->duration_ns, a->duration_ns);
}

static void widen(struct gt_process *process, int64_t start_ns, int64_t duration_ns) {
    if (start_ns == GT_UNKNOWN)
        return;
    if (process->start_ns == GT_UNKNOWN || start_ns < process->start_ns)
        process->start_ns = start_ns;
    process->end_ns = GT_MAX(process->end_ns, start_ns + duration_ns);
}

void gt_process_finish(struct gt_process *process) {
    adopt_unlaunched_work(process);
    order_calls(process);
    order_works(process);
    GT_SORT(&process->waits, compare_starts);
    GT_SORT(&process->ranges, compare_ranges);
    GT_SORT(&process->marks, compare_starts);
    GT_SORT(&process->captures, compare_starts);
    GT_EACH (call, &process->calls)
        widen(process, call->start_ns, call->duration_ns);
    GT_EACH (work, &process->works)
        widen(process, work->start_ns, work->duration_ns);
    GT_EACH (wait, &process->waits)
        widen(process, wait->start_ns, wait->duration_ns);
    GT_EACH (range, &process->ranges)
        widen(process, range->start_ns, range->duration_ns);
    GT_EACH (mark, &process->marks)
        widen(process, mark->start_ns, 0);
}
