#include "tool/analyse/split.h"

#include <math.h>

#include "tool/base/sort.h"

void gt_sweep_init(struct gt_sweep *sweep, const struct gt_trace *trace,
                   struct gt_whereabouts *hosts) {
    const struct gt_process *process = hosts->process;
    *sweep = (struct gt_sweep){.trace = trace, .process = process, .hosts = hosts};
    int64_t latest_ns = GT_UNKNOWN;
    GT_EACH (work, &process->works) {
        if (gt_work_is_timed(work) && work->start_ns < latest_ns) {
            sweep->order =
                gt_order_by_leading_time(process->works.items, process->works.count, sizeof *work);
            break;
        }
        latest_ns = GT_MAX(latest_ns, work->start_ns);
    }
    latest_ns = INT64_MIN;
    GT_EACH (stored, &process->ranges) {
        struct gt_range range = gt_range_of(process, stored);
        int64_t end_ns = range.start_ns + range.duration_ns;
        if (!gt_is_driver_range(range.kind) || end_ns <= latest_ns)
            continue;
        range.start_ns = GT_MAX(range.start_ns, latest_ns);
        range.duration_ns = end_ns - range.start_ns;
        GT_PUSH(&sweep->driver_ranges, range);
        latest_ns = end_ns;
    }
    gt_sweep_rewind(sweep);
}

void gt_sweep_rewind(struct gt_sweep *sweep) {
    sweep->next = 0;
    sweep->busy_until_ns = INT64_MIN;
    sweep->latest = GT_NONE;
}

void gt_sweep_free(struct gt_sweep *sweep) {
    free(sweep->order);
    GT_VEC_FREE(&sweep->driver_ranges);
}

static uint32_t work_at(const struct gt_sweep *sweep, size_t place) {
    return sweep->order ? sweep->order[place] : (uint32_t)place;
}

int64_t gt_sweep_union_ns(const struct gt_sweep *sweep, size_t first, size_t end) {
    int64_t busy_ns = 0, until_ns = INT64_MIN;
    for (size_t place = 0; place < sweep->process->works.count; place++) {
        uint32_t index = work_at(sweep, place);
        const struct gt_work *work = &sweep->process->works.items[index];
        if (index < first || index >= end || !gt_work_is_timed(work) ||
            gt_work_end_ns(work) <= until_ns)
            continue;
        busy_ns = gt_sum_ns(busy_ns, gt_work_end_ns(work) - GT_MAX(work->start_ns, until_ns));
        until_ns = gt_work_end_ns(work);
    }
    return busy_ns;
}

struct idle {
    int64_t start_ns, end_ns; // clipped to the window
    uint32_t next;            // the work that ends it, or GT_NONE
};

// Finds the idle interval after `idle`, up to `end_ns`.
static bool next_idle(struct gt_sweep *sweep, int64_t end_ns, struct idle *idle) {
    const struct gt_process *process = sweep->process;
    int64_t at_ns = GT_MAX(idle->end_ns, sweep->busy_until_ns);
    for (; at_ns < end_ns && sweep->next < process->works.count; sweep->next++) {
        uint32_t index = work_at(sweep, sweep->next);
        const struct gt_work *work = &process->works.items[index];
        if (!gt_work_is_timed(work))
            continue;
        if (work->start_ns > at_ns) {
            *idle = (struct idle){at_ns, GT_MIN(work->start_ns, end_ns), index};
            return true;
        }
        if (gt_work_end_ns(work) > sweep->busy_until_ns) {
            sweep->busy_until_ns = gt_work_end_ns(work);
            sweep->latest = index;
            at_ns = GT_MAX(at_ns, sweep->busy_until_ns);
        }
    }
    *idle = (struct idle){at_ns, end_ns, GT_NONE};
    return at_ns < end_ns;
}

int64_t gt_sweep_busy_ns(struct gt_sweep *sweep, int64_t start_ns, int64_t end_ns) {
    int64_t busy_ns = end_ns - start_ns;
    for (struct idle idle = {.end_ns = start_ns}; next_idle(sweep, end_ns, &idle);)
        busy_ns -= idle.end_ns - idle.start_ns;
    return busy_ns;
}

