// Turns each kind of evidence into what a dispatch moves and computes.
#pragma once

#include "tool/model/model.h"

// NULL where there is no evidence.
static inline const struct gt_demand *gt_demand_of(const struct gt_process *process,
                                                   const struct gt_work_site *site) {
    const struct gt_demand *demand =
        site->demand ? gt_intern_data(&process->demands, site->demand - 1) : NULL;
    return demand && demand->basis ? demand : NULL;
}

// The products of one call: one, or each group's. All have the same types.
struct gt_matmuls {
    struct gt_rec_matmul *items;
    size_t count, capacity;
};

// Each gives a kernel's site its demand. Give a site its grid first, and its bindings next.
void gt_site_set_bindings(struct gt_process *process, struct gt_work_site *site,
                          uint64_t bound_bytes);
// The product is divided evenly among `part_count` dispatches.
void gt_site_set_matmul(struct gt_trace *trace, struct gt_process *process,
                        struct gt_work_site *site, const struct gt_matmuls *groups,
                        uint32_t part_count, bool uses_tf32);

// Call once all sites are in. It takes back the bindings that only the whole run shows to be pools.
void gt_process_drop_pools(struct gt_process *process);

struct gt_ceilings gt_ceilings_from(const struct gt_rec_ceilings *record);

// As JSON spells it; NULL for GT_ROOF_BASIS_NONE.
const char *gt_roof_basis_name(enum gt_roof_basis basis);
