#include "tool/analyse/whereabouts.h"

#include "tool/model/stacks.h"

enum {
    LOOK_BACK = 8,             // past other threads' blocks
    LOOK_AHEAD = 1024,         // past other threads' blocks or samples after the time asked about
    LEAST_SAMPLED_NS = 100000, // the sampler leaves a shorter stretch alone
    MOST_MISSED_NS = 3000000,  // and has a sample in any longer one
};

struct gt_sample_pool {
    GT_VEC(gt_stack) stacks;
    size_t next;
};

static uint32_t thread_of_call(const struct gt_process *process, size_t call) {
    return gt_site_of_call(process, &process->calls.items[call])->thread;
}

// The first item that starts at or after a time, in a table whose items begin with theirs.
static size_t first_from(const void *items, size_t count, size_t item_bytes, int64_t time_ns) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const int64_t *)((const char *)items + middle * item_bytes) < time_ns)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#define FIRST_FROM(vec, time_ns)                                                                   \
    first_from((vec)->items, (vec)->count, sizeof *(vec)->items, time_ns)

static int compare_blocks(const void *first, const void *second) {
    const struct gt_stay *a = first, *b = second;
    return a->start_ns != b->start_ns ? GT_ORDER(a->start_ns, b->start_ns)
           : a->end_ns != b->end_ns   ? GT_ORDER(b->end_ns, a->end_ns)
                                      : GT_ORDER(a->kind, b->kind);
}

static void list_blocks(struct gt_whereabouts *hosts) {
    GT_EACH (wait, &hosts->process->waits)
        GT_PUSH(&hosts->blocks,
                (struct gt_stay){wait->start_ns, wait->start_ns + wait->duration_ns, wait->thread,
                                 wait->stack, GT_STAY_WAIT, .wait = wait});
    GT_EACH (stored, &hosts->process->ranges) {
        struct gt_range range = gt_range_of(hosts->process, stored);
        if (range.kind == GT_RANGE_ALLOCATION || range.kind == GT_RANGE_LOADING)
            GT_PUSH(&hosts->driver_ranges, range);
    }
    GT_EACH (range, &hosts->driver_ranges)
        GT_PUSH(&hosts->blocks,
                (struct gt_stay){range->start_ns, range->start_ns + range->duration_ns,
                                 range->thread, range->stack, GT_STAY_DRIVER, .range = range});
    if (hosts->blocks.count == hosts->process->waits.count)
        return;
    GT_SORT(&hosts->blocks, compare_blocks);
    for (size_t i = 1; i < hosts->blocks.count; i++) { // such as a cuMemFree, which is both
        struct gt_stay *outer = &hosts->blocks.items[i - 1], *inner = outer + 1;
        if (outer->wait && inner->range && inner->range->name == outer->wait->name &&
            inner->end_ns <= outer->end_ns)
            outer->range = inner->range;
    }
}

// A thread with no frames, such as autograd's, works for the one that was sampled most.
static void choose_sampled_threads(struct gt_whereabouts *hosts) {
    size_t count = hosts->process->threads.count;
    uint32_t *chosen = hosts->sampled_thread = gt_alloc(count, sizeof *chosen), most = 0;
    GT_EACH (sample, &hosts->process->host_samples)
        if (sample->thread < count && ++chosen[sample->thread] > chosen[most])
            most = sample->thread;
    for (uint32_t thread = 0; thread < count; thread++)
        chosen[thread] = chosen[thread] ? thread : most;
}

struct stretch { // between two of a thread's GPU calls
    int64_t start_ns, end_ns;
    uint32_t thread;
    gt_stack next; // that of the call or block which ends it
};

static bool is_on(const struct gt_stay *block, uint32_t thread) {
    return thread == GT_NONE || block->thread == GT_NONE || block->thread == thread;
}

