// Reads what the sampler of hardware counters left in a recording's folder.
#pragma once

#include "tool/read/native/sink.h"

// Gives the sink, as definitions, the samples that a process asked for.
void gt_pm_add_samples(const char *folder, const struct gt_process_info *info,
                       struct gt_sink *sink);

// Gives it a note where a CUDA program got none, or fewer than it asked for.
void gt_pm_add_note(const char *folder, struct gt_sink *sink);
