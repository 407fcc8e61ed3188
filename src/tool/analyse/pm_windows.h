// Lays each window of hardware counters over the work that ran in it. Private to analyse/.
#pragma once

#include "tool/model/model.h"

struct gt_pm_overlap { // of one sample and one work
    uint32_t sample, work;
    float ns, weight; // the second is less near the work's start and end
};

// Of the windows that the timed work accounts for.
struct gt_pm_layout {
    GT_VEC(struct gt_pm_sample) samples;   // by time, which is moved onto the works' clock
    GT_VEC(struct gt_pm_overlap) overlaps; // by sample
    GT_VEC(uint32_t) whole_works;          // those that lie wholly in a window
    size_t window_count, foreign_count;    // all of them, and those that were left out
};

void gt_pm_lay_out(const struct gt_process *process, struct gt_pm_layout *layout);
void gt_pm_layout_free(struct gt_pm_layout *layout);
