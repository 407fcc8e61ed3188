// Turns a ring: folds the segments that are due into their processes' totals, and then drops them.
// An ended process that has nothing else left is folded into one recording for all such.
#pragma once

#include "shared/ring/survey.h"

struct gt_fold;

// What the launcher shares with the process that folds.
struct gt_fold_link {
    _Atomic uint64_t spared_pid;    // a process that keeps its files when it has ended
    _Atomic uint64_t reading_count; // grows as long as folding is not stuck
};

struct gt_fold *gt_fold_new(const char *folder, struct gt_ring_limits limits,
                            struct gt_fold_link *link);
void gt_fold_free(struct gt_fold *fold);

// Returns how many files it dropped, or a negative errno where it could not write the totals. It
// may be killed at any point: the folder then reads as whole, or says what is wrong with it.
int gt_fold_due(struct gt_fold *fold);
