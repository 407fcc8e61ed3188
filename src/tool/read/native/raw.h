// Reads one raw recording (shared/format/recording.h), which its process may still be writing.
#pragma once

#include "tool/read/native/window.h"

// Returns a descriptor, or a negative errno.
int gt_raw_open(const char *path, struct gt_error *error);

int gt_raw_read_header(int descriptor, const char *name, struct gt_process_info *info,
                       struct gt_error *error);

// Whether the process is alive on this machine.
bool gt_raw_process_is_running(const struct gt_process_info *info);

struct gt_raw_options {
    struct gt_window window; // a ring's is no wider than what it still holds
    // A reading from the run's start begins where the recording's totals end. With this it gets
    // empty ones where there are none.
    bool is_for_totals;
    uint32_t last_segment; // later ones are not read; or 0
    // These apply only if the process ran no exit hook.
    enum gt_exit_reason exit_reason;
    uint64_t end_ns; // or 0
};

// Gives `next` one process. Its segments are sought beside `name`.
int gt_raw_read(int descriptor, const char *name, const struct gt_raw_options *options,
                struct gt_sink *next, struct gt_error *error);

// Reads a recording that is not in a run's folder, and symbolizes its stack frames.
int gt_raw_read_alone(int descriptor, const char *name, struct gt_window window,
                      struct gt_sink *sink, struct gt_error *error);
