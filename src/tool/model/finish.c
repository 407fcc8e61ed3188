#include "tool/base/sort.h"
#include "tool/model/build.h"
#include "tool/model/overlaps.h"

#include <string.h>

static void adopt_unlaunched_work(struct gt_process *process) {
    static const struct gt_call_site unseen = {.kind = GT_CALL_UNSEEN, .thread = GT_NONE};
    GT_EACH (work, &process->works)
        if (work->call == GT_NONE)
            work->call = gt_process_add_call(process, &unseen, work->start_ns, 0, 0);
}

// Moves each call or work to its place. Following the cycles of a whole table misses the cache at
// every step, so items first go to the right stretch, each of which fills from its start.
static void permute(void *table, size_t count, uint32_t *places) {
    enum { STRETCH_LIMIT = 512, ITEM_BYTES = sizeof(struct gt_work) };
    char *items = table, held[ITEM_BYTES];
    size_t next[STRETCH_LIMIT];
    unsigned shift = 0;
    while (count >> shift >= STRETCH_LIMIT)
        shift++;
    for (size_t stretch = 0; stretch < STRETCH_LIMIT; stretch++)
        next[stretch] = stretch << shift;
    for (size_t from = 0; from < count;) {
        uint32_t place = places[from];
        size_t stretch = from >> shift, to = next[place >> shift]++;
        if (to != from) {
            places[from] = places[to];
            places[to] = place;
            memcpy(held, items + to * ITEM_BYTES, ITEM_BYTES);
            memcpy(items + to * ITEM_BYTES, items + from * ITEM_BYTES, ITEM_BYTES);
            memcpy(items + from * ITEM_BYTES, held, ITEM_BYTES);
        }
        while (stretch + 1 < STRETCH_LIMIT && next[stretch] == (stretch + 1) << shift)
            stretch++;
        from = next[stretch];
    }
    gt_permute(table, count, ITEM_BYTES, places);
}

static bool calls_are_in_order(const struct gt_process *process) {
    for (size_t i = 1; i < process->calls.count; i++)
        if (process->calls.items[i].start_ns < process->calls.items[i - 1].start_ns)
            return false;
    return true;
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
    permute(calls, count, order);
    free(order);
}

// A counting sort, which keeps each call's works in their order.
static void order_works(struct gt_process *process) {
    struct gt_call *calls = process->calls.items;
    GT_EACH (call, &process->calls)
        call->first_work = 0;
    bool is_in_order = true;
    GT_EACH (work, &process->works) {
        calls[work->call].first_work++;
        is_in_order &= work == process->works.items || work[-1].call <= work->call;
    }
    uint32_t end = 0;
    GT_EACH (call, &process->calls) {
        uint32_t start = end;
        end += call->first_work;
        call->first_work = is_in_order ? start : end;
    }
    if (is_in_order)
        return;
    uint32_t *places = gt_alloc(process->works.count, sizeof *places);
    for (size_t i = process->works.count; i-- > 0;)
        places[i] = --calls[process->works.items[i].call].first_work;
    permute(process->works.items, process->works.count, places);
    free(places);
}

