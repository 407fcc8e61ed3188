// Recognises a kind of step in another part of a run, by its work. The finder's own names will not
// do, since they say what sets a kind apart from the others in that part.
//
// A fingerprint is a map of one step's dispatches, by gt_shape_key.
#pragma once

#include "tool/analyse/steps/steps.h"

// The least similarities of one kind's fingerprints, and of the same work's whatever the grids. A
// growing KV cache, or another choice of experts, changes fewer of a step's dispatches than this
// leaves; another batch size changes more.
#define GT_SAME_KIND 0.6
#define GT_SAME_KERNELS 0.8

// A rare step that does all of a frequent kind's work and more is an odd step of that kind.
#define GT_ALL_OF_KIND 0.9
enum { GT_RARE = 8 }; // one step in so many

// What opens the run and comes again opens each request, however long those are.
static inline bool gt_is_rare(uint64_t count, bool opens_run, uint64_t usual_count) {
    return usual_count / GT_RARE >= count && !(opens_run && count > 1);
}

// Of a kernel and the size of its grid. It is the same in every trace.
uint64_t gt_shape_key(const struct gt_trace *trace, const struct gt_process *process,
                      const struct gt_work_site *site);

// The usual step nearest its kind's mean size, and of those a late one, well away from warm-up.
const struct gt_step *gt_typical_step(const struct gt_steps *steps, const struct gt_step *like);

struct gt_map gt_fingerprint_of(const struct gt_trace *trace, const struct gt_process *process,
                                const struct gt_step *step);

bool gt_fingerprint_has_grids(const struct gt_map *fingerprint);

// The share of one step's dispatches that another has too.
double gt_shape_share_within(const struct gt_map *part, const struct gt_map *whole);

// The share of their dispatches that two steps have in common; and the same whatever the grids.
double gt_shape_similarity(const struct gt_map *a, const struct gt_map *b);
double gt_kernel_similarity(const struct gt_map *a, const struct gt_map *b);
