// The sampler's process: it serves the probes' requests for windows of hardware counters.
#pragma once

#include "shared/format/pm_board.h"

// Returns once the board is off: the program has ended, or counters cannot be had.
void gt_pm_serve(struct gt_pm_board *board, const char *folder);