// Returns false for a sample that lies in a block, or that no call follows.
static bool find_stretch(const struct gt_whereabouts *hosts, const struct gt_host_sample *sample,
                         struct stretch *stretch) {
    const struct gt_process *process = hosts->process;
    size_t call = gt_call_from(process, sample->time_ns);
    if (!call || call == process->calls.count || thread_of_call(process, call) != sample->thread)
        return false;
    const struct gt_call *next = &process->calls.items[call];
    *stretch = (struct stretch){next[-1].start_ns + (int64_t)next[-1].duration_ns, next->start_ns,
                                sample->thread, gt_site_of_call(process, next)->stack};
    size_t at = FIRST_FROM(&hosts->blocks, sample->time_ns);
    for (size_t i = at - GT_MIN(at, (size_t)LOOK_BACK);
         i < GT_MIN(at + LOOK_BACK, hosts->blocks.count); i++) {
        const struct gt_stay *block = &hosts->blocks.items[i];
        if (is_on(block, sample->thread) && i < at)
            stretch->start_ns = GT_MAX(stretch->start_ns, block->end_ns);
        else if (is_on(block, sample->thread) && block->start_ns < stretch->end_ns)
            *stretch =
                (struct stretch){stretch->start_ns, block->start_ns, sample->thread, block->stack};
    }
    return stretch->start_ns <= sample->time_ns;
}

// A short stretch has a sample only now and then, so those that it gets in other steps stand in.
// A collection is no part of the code around it, and stands for itself alone.
static void pool_samples(struct gt_whereabouts *hosts, const struct gt_trace *trace) {
    GT_EACH (sample, &hosts->process->host_samples) {
        struct stretch stretch;
        if (!find_stretch(hosts, sample, &stretch) ||
            stretch.end_ns - stretch.start_ns > MOST_MISSED_NS ||
            gt_facts_of(trace, sample->stack)->activity == GT_ACTIVITY_COLLECTION)
            continue;
        uint64_t *place = gt_map_at(&hosts->pool_of_stack, stretch.next);
        if (!*place) {
            GT_PUSH(&hosts->pools, (struct gt_sample_pool){0});
            *place = hosts->pools.count;
        }
        GT_PUSH(&hosts->pools.items[*place - 1].stacks, sample->stack);
    }
}

struct gt_whereabouts *gt_whereabouts_new(const struct gt_trace *trace,
                                          const struct gt_process *process) {
    struct gt_whereabouts *hosts = gt_alloc(1, sizeof *hosts);
    hosts->process = process;
    for (uint32_t i = 0; i < process->call_sites.entries.count; i++) {
        const struct gt_call_site *site = gt_intern_data(&process->call_sites, i);
        hosts->has_stacks |= gt_facts_of(trace, site->stack)->place != 0;
    }
    list_blocks(hosts);
    choose_sampled_threads(hosts);
    pool_samples(hosts, trace);
    return hosts;
}

void gt_whereabouts_free(struct gt_whereabouts *hosts) {
    GT_EACH (pool, &hosts->pools)
        GT_VEC_FREE(&pool->stacks);
    GT_VEC_FREE(&hosts->pools);
    GT_VEC_FREE(&hosts->driver_ranges);
    GT_VEC_FREE(&hosts->blocks);
    GT_VEC_FREE(&hosts->stays);
    gt_map_free(&hosts->pool_of_stack);
    free(hosts->sampled_thread);
    free(hosts);
}

struct window { // the time asked about, less what has been answered
    int64_t start_ns, end_ns;
};

// Extends the answer up to `until_ns`.
static void add_stay(struct gt_whereabouts *hosts, struct window *window, int64_t until_ns,
                     struct gt_stay stay) {
    stay.start_ns = window->start_ns;
    stay.end_ns = GT_MIN(until_ns, window->end_ns);
    if (stay.end_ns <= stay.start_ns)
        return;
    window->start_ns = stay.end_ns;
    GT_PUSH(&hosts->stays, stay);
}

