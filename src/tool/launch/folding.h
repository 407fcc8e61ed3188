// Folds a ring (tool/fold/fold.h) while its program runs. A child of the launcher does it, so that
// neither its time nor its failure can keep a signal or the exit status from being passed on.
#pragma once

#include "shared/ring/survey.h"

#include <sys/types.h>

// Zeroed, the recording is no ring, and none of this does anything.
struct gt_folding {
    const char *folder;
    struct gt_ring_limits limits;
    struct gt_folding_board *board; // shared with the child
    int lock, lifeline;             // the child ends when the second is closed
    pid_t pid;                      // or 0
    unsigned restart_count;         // in the minute that ends as below
    uint64_t minute_end_ns;
};

// From here until `close`, the program leaves dropping to the launcher, up to a backlog. `keep` is
// as for --keep, or NULL. The backlog is large where the user asked for no limit.
void gt_folding_open(struct gt_folding *folding, const char *folder, const char *keep,
                     bool is_default);

// Call before the program is reaped. It keeps its files, since its exit status says how it ended.
void gt_folding_spare(struct gt_folding *folding, pid_t program);

// Call now and then. Replaces a child that has died, a few times a minute at most.
void gt_folding_watch(struct gt_folding *folding);

// Folds all that is due, and stops. Returns false where the child hung. What it has not folded is
// then still in the ring.
bool gt_folding_finish(struct gt_folding *folding);

void gt_folding_close(struct gt_folding *folding);
