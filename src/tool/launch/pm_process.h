// Starts and ends the process that samples hardware counters under --roofline.
#pragma once

#include "tool/launch/launch.h"

#include <sys/types.h>

struct gt_pm_process {
    struct gt_pm_board *board; // NULL where there is none
    pid_t pid;                 // or 0
};

// Call before the program starts, while the launcher has one thread. The process sleeps until a
// CUDA program asks for it.
struct gt_pm_process gt_pm_process_start(const struct gt_launch *launch, const char *folder);

// Waits until its last window is stored.
void gt_pm_process_stop(struct gt_pm_process *process);
