// Queries about other processes. processes_linux.c and processes_macos.c each implement all that
// processes.c does not.
#pragma once

#include "tool/base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

struct gt_pid_status {
    pid_t parent;
    bool has_ended; // a zombie: its parent has not yet reaped it
    char name[32];  // the program's name, truncated
};

struct gt_pids {
    pid_t *items;
    size_t count, capacity;
};

static inline bool gt_pids_hold(const struct gt_pids *pids, pid_t pid) {
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

// Where the process is gone, returns false and zeroes `status`.
bool gt_pid_status(pid_t pid, struct gt_pid_status *status);

static inline bool gt_pid_is_alive(pid_t pid) {
    struct gt_pid_status status;
    return gt_pid_status(pid, &status) && !status.has_ended;
}

bool gt_pid_is_own(pid_t pid);

// Every process of this user.
struct gt_pids gt_own_pids(void);

// Those and perhaps others, where that is cheaper to ask.
struct gt_pids gt_own_and_other_pids(void);

// The NAME=VALUE entries that it started with, each with its NUL, perhaps among other text. Empty
// where they cannot be read. The caller frees them.
char *gt_pid_environment(pid_t pid, size_t *size_bytes);

// Whether it started with that NAME=VALUE entry.
bool gt_pid_started_with(pid_t pid, const char *entry);

// Visits each file mapping. `is_written_start` is true for every shared, writable mapping at file
// offset 0, and may be true for a few others.
typedef void gt_mapping_visitor(void *context, const char *path, bool is_written_start);
void gt_pid_visit_mappings(pid_t pid, gt_mapping_visitor *visit, void *context);

// A path that opens a file which the process maps, even one with no name on disk; or NULL.
char *gt_pid_mapped_file(pid_t pid, const char *mapped_path);

// Call before starting a program whose descendants may outlive it.
void gt_orphans_expect(void);

// Whether any descendant of that program still runs. `inherited` is a NAME=VALUE entry that only
// their environments hold. `helpers` are gputally's own children.
bool gt_orphans_remain(const char *inherited, const struct gt_pids *helpers);
