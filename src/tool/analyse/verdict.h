// Where a step's time goes, what bounds it, and what to change.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum gt_part {
    GT_PART_BUSY,   // the GPU runs work
    GT_PART_GAPS,   // it is between two pieces of work that it already holds
    GT_PART_LAUNCH, // it is idle while the host is in a launch call
    GT_PART_HOST,   // it is idle while the host does other things
    GT_PART_REFILL, // it is idle because the host waited for it, and has yet to refill it
    GT_PART_COUNT,
};

enum gt_bound { GT_BOUND_UNKNOWN, GT_BOUND_HOST, GT_BOUND_GPU, GT_BOUND_SYNC, GT_BOUND_MIXED };

enum gt_suggestion_kind {
    GT_SUGGEST_WAIT,       // remove a wait
    GT_SUGGEST_FUSE,       // fuse a recurring run of kernels
    GT_SUGGEST_BATCH,      // hand work over in fewer calls: a graph, or one command buffer
    GT_SUGGEST_HOST,       // shorten a long interval of host code
    GT_SUGGEST_KERNEL,     // speed up a hot kernel or pass
    GT_SUGGEST_COPY,       // avoid a copy or fill
    GT_SUGGEST_ALLOCATION, // reuse memory
    GT_SUGGEST_LOADING,    // load code once
};

struct gt_suggestion {
    enum gt_suggestion_kind kind;
    char *title;        // "Speed up mul_mat_vec_q4_0"
    char *evidence;     // one sentence
    const char *kernel; // the short name of the work that it is about, or NULL
    uint32_t stack;     // a gt_stack, where it has a line
    int64_t saving_ns;  // the most that it could take off a step
};

enum gt_cost_basis {
    GT_COST_UNKNOWN,
    GT_COST_COMPARED,  // timed steps less untimed steps of the same run
    GT_COST_MEASURED,  // the probes' own clocks, which miss what timing costs the driver
    GT_COST_ESTIMATED, // from the usual cost of timing a CUDA launch
    GT_COST_AT_MOST,   // timed and untimed steps differ by no more than their noise, which is this
};

enum { GT_SUGGESTION_LIMIT = 3 };

struct gt_verdict {
    enum gt_bound bound;
    char *summary; // a sentence or two; where the bound is unknown, why

    // The median timed step. The parts add up to wall_ns exactly. All GT_UNKNOWN without times.
    int64_t wall_ns, parts_ns[GT_PART_COUNT];
    bool is_unseen[GT_PART_COUNT]; // the trace cannot show it, so its time is in GT_PART_HOST

    struct gt_suggestion suggestions[GT_SUGGESTION_LIMIT]; // the likeliest gain first
    size_t suggestion_count;
    char *at_roof; // a sentence on the hot kernels that tuning cannot help; or NULL

    int64_t profiler_ns; // what the profiler added to a timed step, or GT_UNKNOWN
    int64_t profiler_low_ns, profiler_high_ns; // what it lies between; the latter may be unknown
    enum gt_cost_basis profiler_basis;
};

// As JSON spells them; NULL for what is unknown.
const char *gt_bound_name(enum gt_bound bound);
const char *gt_part_name(enum gt_part part);
const char *gt_suggestion_name(enum gt_suggestion_kind kind);
const char *gt_cost_basis_name(enum gt_cost_basis basis);

// For people: "Host-bound", and "GPU idle, host in launch calls".
const char *gt_bound_label(enum gt_bound bound);
const char *gt_part_label(enum gt_part part);
