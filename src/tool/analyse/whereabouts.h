// Where the host was at any moment, from its calls, waits and samples. Private to analyse/.
#pragma once

#include "tool/base/map.h"
#include "tool/model/model.h"

enum gt_stay_kind { GT_STAY_CODE, GT_STAY_CALL, GT_STAY_WAIT, GT_STAY_DRIVER };

struct gt_stay { // a stretch that a thread spends in one place
    int64_t start_ns, end_ns;
    uint32_t thread;
    gt_stack stack;
    enum gt_stay_kind kind;
    bool is_sampled; // for code: a sample shows it, and not only the call that follows
    const struct gt_wait *wait;
    const struct gt_range *range; // the driver's, which a wait may hold too
};

struct gt_whereabouts {
    const struct gt_process *process;
    bool has_stacks;                       // its launches have lines
    GT_VEC(struct gt_range) driver_ranges; // those among the blocks
    GT_VEC(struct gt_stay) blocks;         // waits and the driver's ranges, by start
    uint32_t *sampled_thread;              // for each thread, the one whose samples speak for it
    // The stacks of samples in short stretches, by the stack that follows the stretch.
    struct gt_map pool_of_stack;
    GT_VEC(struct gt_sample_pool) pools;
    GT_VEC(struct gt_stay) stays; // the latest answer
};

struct gt_whereabouts *gt_whereabouts_new(const struct gt_trace *trace,
                                          const struct gt_process *process);
void gt_whereabouts_free(struct gt_whereabouts *hosts);

// Sets `stays` to where the thread that makes a call was, over a time before or in that call. Any
// later time counts as the call's. `call` may be GT_NONE after the last one.
void gt_whereabouts_find(struct gt_whereabouts *hosts, uint32_t call, int64_t start_ns,
                         int64_t end_ns);
