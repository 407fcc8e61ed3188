// The environment in which the program starts: the user's own, with the probes and their settings.
#pragma once

#include "tool/launch/launch.h"

struct gt_environment {
    GT_VEC(char *) entries; // ends in NULL
    char *link_folder;      // holds a plainly named link to the installation, where one is needed
    const char *keep;       // the ring's limit, among the entries; NULL for no ring
    bool is_keep_default;
};

// Without `takes_probes`, it holds only their settings, for a program that links the library
// itself.
int gt_environment_make(struct gt_environment *environment, const struct gt_launch *launch,
                        const char *folder, bool takes_probes, struct gt_error *error);

// With `is_still_used`, keeps the symbolic link: processes that still run need it for their
// children.
void gt_environment_free(struct gt_environment *environment, bool is_still_used);

// Whether the file system that holds `path` has room for a recording to begin.
bool gt_has_room(const char *path);

// Makes a private folder for temporary files, where there is room. Returns its absolute path, or
// NULL.
char *gt_temporary_folder(struct gt_error *error);
