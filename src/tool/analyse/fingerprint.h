// Recognises a kind of step in another part of a run, by its work. The finder's own names will not
// do, since they say what sets a kind apart from the others in that part.
//
// A fingerprint is a map of one step's dispatches, by gt_shape_key.
#pragma once

#include "tool/analyse/steps/steps.h"

// The least similarities of one kind's fingerprints, and of the same work's at two sizes.
#define GT_SAME_KIND 0.6
#define GT_SAME_KERNELS 0.8

// Of a kernel and the size of its grid. It is the same in every trace.
uint64_t gt_shape_key(const struct gt_trace *trace, const struct gt_process *process,
                      const struct gt_work_site *site);

// The step nearest its kind's mean size, and of those a late one, well away from warm-up.
const struct gt_step *gt_typical_step(const struct gt_steps *steps, const struct gt_step *like);

struct gt_map gt_fingerprint_of(const struct gt_trace *trace, const struct gt_process *process,
                                const struct gt_step *step);

// The share of their dispatches that two steps have in common; and the same whatever the grids.
double gt_shape_similarity(const struct gt_map *a, const struct gt_map *b);
double gt_kernel_similarity(const struct gt_map *a, const struct gt_map *b);
