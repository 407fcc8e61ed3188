// Finds which of the kernels that a library launched for a matmul compute it.
#pragma once

#include "tool/model/demand.h"

struct gt_launched {
    struct gt_work **items;
    size_t count, capacity;
};

// Gives those kernels their demand, so that the product counts once. Call when `works` have their
// times. It changes that list.
void gt_give_matmul(struct gt_trace *trace, struct gt_process *process,
                    const struct gt_matmuls *groups, struct gt_launched *works);
