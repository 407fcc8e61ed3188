// What is left of the part of a process's run that a ring has dropped: totals by kernel, by place
// of waiting and by kind of step. They are kept as their records, with a gt_str for each string.
#pragma once

#include "shared/format/records.h"
#include "tool/base/map.h"
#include "tool/base/vec.h"

struct gt_work_total {
    struct gt_rec_work_total sums;
    uint32_t kernel; // in a process that was read, for GT_WORK_KERNEL
};

struct gt_wait_total {
    struct gt_rec_wait_total sums;
    uint32_t stack; // a gt_stack that ends on its line
};

struct gt_kind_total {
    struct gt_rec_kind_total sums;
    struct gt_map fingerprint;
};

struct gt_totals {
    struct gt_rec_totals run;
    GT_VEC(struct gt_work_total) works;
    GT_VEC(struct gt_wait_total) waits;
    GT_VEC(struct gt_kind_total) kinds;
};

void gt_totals_free(struct gt_totals *totals); // but not the struct
