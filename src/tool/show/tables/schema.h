// The tables' columns. They are a contract: add to them, and never change one.
#pragma once

#include "tool/show/tables/batch.h"
#include "tool/show/tables/tables.h"
#include "tool/show/timeline/details.h"

// A row of any table, which takes the members that its fields name.
struct gt_row {
    const char *run_id;

    // Events.
    struct gt_slice_details details;
    int64_t start_ns, duration_ns, step_index, thread, stack_id;
    const char *function, *module;

    // Work, and the queue that a wait was for.
    const char *name, *device, *queue;
    int64_t device_index, device_number, gpu_ns, grid[3], block[3];
    bool is_estimated, is_replay;

    // Steps and runs.
    int64_t counters[GT_COUNTER_COUNT], wall_ns, busy_ns, gpu_bound_ns, kernel_ns;
    const char *phase;
    bool is_whole, is_steady, is_timed;

    // Frames.
    int64_t parent_id, depth;
    const char *module_class, *activity;
    bool is_framework;

    // Runs.
    const char *job_id, *host, *program, *command, *source, *api, *bound, *version;
    int64_t pid, rank, started_at_us, origin_unix_ns, exit_status, timed_dispatches;
    bool is_main, is_complete;

    struct gt_tag tag;
};

extern const struct gt_field gt_work_fields[], gt_call_fields[], gt_wait_fields[];
extern const struct gt_field gt_range_fields[], gt_step_fields[], gt_stack_fields[];
extern const struct gt_field gt_tag_fields[], gt_run_fields[];
