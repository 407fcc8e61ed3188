// The queries that are the same on every system.
#include "tool/base/processes.h"

#include <stdlib.h>
#include <string.h>

bool gt_pid_started_with(pid_t pid, const char *entry) {
    size_t size_bytes;
    char *strings = gt_pid_environment(pid, &size_bytes);
    bool has_entry = size_bytes && memmem(strings, size_bytes, entry, strlen(entry) + 1);
    free(strings);
    return has_entry;
}