static int64_t overlap_ns(struct idle idle, int64_t start_ns, int64_t end_ns) {
    int64_t from_ns = GT_MAX(idle.start_ns, start_ns), to_ns = GT_MIN(idle.end_ns, end_ns);
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

static int64_t time_in_calls_ns(const struct gt_process *process, struct idle idle) {
    size_t i = gt_call_from(process, idle.start_ns);
    int64_t sum_ns = 0;
    for (i -= i > 0; i < process->calls.count && process->calls.items[i].start_ns < idle.end_ns;
         i++) {
        const struct gt_call *call = &process->calls.items[i];
        int64_t end_ns = call->start_ns + (int64_t)call->duration_ns;
        int64_t inside_ns =
            call->flags & GT_CALL_HOST_TIMED ? overlap_ns(idle, call->start_ns, end_ns) : 0;
        sum_ns += inside_ns;
        if (inside_ns) // calls on several threads overlap
            idle.start_ns = GT_MAX(idle.start_ns, end_ns);
    }
    return sum_ns;
}

// The driver's time in allocating and loading during `idle`, which is blamed on those calls where
// `blame` is given.
static int64_t time_in_driver_ns(const struct gt_sweep *sweep, struct idle idle,
                                 struct gt_map *blame) {
    const struct gt_range *ranges = sweep->driver_ranges.items;
    size_t low = 0, high = sweep->driver_ranges.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].start_ns + ranges[middle].duration_ns <= idle.start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t sum_ns = 0;
    for (size_t i = low; i < sweep->driver_ranges.count && ranges[i].start_ns < idle.end_ns; i++) {
        int64_t inside_ns =
            overlap_ns(idle, ranges[i].start_ns, ranges[i].start_ns + ranges[i].duration_ns);
        sum_ns += inside_ns;
        if (blame)
            *gt_map_at(blame, gt_driver_key(ranges[i].kind, ranges[i].name)) += (uint64_t)inside_ns;
    }
    return sum_ns;
}

// A thread that only watches fences holds nothing up, so only the launching thread's waits count.
static bool holds_up(const struct gt_wait *wait, uint32_t thread) {
    return (wait->flags & (GT_WAIT_SYNC | GT_WAIT_STALLED)) &&
           (thread == GT_NONE || wait->thread == GT_NONE || wait->thread == thread);
}

// The host's time in waits during `idle`, which is blamed on them where `blame` is given.
static int64_t time_in_waits_ns(const struct gt_sweep *sweep, struct idle idle, uint32_t thread,
                                struct gt_map *blame) {
    enum { LOOK_BACK = 8 }; // past other threads' waits
    const struct gt_process *process = sweep->process;
    size_t i = gt_wait_from(process, idle.start_ns);
    int64_t sum_ns = 0;
    for (i -= GT_MIN(i, (size_t)LOOK_BACK);
         i < process->waits.count && process->waits.items[i].start_ns < idle.end_ns; i++) {
        const struct gt_wait *wait = &process->waits.items[i];
        int64_t end_ns = wait->start_ns + wait->duration_ns;
        int64_t inside_ns = holds_up(wait, thread) ? overlap_ns(idle, wait->start_ns, end_ns) : 0;
        if (!inside_ns)
            continue;
        sum_ns += inside_ns;
        idle.start_ns = GT_MAX(idle.start_ns, end_ns);
        if (blame)
            *gt_map_at(blame, GT_WAIT_KEY(sweep->trace, wait)) += (uint64_t)inside_ns;
    }
    return sum_ns;
}

struct drain { // the waits that let the GPU run dry just before a call
    const struct gt_wait *longest;
    int64_t end_ns, stalled_ns;
};

static struct drain find_drain(const struct gt_process *process, size_t call, uint32_t thread) {
    const struct gt_call *calls = process->calls.items;
    struct drain drain = {0};
    for (size_t i = call ? gt_wait_from(process, calls[call - 1].start_ns) : 0;
         i < process->waits.count && process->waits.items[i].start_ns < calls[call].start_ns; i++) {
        const struct gt_wait *wait = &process->waits.items[i];
        if (!holds_up(wait, thread))
            continue;
        drain.end_ns = wait->start_ns + wait->duration_ns;
        drain.stalled_ns = gt_sum_ns(drain.stalled_ns, wait->duration_ns);
        if (!drain.longest || wait->duration_ns > drain.longest->duration_ns)
            drain.longest = wait;
    }
    return drain;
}

