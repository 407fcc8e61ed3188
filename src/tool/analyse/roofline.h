// How near kernels and steps come to their device's ceilings. What is not known is NAN.
#pragma once

#include "tool/model/demand.h"

enum gt_bottleneck {
    GT_BOTTLENECK_UNKNOWN,
    GT_BOTTLENECK_MEMORY,
    GT_BOTTLENECK_ARITHMETIC,
    GT_BOTTLENECK_LATENCY,
    GT_BOTTLENECK_BLOCKS,
    GT_BOTTLENECK_COUNT,
};

// Of some dispatches of one kernel. The figures are of those that have evidence.
struct gt_roofline {
    enum gt_roof_basis basis; // the weakest of theirs; GT_ROOF_BASIS_NONE where there are none
    double coverage;          // their share of the dispatches
    double bytes, flops;      // means for a call
    double bytes_per_ns, flops_per_ns;
    double share; // the least time that the ceilings allow, over the time taken; at most 1
    double tensor_activity, instruction_activity; // by counters, as shares of the peak rate
    enum gt_bottleneck bottleneck;
    bool is_bound;       // the bytes and their rate are upper bounds
    bool is_share_bound; // so is the share, or a cache may serve them: a limit of memory is a guess
    bool is_at_roof;     // for certain
};

// The dispatches of one kernel that have the same grid and the same problem.
struct gt_shape {
    const struct gt_tally *kernel;
    char *name; // "4096x1024x2816 bf16", "grid 512"
    struct gt_ceilings ceilings;
    int64_t count, estimated_count;
    // Of its timed dispatches in whole steps, or else of all.
    double mean_ns;
    double time_share; // of all kernels' time in whole steps, where there are any
    struct gt_roofline roofline;
    double least_bytes; // for a call, as are these three
    double step_bytes;  // what it adds to a step's bytes. Counters know their sum better than each.
    double floor_ns;
    int64_t sampled_count; // the dispatches that counters saw
    bool has_any_size;     // its grid is all that tells how much it does
    bool exceeds_roof;     // its bytes cannot all have come from memory in its time
};

// The least time for a mean step. The figures are of the kernels that have evidence.
struct gt_floor {
    enum gt_roof_basis
        basis; // GT_ROOF_BASIS_NONE where no kernel has any, and then nothing else is set
    bool is_bound;
    double bytes, flops, floor_ns;
    double coverage, time_coverage; // those kernels' share of the dispatches, and of their time
    int64_t most_bytes;             // in the worst step
    size_t worst_step;              // as in gt_step_summary
    char *summary; // "moves 2.50 GiB, which takes 830 µs at best; it takes 2.90 ms"
};

// The share of the kernels' time that has evidence; or of the dispatches, where they are untimed.
double gt_floor_coverage(const struct gt_floor *floor);

// "memory", "too few blocks"; NULL where unknown.
const char *gt_bottleneck_name(enum gt_bottleneck bottleneck);

// "43.0%". A bound is rounded up, and has no mark.
struct gt_shown gt_show_roof_share(const struct gt_roofline *roofline);

// Whether it may be at its roof, so that only less work would help.
bool gt_is_near_roof(const struct gt_roofline *roofline);
