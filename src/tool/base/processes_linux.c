#include "tool/base/processes.h"

#ifdef __linux__
#include "shared/base/parse.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static FILE *open_entry(pid_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return fopen(path, "re");
}

bool gt_pid_status(pid_t pid, struct gt_pid_status *status) {
    *status = (struct gt_pid_status){0};
    FILE *in = open_entry(pid, "stat");
    if (!in)
        return false;
    char line[512] = ""; // PID (NAME) STATE PARENT ..., where the name may hold anything
    const char *name_end = fread(line, 1, sizeof line - 1, in) ? strrchr(line, ')') : NULL;
    const char *name = strchr(line, '(');
    fclose(in);
    if (!name || !name_end || strlen(name_end) < strlen(") S 1"))
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(name_end - name - 1), name + 1);
    status->has_ended = strchr("ZX", name_end[strlen(") ")]);
    status->parent = (pid_t)strtol(name_end + strlen(") S "), NULL, 10);
    return true;
}

bool gt_pid_is_own(pid_t pid) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d", (int)pid);
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

static struct gt_pids list_pids(bool is_own_only) {
    struct gt_pids pids = {0};
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        uint64_t number;
        if (gt_parse_count(entry->d_name, &number) &&
            (!is_own_only || gt_pid_is_own((pid_t)number)))
            GT_PUSH(&pids, (pid_t)number);
    }
    if (folder)
        closedir(folder);
    return pids;
}

struct gt_pids gt_own_pids(void) {
    return list_pids(true);
}

struct gt_pids gt_own_and_other_pids(void) {
    return list_pids(false);
}

char *gt_pid_environment(pid_t pid, size_t *size_bytes) {
    enum { STRIDE_BYTES = 1 << 14 };
    GT_VEC(char) bytes = {0};
    FILE *in = open_entry(pid, "environ");
    do {
        GT_RESERVE(&bytes, STRIDE_BYTES);
        bytes.count += in ? fread(bytes.items + bytes.count, 1, STRIDE_BYTES, in) : 0;
    } while (in && !feof(in) && !ferror(in));
    if (in)
        fclose(in);
    *size_bytes = bytes.count;
    return bytes.items;
}

void gt_pid_visit_mappings(pid_t pid, gt_mapping_visitor *visit, void *context) {
    FILE *maps = open_entry(pid, "maps");
    if (!maps)
        return;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path)
            visit(context, path, strstr(line, " rw-s 00000000 "));
    }
    free(line);
    fclose(maps);
}

// A memfd has no name on disk, so it is opened through a descriptor that its process still holds.
char *gt_pid_mapped_file(pid_t pid, const char *mapped_path) {
    if (strncmp(mapped_path, "/memfd:", strlen("/memfd:")) != 0)
        return gt_strdup(mapped_path);
    char *folder_path = gt_format("/proc/%d/fd", (int)pid), *found = NULL;
    DIR *folder = opendir(folder_path);
    for (struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strncmp(target, mapped_path, strcspn(mapped_path, " ")) == 0) // less " (deleted)"
            found = gt_format("%s/%s", folder_path, entry->d_name);
    }
    if (folder)
        closedir(folder);
    free(folder_path);
    return found;
}

void gt_orphans_expect(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1); // orphaned descendants become our children
}

static bool has_child_besides(const struct gt_pids *helpers) {
    struct gt_pids pids = gt_own_and_other_pids();
    bool has_found = false;
    GT_EACH (pid, &pids) {
        struct gt_pid_status status;
        has_found = has_found || (!gt_pids_hold(helpers, *pid) && gt_pid_status(*pid, &status) &&
                                  status.parent == getpid());
    }
    GT_VEC_FREE(&pids);
    return has_found;
}

bool gt_orphans_remain(const char *inherited, const struct gt_pids *helpers) {
    (void)inherited;
    pid_t pid;
    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid == 0 && (!helpers->count || has_child_besides(helpers));
}
#endif