// What the host does after a wait is the wait's fault for as long as the wait lasted, since it
// could have done that much meanwhile. So is the latency of the launch that restarts the GPU.
// Returns their sum, and narrows `idle` to what lies between the two.
static int64_t take_refill_ns(const struct gt_sweep *sweep, struct idle *idle, struct drain drain,
                              const struct gt_call *call, uint32_t thread) {
    int64_t launched_ns = GT_MAX(call->start_ns + (int64_t)call->duration_ns, drain.end_ns);
    int64_t hidden_until_ns = drain.end_ns + GT_MIN(launched_ns - drain.end_ns, drain.stalled_ns);
    struct idle restart = {GT_MAX(idle->start_ns, launched_ns), idle->end_ns, idle->next};
    int64_t refill_ns = overlap_ns(*idle, drain.end_ns, hidden_until_ns) +
                        overlap_ns(restart, restart.start_ns, restart.end_ns) -
                        time_in_waits_ns(sweep, restart, thread, NULL);
    idle->start_ns = GT_MAX(idle->start_ns, hidden_until_ns);
    idle->end_ns = GT_MIN(idle->end_ns, launched_ns);
    return refill_ns;
}

static bool was_queued(const struct gt_sweep *sweep, uint32_t call_index) {
    const struct gt_process *process = sweep->process;
    const struct gt_call *call = &process->calls.items[call_index];
    return sweep->latest != GT_NONE &&
           (process->works.items[sweep->latest].call == call_index ||
            ((call->flags & GT_CALL_HOST_TIMED) &&
             call->start_ns + (int64_t)call->duration_ns <= sweep->busy_until_ns));
}

// A batch goes by the kernel that it begins with, where that is known.
static gt_str name_of_start(const struct gt_process *process, const struct gt_work *work) {
    const struct gt_work_site *site = gt_site_of_work(process, work);
    const struct gt_work_site *first =
        gt_site_of_work(process, &process->works.items[gt_first_work(process, work->call)]);
    return gt_name_of_site(
        process, site->kind == GT_WORK_BATCH && first->kind == GT_WORK_KERNEL ? first : site);
}

static void explain_idle(const struct gt_sweep *sweep, struct idle idle, struct gt_split *split) {
    const struct gt_process *process = sweep->process;
    const struct gt_work *work = idle.next == GT_NONE ? NULL : &process->works.items[idle.next];
    int64_t left_ns = idle.end_ns - idle.start_ns;
    if (work && was_queued(sweep, work->call)) {
        split->parts_ns[GT_PART_GAPS] += left_ns;
        return;
    }
    time_in_driver_ns(sweep, idle, &split->driver_ns);
    if (sweep->hosts->has_stacks) {
        gt_whereabouts_find(sweep->hosts, work ? work->call : GT_NONE, idle.start_ns, idle.end_ns);
        GT_EACH (stay, &sweep->hosts->stays) {
            *gt_map_at(&split->host_ns, stay->stack) += (uint64_t)(stay->end_ns - stay->start_ns);
            if (stay->is_sampled && stay->stack)
                *gt_map_at(&split->code_ns, stay->stack) +=
                    (uint64_t)(stay->end_ns - stay->start_ns);
        }
    }
    const struct gt_call *call = work ? &process->calls.items[work->call] : NULL;
    uint32_t thread = work ? gt_site_of_call(process, call)->thread : GT_NONE;
    int64_t refill_ns = time_in_waits_ns(sweep, idle, thread, &split->refill_ns);
    struct drain drain = work ? find_drain(process, work->call, thread) : (struct drain){0};
    if (drain.longest) {
        int64_t after_ns = take_refill_ns(sweep, &idle, drain, call, thread);
        after_ns = GT_MAX(GT_MIN(after_ns, left_ns - refill_ns), 0);
        *gt_map_at(&split->refill_ns, GT_WAIT_KEY(sweep->trace, drain.longest)) +=
            (uint64_t)after_ns;
        refill_ns += after_ns;
    }
    int64_t launch_ns = time_in_calls_ns(process, idle);
    launch_ns = GT_MIN(launch_ns, left_ns - refill_ns);
    int64_t host_ns = left_ns - refill_ns - launch_ns;
    split->parts_ns[GT_PART_REFILL] += refill_ns;
    split->parts_ns[GT_PART_LAUNCH] += launch_ns;
    split->parts_ns[GT_PART_HOST] += host_ns;
    // A launch that takes longer is loading or compiling, which batching does not spare.
    split->short_idle_ns += GT_MIN(launch_ns, (int64_t)GT_LONG_IDLE_NS);
    host_ns -= GT_MIN(host_ns, time_in_driver_ns(sweep, idle, NULL)); // it has advice of its own
    if (host_ns < GT_LONG_IDLE_NS)
        split->short_idle_ns += host_ns;
    else
        *gt_map_at(&split->long_idle_ns, work ? name_of_start(process, work) : 0) +=
            (uint64_t)host_ns;
}

