// Folds a ring (tool/fold/fold.h) while its program runs. A child of the launcher does it, so that
// neither its time nor its failure can keep a signal or the exit status from being passed on.
#pragma once

#include "shared/ring/survey.h"

#include <sys/types.h>

// Zeroed, the recording is no ring, and none of this does anything.
struct gt_folding {
    const char *folder;
    struct gt_ring_limits limits;
    int lock, orders[2];
    pid_t pid; // 0 while it is stopped
};

// From here until `close`, the program leaves dropping to the launcher, up to a backlog. `keep` is
// as for --keep, or NULL. The backlog is large where the user asked for no limit.
void gt_folding_open(struct gt_folding *folding, const char *folder, const char *keep,
                     bool is_default);

// Stopping waits for all that is due to be folded.
void gt_folding_set(struct gt_folding *folding, bool is_on);

void gt_folding_close(struct gt_folding *folding);
