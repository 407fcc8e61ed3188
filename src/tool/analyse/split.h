// Splits time into the GPU's work and the reasons for its idleness. Private to analyse/.
#pragma once

#include "shared/base/hash.h"
#include "tool/analyse/steps/steps.h"
#include "tool/analyse/verdict.h"
#include "tool/analyse/whereabouts.h"
#include "tool/model/stacks.h"

// A sum of durations that stops at the largest time, which only a damaged trace reaches.
static inline int64_t gt_sum_ns(int64_t a_ns, int64_t b_ns) {
    int64_t sum_ns;
    return __builtin_add_overflow(a_ns, b_ns, &sum_ns) ? INT64_MAX : sum_ns;
}

// Walks a process's timed work in the order in which the GPU began it.
struct gt_sweep {
    const struct gt_trace *trace;
    const struct gt_process *process;
    uint32_t *order; // NULL where the order of issue is that already
    size_t next;
    int64_t busy_until_ns;
    uint32_t latest;                       // the work that ends then
    GT_VEC(struct gt_range) driver_ranges; // by start, and cut so that none overlap
    struct gt_whereabouts *hosts;
};

void gt_sweep_init(struct gt_sweep *sweep, const struct gt_trace *trace,
                   struct gt_whereabouts *hosts);
void gt_sweep_rewind(struct gt_sweep *sweep);
void gt_sweep_free(struct gt_sweep *sweep);

// The union of the works from `first` up to `end`. Leaves the sweep where it was.
int64_t gt_sweep_union_ns(const struct gt_sweep *sweep, size_t first, size_t end);

// Between rewinds, each window given to the next two must follow the one before.
int64_t gt_sweep_busy_ns(struct gt_sweep *sweep, int64_t start_ns, int64_t end_ns);

// Gives each timed step its busy_ns.
void gt_find_busy_times(struct gt_sweep *sweep, struct gt_steps *steps);

// A timed batch holds the time of the call's other work, so a sum must take it alone.
static inline bool gt_has_timed_batch(const struct gt_process *process, size_t call) {
    for (size_t i = gt_first_work(process, call); i < gt_first_work(process, call + 1); i++) {
        const struct gt_work *work = &process->works.items[i];
        if (gt_work_is_timed(work) && gt_site_of_work(process, work)->kind == GT_WORK_BATCH)
            return true;
    }
    return false;
}

static inline bool gt_adds_time(const struct gt_process *process, const struct gt_work *work,
                                bool call_has_timed_batch) {
    return gt_work_is_timed(work) &&
           (!call_has_timed_batch || gt_site_of_work(process, work)->kind == GT_WORK_BATCH);
}

// The sum of the time of these calls' work.
double gt_time_of_calls(const struct gt_process *process, size_t first, size_t end);

// An idle interval this long is the host's own work, not the cost of launching.
enum { GT_LONG_IDLE_NS = 200000 };

struct gt_split {
    int64_t wall_ns, parts_ns[GT_PART_COUNT];
    int64_t stalled_ns;         // the host in waits, whatever the GPU does
    int64_t short_idle_ns;      // GT_PART_LAUNCH and GT_PART_HOST, less long intervals of host code
    struct gt_map refill_ns;    // by GT_WAIT_KEY
    struct gt_map long_idle_ns; // GT_PART_HOST, by the name of the work that ends the range
    struct gt_map driver_ns;    // idle while the driver allocates or loads, by gt_driver_key
    struct gt_map host_ns;      // all idle time but GT_PART_GAPS, by the host's stack
    struct gt_map code_ns;      // the part of that which samples place in the host's own code
};

// Equal for stacks that end on one line of the user's.
static inline uint64_t gt_line_key(const struct gt_trace *trace, gt_stack stack) {
    const struct gt_frame *place = gt_place_of(trace, stack);
    return gt_hash_u64(gt_hash_u64((uint64_t)place->file << 32 | place->line) + place->function);
}

// The same, but a collection or compiling is one cause wherever it happens to start.
static inline uint64_t gt_cause_key(const struct gt_trace *trace, gt_stack stack) {
    enum gt_activity activity = gt_facts_of(trace, stack)->activity;
    return activity ? (uint64_t)activity : gt_line_key(trace, stack);
}

// Equal for the waits of one gt_wait_tally. `wait` is either.
#define GT_WAIT_KEY(trace, wait) gt_wait_key(trace, (wait)->name, (wait)->caller, (wait)->stack)

static inline uint64_t gt_wait_key(const struct gt_trace *trace, gt_str name, gt_str caller,
                                   gt_stack stack) {
    uint64_t key = (uint64_t)name << 32 | caller;
    return gt_place_of(trace, stack)->line ? key ^ gt_line_key(trace, stack) : key;
}

static inline uint64_t gt_driver_key(enum gt_range_kind kind, gt_str name) {
    return (uint64_t)kind << 32 | name;
}

// Adds a window to the split.
void gt_sweep_split(struct gt_sweep *sweep, int64_t start_ns, int64_t end_ns,
                    struct gt_split *split);
void gt_split_add(struct gt_split *sum, const struct gt_split *split);
void gt_split_scale(struct gt_split *split, double factor);
void gt_split_clear(struct gt_split *split);
void gt_split_free(struct gt_split *split);
