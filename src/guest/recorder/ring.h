// Keeps a ring within its limits. The launcher does that while it lives, since it first folds what
// it drops into totals; a process then drops only what passes the launcher's backlog.
#pragma once

#include "shared/ring/survey.h"

struct gt_ring_state {
    uint64_t segment_bytes; // for the segment that has just begun
    uint32_t first_number;  // of the recording's oldest segment that is left
};

// Drops the oldest segments in the folder of `recording`, whichever process wrote them.
struct gt_ring_state gt_ring_trim(const char *recording, struct gt_ring_limits limits,
                                  bool is_first_segment);