void gt_sweep_split(struct gt_sweep *sweep, int64_t start_ns, int64_t end_ns,
                    struct gt_split *split) {
    split->wall_ns += end_ns - start_ns;
    split->parts_ns[GT_PART_BUSY] += end_ns - start_ns;
    split->stalled_ns +=
        time_in_waits_ns(sweep, (struct idle){start_ns, end_ns, GT_NONE}, GT_NONE, NULL);
    for (struct idle idle = {.end_ns = start_ns}; next_idle(sweep, end_ns, &idle);) {
        split->parts_ns[GT_PART_BUSY] -= idle.end_ns - idle.start_ns;
        explain_idle(sweep, idle, split);
    }
}

static void add_map(struct gt_map *sum, const struct gt_map *map) {
    for (size_t i = 0; map->count && i < map->capacity; i++)
        if (map->slots[i].used)
            *gt_map_at(sum, map->slots[i].key) += map->slots[i].value;
}

void gt_split_add(struct gt_split *sum, const struct gt_split *split) {
    sum->wall_ns += split->wall_ns;
    for (int part = 0; part < GT_PART_COUNT; part++)
        sum->parts_ns[part] += split->parts_ns[part];
    sum->stalled_ns += split->stalled_ns;
    sum->short_idle_ns += split->short_idle_ns;
    add_map(&sum->refill_ns, &split->refill_ns);
    add_map(&sum->long_idle_ns, &split->long_idle_ns);
    add_map(&sum->driver_ns, &split->driver_ns);
    add_map(&sum->host_ns, &split->host_ns);
    add_map(&sum->code_ns, &split->code_ns);
}

static void scale_map(struct gt_map *map, double factor) {
    for (size_t i = 0; map->count && i < map->capacity; i++)
        if (map->slots[i].used)
            map->slots[i].value = (uint64_t)llround((double)map->slots[i].value * factor);
}

void gt_split_scale(struct gt_split *split, double factor) {
    split->wall_ns = 0;
    for (int part = 0; part < GT_PART_COUNT; part++)
        split->wall_ns += split->parts_ns[part] = llround((double)split->parts_ns[part] * factor);
    split->stalled_ns = llround((double)split->stalled_ns * factor);
    split->short_idle_ns = llround((double)split->short_idle_ns * factor);
    struct gt_map *maps[] = {&split->refill_ns, &split->long_idle_ns, &split->driver_ns,
                             &split->host_ns, &split->code_ns};
    for (size_t i = 0; i < GT_COUNT_OF(maps); i++)
        scale_map(maps[i], factor);
}

void gt_split_clear(struct gt_split *split) {
    gt_map_clear(&split->refill_ns);
    gt_map_clear(&split->long_idle_ns);
    gt_map_clear(&split->driver_ns);
    gt_map_clear(&split->host_ns);
    gt_map_clear(&split->code_ns);
    *split = (struct gt_split){.refill_ns = split->refill_ns,
                               .long_idle_ns = split->long_idle_ns,
                               .driver_ns = split->driver_ns,
                               .host_ns = split->host_ns,
                               .code_ns = split->code_ns};
}

void gt_split_free(struct gt_split *split) {
    gt_map_free(&split->refill_ns);
    gt_map_free(&split->long_idle_ns);
    gt_map_free(&split->driver_ns);
    gt_map_free(&split->host_ns);
    gt_map_free(&split->code_ns);
}
