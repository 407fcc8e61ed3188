// What the files that make the roofline share. Private to analyse/.
#pragma once

#include "tool/analyse/stages.h"

#include <math.h>

// A ceiling is the best of a few runs, and a cache gives a little help to any kernel. One that
// seems faster by more than this was not held back by that ceiling.
#define GT_CEILING_SLACK 1.25

struct gt_dispatches {
    double count, timed_count, time_ns;
};

static inline void gt_count_dispatch(struct gt_dispatches *sum, const struct gt_work *work) {
    sum->count++;
    sum->timed_count += gt_work_is_timed(work);
    sum->time_ns += gt_work_is_timed(work) ? (double)work->duration_ns : 0;
}

static inline struct gt_roofline gt_blank_roofline(void) {
    return (struct gt_roofline){.bytes = NAN,
                                .flops = NAN,
                                .bytes_per_ns = NAN,
                                .flops_per_ns = NAN,
                                .share = NAN,
                                .tensor_activity = NAN,
                                .instruction_activity = NAN};
}

// NULL for work that is no kernel, or that ran only outside the chosen steps.
static inline const struct gt_shape *
gt_shape_of(const struct gt_report *report, const struct gt_analysis *analysis, uint32_t site) {
    uint32_t number = analysis->shape_of_site[site];
    return number ? &report->shapes.items[number - 1] : NULL;
}

// A persistent kernel has one grid for problems of any size. Dispatches that take far more or less
// time than those that were measured are taken to move bytes at the same rate.
static inline double gt_size_ratio(const struct gt_shape *shape, double time_ns,
                                   double measured_ns) {
    double ratio = time_ns / measured_ns;
    return shape->has_any_size && (ratio > 1.5 || ratio < 1 / 1.5) ? ratio : 1;
}

enum gt_pm_measure { GT_PM_BYTES, GT_PM_TENSOR, GT_PM_INSTRUCTIONS, GT_PM_MEASURE_COUNT };

// Sums over the dispatches of a group that hardware counters saw whole.
struct gt_counted {
    double count, time_ns;
    double amounts[GT_PM_MEASURE_COUNT]; // an activity's is the time that it takes at the peak rate
    double least_bytes, most_bytes;
    double shared_ns;   // their time in samples in which another group ran too
    double interval_ns; // that of the longest sample
};

// Adds to `counted`, which has an entry for each group, and gives the process its counter tracks.
void gt_share_pm_samples(const struct gt_analysis *analysis, const uint32_t *group_of_site,
                         size_t group_count, struct gt_counted *counted);

// Each in turn; see gt_make_roofline.
void gt_find_shapes(struct gt_report *report, struct gt_analysis *analyses);
void gt_follow_traffic(const struct gt_report *report, const struct gt_analysis *analysis);
