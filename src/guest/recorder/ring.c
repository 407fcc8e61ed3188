#include "guest/recorder/ring.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

// 0 where no launcher is folding.
static uint64_t backlog_bytes_of(int folder) {
    uint64_t backlog_bytes = 0;
    int file = openat(folder, GT_BACKLOG_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return 0;
    bool is_folding = flock(file, LOCK_SH | LOCK_NB) != 0 &&
                      read(file, &backlog_bytes, sizeof backlog_bytes) == sizeof backlog_bytes;
    close(file);
    return is_folding ? backlog_bytes : 0;
}

struct gt_ring_state gt_ring_trim(const char *recording, struct gt_ring_limits limits,
                                  bool is_first_segment) {
    const char *stem = strrchr(recording, '/') + 1;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)(stem - recording), recording);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    limits.backlog_bytes = backlog_bytes_of(folder);
    // A server that forks for each request must not list the folder each time.
    struct gt_ring_survey survey = {.segment_bytes = GT_SEGMENT_MIN_BYTES};
    if (!is_first_segment || !limits.backlog_bytes)
        gt_ring_survey(path, limits, &survey);
    struct gt_ring_state state = {.segment_bytes = survey.segment_bytes};
    for (size_t i = 0; i < survey.count; i++) {
        const struct gt_ring_file *file = &survey.items[i];
        if (i < survey.due_count && file->parsed.number) // a process's own file has its counters
            unlinkat(folder, file->name, 0);
        else if (!state.first_number && gt_ring_file_is_of(file, stem, strlen(stem)))
            state.first_number = file->parsed.number;
    }
    free(survey.items);
    if (folder >= 0)
        close(folder);
    return state;
}
