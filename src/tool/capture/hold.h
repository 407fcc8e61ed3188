// Keeps a program's recording readable after the program has ended, when its launcher removes it.
// The files stay open, and links to their descriptors stand in for them, so nothing is copied.
#pragma once

#include "tool/launch/running.h"
#include "tool/read/native/segments.h"

struct gt_hold {
    const struct gt_running *program;
    char *path; // the link that stands for the recording; NULL where it is not held
    int descriptor;
    GT_VEC(struct gt_segment) segments; // in order; each path is a link
};

// Holds nothing where there is no recording, or `folder` cannot have links.
void gt_hold_open(struct gt_hold *hold, const struct gt_running *program, const char *folder);
void gt_hold_close(struct gt_hold *hold);

// Holds the segments from `since_ns` on, and lets earlier ones go. Cheap unless one has begun.
void gt_hold_update(struct gt_hold *hold, uint64_t since_ns);

// Where the recording can be read now, from `since_ns` on.
const char *gt_hold_path(struct gt_hold *hold, uint64_t since_ns);
