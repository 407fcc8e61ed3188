// Follows one process's capture as it runs, to tell when it has what was asked for and which part
// of it that is. The program knows only rounds and marks; the steps are found here, as a report
// does.
#pragma once

#include "tool/capture/hold.h"
#include "tool/capture/part.h"
#include "tool/capture/request.h"
#include "tool/launch/running.h"

struct gt_follower {
    const struct gt_request *request;
    const struct gt_running *program;
    char *part_path; // where the program puts the capture
    struct gt_hold hold;
    bool is_asked, has_enough;

    uint64_t lost_before;           // the program's lost records, when it was asked
    uint64_t dispatches, active_ns; // the program's count, and when that last changed
    uint64_t looked_ns;             // when that count was read
    uint64_t read_dispatches, next_read_ns;
    bool was_read_idle;

    struct gt_window window;
    uint64_t slow_start_ns; // 0 until a slow step has come
    int64_t slow_ns, usual_ns;
};

// Call often while the capture runs. It reads the capture as seldom as it can.
void gt_follower_look(struct gt_follower *follower);

// The file that holds the capture once it has ended. Ask before each reading, since it changes when
// the program ends.
const char *gt_follower_source(struct gt_follower *follower);

// Narrows `window` to what was asked for, and reads that. The caller frees the part, and then
// `window.marks`.
void gt_follower_cut(struct gt_follower *follower, struct gt_capture_part *part);
