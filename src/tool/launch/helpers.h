// The launcher's own children, such as the sampler of hardware counters. They are neither the
// program's survivors nor its strays.
#pragma once

#include "tool/base/processes.h"

#include <stdatomic.h>
#include <stdint.h>

// As fork.
pid_t gt_helper_fork(void);

const struct gt_pids *gt_helpers(void);

// Call for each child that has been reaped, since its pid may come again.
void gt_helper_forget(pid_t pid);

// Waits for one that has been told to end, and continues it if it is stopped. Kills it and returns
// false once `progress`, which may be NULL, has stood still for `patience_s`.
bool gt_helper_await(pid_t pid, unsigned patience_s, const _Atomic uint64_t *progress);