static int compare_starts(const void *a, const void *b) {
    return GT_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

struct tied_range { // among those that start together
    int64_t duration_ns;
    struct gt_stored_range stored;
};

static int compare_tied_ranges(const void *first, const void *second) {
    const struct tied_range *a = first, *b = second;
    return GT_ORDER(b->duration_ns, a->duration_ns);
}

// An import may have several for each dispatch, and qsort would copy the whole table.
static void order_ranges(struct gt_process *process) {
    struct gt_stored_range *ranges = process->ranges.items;
    size_t count = process->ranges.count;
    gt_sort_by_leading_time(ranges, count, sizeof *ranges);
    GT_VEC(struct tied_range) tied = {0};
    for (size_t first = 0; first + 1 < count; first += GT_MAX(tied.count, 1U)) {
        tied.count = 0;
        if (ranges[first + 1].start_ns != ranges[first].start_ns)
            continue;
        for (size_t i = first; i < count && ranges[i].start_ns == ranges[first].start_ns; i++)
            GT_PUSH(&tied,
                    (struct tied_range){gt_range_of(process, &ranges[i]).duration_ns, ranges[i]});
        GT_SORT(&tied, compare_tied_ranges);
        for (size_t i = 0; i < tied.count; i++)
            ranges[first + i] = tied.items[i].stored;
    }
    GT_VEC_FREE(&tied);
}

static int64_t clamped(int64_t time_ns) {
    return time_ns == GT_UNKNOWN ? time_ns
                                 : GT_MIN(GT_MAX(time_ns, -GT_TIME_MAX_NS), GT_TIME_MAX_NS);
}

static void widen(struct gt_process *process, int64_t *start_ns, int64_t duration_ns) {
    if (*start_ns == GT_UNKNOWN)
        return;
    *start_ns = clamped(*start_ns);
    if (process->start_ns == GT_UNKNOWN || *start_ns < process->start_ns)
        process->start_ns = *start_ns;
    process->end_ns = GT_MAX(process->end_ns, *start_ns + duration_ns);
}

// Takes a duration out of what is left of its table's sum.
static int64_t spend(int64_t *left_ns, int64_t duration_ns) {
    duration_ns = GT_MIN(GT_MAX(duration_ns, 0), GT_MIN(*left_ns, GT_DURATION_MAX_NS));
    *left_ns -= duration_ns;
    return duration_ns;
}

void gt_process_widen(struct gt_process *process) {
    process->start_ns = clamped(process->start_ns);
    process->end_ns = clamped(process->end_ns);
    int64_t left_ns = GT_DURATION_SUM_MAX_NS;
    GT_EACH (call, &process->calls)
        widen(process, &call->start_ns, call->duration_ns = spend(&left_ns, call->duration_ns));
    left_ns = GT_DURATION_SUM_MAX_NS;
    GT_EACH (work, &process->works)
        widen(process, &work->start_ns, work->duration_ns = spend(&left_ns, work->duration_ns));
    left_ns = GT_DURATION_SUM_MAX_NS;
    GT_EACH (wait, &process->waits)
        widen(process, &wait->start_ns, wait->duration_ns = spend(&left_ns, wait->duration_ns));
    left_ns = GT_DURATION_SUM_MAX_NS;
    GT_EACH (stored, &process->ranges) {
        struct gt_range range = gt_range_of(process, stored);
        if (range.duration_ns != GT_UNKNOWN)
            range.duration_ns = spend(&left_ns, range.duration_ns);
        widen(process, &range.start_ns, GT_MAX(range.duration_ns, 0));
        gt_process_set_range(process, stored, range);
    }
    GT_EACH (mark, &process->marks) {
        widen(process, &mark->start_ns, 0);
        widen(process, &mark->end_ns, 0);
    }
    widen(process, &process->start_ns, 0);
}

void gt_process_finish(struct gt_process *process) {
    int64_t given_start_ns = process->start_ns, given_end_ns = process->end_ns;
    gt_overlaps_restore(process);
    adopt_unlaunched_work(process);
    gt_process_widen(process);
    if (!calls_are_in_order(process))
        order_calls(process);
    order_works(process);
    size_t impossible_count = gt_overlaps_resolve(process);
    if (impossible_count) { // they widened the run
        process->losses[GT_LOSS_BAD_TIMES] += impossible_count;
        process->start_ns = given_start_ns;
        process->end_ns = given_end_ns;
        gt_process_widen(process);
    }
    GT_SORT(&process->waits, compare_starts);
    order_ranges(process);
    GT_SORT(&process->marks, compare_starts);
    GT_SORT(&process->captures, compare_starts);
    GT_SORT(&process->host_samples, compare_starts);
    GT_SORT(&process->bounds, compare_starts);
    GT_SORT(&process->pm_samples, compare_starts);
}