// Each moment goes to the stretch's nearest sample.
static void add_code(struct gt_whereabouts *hosts, struct window *window, struct stretch stretch) {
    const struct gt_process *process = hosts->process;
    struct gt_stay stay = {.thread = stretch.thread, .stack = stretch.next, .kind = GT_STAY_CODE};
    if (stretch.end_ns - stretch.start_ns < LEAST_SAMPLED_NS ||
        window->start_ns >= stretch.end_ns) {
        add_stay(hosts, window, stretch.end_ns, stay);
        return;
    }
    uint32_t thread =
        stretch.thread < process->threads.count ? hosts->sampled_thread[stretch.thread] : GT_NONE;
    size_t first = FIRST_FROM(&process->host_samples, stretch.start_ns);
    size_t near = FIRST_FROM(&process->host_samples, window->start_ns);
    size_t end = GT_MIN(FIRST_FROM(&process->host_samples, window->end_ns) + LOOK_AHEAD,
                        process->host_samples.count);
    int64_t latest_ns = 0;
    for (size_t i = GT_MAX(first, near - GT_MIN(near, (size_t)LOOK_BACK));
         i < end && window->start_ns < window->end_ns; i++) {
        const struct gt_host_sample *sample = &process->host_samples.items[i];
        if (sample->time_ns >= stretch.end_ns)
            break;
        if (thread != GT_NONE && sample->thread != thread)
            continue;
        if (stay.is_sampled)
            add_stay(hosts, window, latest_ns + (sample->time_ns - latest_ns) / 2, stay);
        latest_ns = sample->time_ns;
        stay.stack = sample->stack;
        stay.is_sampled = true;
    }
    uint64_t place = stay.is_sampled ? 0 : gt_map_get(&hosts->pool_of_stack, stretch.next);
    if (place && stretch.end_ns - stretch.start_ns <= MOST_MISSED_NS) {
        struct gt_sample_pool *pool = &hosts->pools.items[place - 1];
        stay.stack = pool->stacks.items[pool->next++ % pool->stacks.count];
        stay.is_sampled = true;
    }
    add_stay(hosts, window, stretch.end_ns, stay);
}

void gt_whereabouts_find(struct gt_whereabouts *hosts, uint32_t call, int64_t start_ns,
                         int64_t end_ns) {
    const struct gt_process *process = hosts->process;
    struct window window = {start_ns, end_ns};
    struct stretch stretch = {start_ns, end_ns, GT_NONE, 0};
    hosts->stays.count = 0;
    if (call != GT_NONE) {
        const struct gt_call *next = &process->calls.items[call];
        const struct gt_call_site *site = gt_site_of_call(process, next);
        stretch = (struct stretch){start_ns, next->start_ns, site->thread, site->stack};
        if (call)
            stretch.start_ns = GT_MIN(start_ns, next[-1].start_ns + (int64_t)next[-1].duration_ns);
    }
    size_t at = FIRST_FROM(&hosts->blocks, start_ns);
    size_t end = GT_MIN(FIRST_FROM(&hosts->blocks, end_ns) + LOOK_AHEAD, hosts->blocks.count);
    for (size_t i = at - GT_MIN(at, (size_t)LOOK_BACK);
         i < end && hosts->blocks.items[i].start_ns < stretch.end_ns && window.start_ns < end_ns;
         i++) {
        const struct gt_stay *block = &hosts->blocks.items[i];
        if (!is_on(block, stretch.thread) || block->end_ns <= stretch.start_ns)
            continue;
        add_code(hosts, &window,
                 (struct stretch){stretch.start_ns, block->start_ns, stretch.thread, block->stack});
        add_stay(hosts, &window, block->end_ns, *block);
        stretch.start_ns = block->end_ns;
    }
    add_code(hosts, &window, stretch);
    add_stay(
        hosts, &window, end_ns,
        (struct gt_stay){.thread = stretch.thread, .stack = stretch.next, .kind = GT_STAY_CALL});
}
