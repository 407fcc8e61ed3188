#include "launch/running.h"

#include "base/parse.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ANCESTOR_MAX_COUNT = 256 }; // ids can be reused while we walk, and so form a loop

static FILE *open_entry(pid_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return fopen(path, "re");
}

// Returns the letter of its state, or 0 where it is gone.
static char read_status(pid_t pid, pid_t *parent, bool *is_launcher) {
    FILE *in = open_entry(pid, "stat");
    char line[512] = "";
    const char *name_end = in && fread(line, 1, sizeof line - 1, in) ? strrchr(line, ')') : NULL;
    if (in)
        fclose(in);
    *parent = 0;
    *is_launcher = strstr(line, " (gputally) ");
    if (!name_end || strlen(name_end) < strlen(") S 1"))
        return 0;
    *parent = (pid_t)strtol(name_end + strlen(") S "), NULL, 10);
    return name_end[strlen(") ")];
}

bool gt_process_is_alive(pid_t pid) {
    pid_t parent;
    bool is_launcher;
    char state = read_status(pid, &parent, &is_launcher);
    return state && state != 'Z' && state != 'X';
}

static bool descends_from(pid_t pid, pid_t ancestor) {
    bool is_launcher;
    for (int i = 0; i < ANCESTOR_MAX_COUNT && pid && pid != ancestor; i++)
        read_status(pid, &pid, &is_launcher);
    return pid == ancestor;
}

// Only a file that shows itself to be a live header is opened for writing.
static struct gt_recording_header *map_header(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size < GT_LIVE_BYTES)
        return NULL;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char magic[sizeof GT_RECORDING_MAGIC] = "";
    uint32_t version = 0;
    bool is_live = file >= 0 && pread(file, magic, sizeof magic - 1, 0) > 0 &&
                   strcmp(magic, GT_RECORDING_MAGIC) == 0 &&
                   pread(file, &version, sizeof version, GT_CONTROL_OFFSET) > 0 &&
                   version == GT_CONTROL_VERSION;
    if (file >= 0)
        close(file);
    file = is_live ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    void *header = mmap(NULL, GT_LIVE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return header == MAP_FAILED ? NULL : header;
}

static struct gt_recording_header *map_memory_header(pid_t pid) {
    struct gt_recording_header *header = NULL;
    char *folder_path = gt_format("/proc/%d/fd", (int)pid);
    DIR *folder = opendir(folder_path);
    for (struct dirent *entry; folder && !header && (entry = readdir(folder));) {
        char target[64] = "", *path = gt_format("%s/%s", folder_path, entry->d_name);
        if (readlink(path, target, sizeof target - 1) > 0 &&
            gt_text_starts_with(target, "/memfd:" GT_CONTROL_MEMORY_NAME))
            header = map_header(path);
        free(path);
    }
    if (folder)
        closedir(folder);
    free(folder_path);
    return header;
}

// Returns whether the process has the library. `header` may be NULL.
static bool look_inside(pid_t pid, struct gt_recording_header **header) {
    FILE *maps = open_entry(pid, "maps");
    if (!maps)
        return false;
    bool has_library = false;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (!path)
            continue;
        has_library |= strstr(path, "/libgputally.so") != NULL;
        if (!header || *header || !strstr(line, " rw-s 00000000 "))
            continue;
        *header = strstr(path, GT_CONTROL_MEMORY_NAME) ? map_memory_header(pid) : map_header(path);
    }
    free(line);
    fclose(maps);
    return has_library || (header && *header);
}

static pid_t root_of(pid_t pid) {
    pid_t root = pid, parent, next;
    bool is_launcher;
    read_status(pid, &parent, &is_launcher);
    for (int i = 0; i < ANCESTOR_MAX_COUNT && parent; i++, parent = next) {
        read_status(parent, &next, &is_launcher);
        if (is_launcher)
            return parent;
        if (look_inside(parent, NULL))
            root = parent;
    }
    return root;
}

static bool is_own(pid_t pid) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d", (int)pid);
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

int gt_running_find(pid_t pid, struct gt_running_list *list, struct gt_error *error) {
    *list = (struct gt_running_list){0};
    if (access("/proc/self/maps", R_OK) != 0)
        return gt_fail(error, ENOTSUP,
                       "finding a running program needs Linux's /proc; start it with "
                       "'gputally record --capture N' instead");
    if (pid && !gt_process_is_alive(pid))
        return gt_fail(error, ESRCH, "there is no running process %d", (int)pid);
    if (pid && !is_own(pid))
        return gt_fail(error, EPERM, "process %d is another user's; run this as that user",
                       (int)pid);
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        uint64_t number;
        if (!gt_parse_count(entry->d_name, &number))
            continue;
        struct gt_running found = {.pid = (pid_t)number};
        if (found.pid == getpid() || !is_own(found.pid) ||
            (pid && !descends_from(found.pid, pid)) || !look_inside(found.pid, &found.header))
            continue;
        if (found.header) {
            found.root_pid = pid ? pid : root_of(found.pid);
            GT_PUSH(&list->programs, found);
        } else {
            list->unstarted_count++;
        }
    }
    if (processes)
        closedir(processes);
    return 0;
}

void gt_running_list_free(struct gt_running_list *list) {
    GT_EACH (program, &list->programs)
        munmap(program->header, GT_LIVE_BYTES);
    GT_VEC_FREE(&list->programs);
}
