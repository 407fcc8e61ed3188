// Cuts a stretch of time out of a process's records, so that it reads as a trace of its own: whole
// calls with their work and spans, the allocations that were alive, and the run's totals.
#pragma once

#include "tool/read/native/sink.h"

// Times are on the host's clock. Zeroed, it is the whole run.
struct gt_window {
    uint64_t since_ns, until_ns;
    bool is_capture;     // it was chosen by its steps, and is not just what is left of the run
    bool follows_totals; // they hold what came before it (gt_rec_totals)
    uint64_t *marks;     // the times of step marks to add
    size_t mark_count;
};

// For one process. With no `until_ns`, the window ends as the process does.
struct gt_sink *gt_window_new(struct gt_window window, struct gt_sink *next);
void gt_window_free(struct gt_sink *sink);
