// A measure over time, such as the memory in use. Timelines and exports draw any series alike.
#pragma once

#include "tool/base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum gt_unit {
    GT_UNIT_COUNT,
    GT_UNIT_BYTES,
    GT_UNIT_FRACTION,
    GT_UNIT_BYTES_PER_S,
    GT_UNIT_FLOPS_PER_S
};

// As JSON spells it.
static inline const char *gt_unit_name(enum gt_unit unit) {
    return (const char *[]){"count", "bytes", "fraction", "bytes/s", "FLOP/s"}[unit];
}

// A value that is one is written as an integer, with all its digits.
static inline bool gt_is_whole_number(double value) {
    return value > -0x1p63 && value < 0x1p63 && value == (double)(int64_t)value;
}

struct gt_point { // the value holds until the next point
    int64_t time_ns;
    double value; // NAN where it is unknown
};

struct gt_series {
    char *name;
    enum gt_unit unit;
    GT_VEC(struct gt_point) points; // by time
};

// Appends a point, unless it changes nothing. One at the time of the last replaces that.
static inline void gt_series_add(struct gt_series *series, int64_t time_ns, double value) {
    if (series->points.count && GT_LAST(&series->points)->time_ns == time_ns)
        series->points.count--;
    if (!series->points.count || GT_LAST(&series->points)->value != value)
        GT_PUSH(&series->points, (struct gt_point){time_ns, value});
}

static inline void gt_series_free(struct gt_series *series) {
    free(series->name);
    GT_VEC_FREE(&series->points);
}
