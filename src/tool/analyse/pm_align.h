// The sampler and the program each turn the GPU's time into the host's, and differ a little. So a
// window is moved to where its activity lies deepest within work: first whole, and then in
// pieces, since the difference drifts. Private to analyse/.
#pragma once

#include "tool/model/model.h"

enum {
    GT_PM_REACH_NS = 1000000, // the most that a whole window moves
    GT_PM_EDGE_NS = 1000,     // what a kernel takes to start, and to end
};

struct gt_pm_span {
    int64_t start_ns, end_ns;
    uint32_t work;
    bool follows_untimed;
};

struct gt_pm_window {
    struct gt_pm_sample *samples;
    size_t count;
    GT_VEC(struct gt_pm_span) spans; // of the timed work near it, by start
    double bytes, instructions;
};

static inline int64_t gt_pm_end_ns(const struct gt_pm_sample *sample) {
    return sample->time_ns + sample->duration_ns;
}

static inline uint32_t gt_pm_device_of(const struct gt_process *process,
                                       const struct gt_work *work) {
    return gt_device_of_queue(process, gt_site_of_work(process, work)->queue);
}

// Moves the window's samples. Returns false where too little of it is timed to place it by.
bool gt_pm_align(const struct gt_process *process, struct gt_pm_window *window);
