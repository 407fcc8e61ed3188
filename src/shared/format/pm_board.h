// How the CUDA probe asks for hardware counters. The launcher's sampler takes them in a process of
// its own, so that their memory, their decoding and any crash are not the program's. Both map one
// file in the recording's folder. The sampler appends its samples to another.
#pragma once

#include "shared/format/records.h"

#include <stdatomic.h>
#include <stdbool.h>
#ifdef __linux__
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#define GT_PM_BOARD_FILE "pm-board"
#define GT_PM_SAMPLES_FILE "pm-samples"

// A probe takes the board from READY to ASKED, and the sampler takes it round to READY again.
enum gt_pm_state {
    GT_PM_READY,
    GT_PM_CLAIMED, // a probe is writing its request
    GT_PM_ASKED,
    GT_PM_SAMPLING,
    GT_PM_DECODING,
    GT_PM_OFF, // for good
};

struct gt_pm_request {
    uint64_t pid, device; // as that process's recording has them
    uint8_t uuid[16];
    uint64_t delay_ns;
    bool is_set_up_only;
    char cupti_path[4096];
};

struct gt_pm_board {
    _Atomic uint32_t state;  // gt_pm_state; it orders all else here
    _Atomic uint32_t bell;   // a futex, on which the sampler sleeps
    _Atomic uint32_t serial; // of the request
    _Atomic bool may_stop;   // its probe has seen enough of each kernel
    _Atomic bool is_wanted;  // a CUDA kernel has been launched
    _Atomic bool is_over;    // the program has ended
    struct gt_pm_request request;
    char trouble[512]; // why counters are missing, and the fix; or empty
};

struct gt_pm_stored_sample {
    uint64_t pid;
    struct gt_rec_pm_sample sample;
};

#ifdef __linux__
static inline void gt_pm_ring(struct gt_pm_board *board) {
    board->bell++;
    syscall(SYS_futex, &board->bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}
#endif
