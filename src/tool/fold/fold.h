// Turns a ring: folds the segments that are due into their processes' totals, and then drops them.
// An ended process that has nothing else left is folded into one recording for all such.
#pragma once

#include "shared/ring/survey.h"

struct gt_fold;

// The launcher's own children keep their files, since its exit status says how they ended.
struct gt_fold *gt_fold_new(const char *folder, struct gt_ring_limits limits,
                            uint64_t launcher_pid);
void gt_fold_free(struct gt_fold *fold);

// Returns how many files it dropped, or a negative errno where it could not write the totals.
int gt_fold_due(struct gt_fold *fold);
