#include "tool/read/native/folder.h"

#include "shared/format/hints.h"
#include "tool/base/file.h"
#include "tool/base/text.h"
#include "tool/base/units.h"
#include "tool/model/model.h"
#include "tool/read/native/enrich.h"
#include "tool/read/native/pm_files.h"
#include "tool/read/native/raw.h"
#include "tool/read/native/read.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMMAND_MAX_BYTES = 1 << 22, SIGNAL_STATUS = 128 };

static int compare_entries(const void *first, const void *second) {
    const struct gt_folder_entry *a = first, *b = second;
    return a->info.start_ns != b->info.start_ns ? GT_ORDER(a->info.start_ns, b->info.start_ns)
                                                : strcmp(a->path, b->path);
}

int gt_folder_list(const char *folder, struct gt_folder_entries *entries, struct gt_error *error) {
    *entries = (struct gt_folder_entries){0};
    DIR *listing = opendir(folder);
    if (!listing)
        return gt_fail(error, errno, "cannot read %s: %s", folder, strerror(errno));
    for (const struct dirent *file; (file = readdir(listing));) {
        if (!gt_text_ends_with(file->d_name, GT_RECORDING_SUFFIX))
            continue;
        struct gt_folder_entry found = {.path = gt_format("%s/%s", folder, file->d_name)};
        int descriptor = gt_raw_open(found.path, &found.error);
        if (descriptor == -ENOENT) { // a live ring has just dropped it
            free(found.path);
            continue;
        }
        if (descriptor >= 0) {
            gt_raw_read_header(descriptor, found.path, &found.info, &found.error);
            close(descriptor);
        }
        GT_PUSH(&entries->list, found);
    }
    closedir(listing);
    GT_SORT(&entries->list, compare_entries);
    return 0;
}

void gt_folder_entries_free(struct gt_folder_entries *entries) {
    GT_EACH (found, &entries->list)
        free(found->path);
    GT_VEC_FREE(&entries->list);
}

static bool was_replaced(const struct gt_folder_entries *entries,
                         const struct gt_folder_entry *found) {
    for (const struct gt_folder_entry *later = found; later++ != GT_LAST(&entries->list);)
        if (later->info.pid == found->info.pid &&
            later->info.parent_pid == found->info.parent_pid &&
            strcmp(later->info.host, found->info.host) == 0)
            return true;
    return false;
}

static enum gt_exit_reason exit_reason_of_run(int64_t status) {
    if (status == GT_UNKNOWN)
        return GT_EXIT_REASON_UNKNOWN;
    int64_t signal = status - SIGNAL_STATUS;
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP)
        return GT_EXIT_REASON_INTERRUPTED;
    return signal > 0 && signal < NSIG ? GT_EXIT_REASON_UNKNOWN : GT_EXIT_REASON_EXITED;
}

static enum gt_exit_reason exit_reason_of(const struct gt_folder_entries *entries,
                                          const struct gt_folder_entry *found,
                                          const struct gt_run_info *run) {
    if (found->info.flags & GT_RECORDING_ENDED || was_replaced(entries, found))
        return GT_EXIT_REASON_EXITED;
    if (found->info.pid != run->pid && gt_raw_process_is_running(&found->info))
        return GT_EXIT_REASON_RUNNING;
    return exit_reason_of_run(run->status);
}

static void read_process(const struct gt_folder_entries *entries, struct gt_folder_entry *found,
                         const struct gt_run_info *run, struct gt_window window,
                         struct gt_sink *sink) {
    int descriptor = found->error.message[0] ? -EIO : gt_raw_open(found->path, &found->error);
    if (descriptor >= 0) {
        enum gt_exit_reason exit_reason = exit_reason_of(entries, found, run);
        bool ended_with_run = exit_reason == GT_EXIT_REASON_INTERRUPTED ||
                              (found->info.pid == run->pid && !was_replaced(entries, found));
        struct gt_raw_options options = {.window = window,
                                         .exit_reason = exit_reason,
                                         .end_ns = ended_with_run ? run->end_ns : 0};
        gt_raw_read(descriptor, found->path, &options, sink, &found->error);
        close(descriptor);
    }
    if (found->error.message[0] && descriptor != -ENOENT)
        sink->note(sink, GT_NOTE_INCOMPLETE, found->error.message);
}

static char *read_command(const char *folder) {
    char *path = gt_format("%s/" GT_COMMAND_FILE, folder), *command = NULL;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        gt_file_read(path, COMMAND_MAX_BYTES, &command, NULL, NULL);
    free(path);
    return command;
}

static void note_unrecorded(const char *folder, struct gt_sink *sink) {
    DIR *listing = opendir(folder);
    for (const struct dirent *file; listing && (file = readdir(listing));) {
        if (!gt_text_starts_with(file->d_name, GT_HINT_UNRECORDED))
            continue;
        char *rest;
        unsigned long pid = strtoul(file->d_name + strlen(GT_HINT_UNRECORDED), &rest, 10);
        unsigned long cause = *rest ? strtoul(rest + 1, NULL, 10) : GT_CAUSE_COUNT;
        char *text = gt_loss_causes_text(cause < GT_CAUSE_COUNT ? 1U << cause : 0);
        gt_sink_note(sink, GT_NOTE_INCOMPLETE,
                     "process %lu used the GPU, and all its work was lost to %s", pid, text);
        free(text);
    }
    if (listing)
        closedir(listing);
}

void gt_folder_read_headers(const char *folder, const struct gt_run_info *run,
                            struct gt_sink *sink) {
    struct gt_folder_entries entries;
    gt_folder_list(folder, &entries, NULL);
    sink->run(sink, run);
    GT_EACH (found, &entries.list) {
        if (found->error.message[0]) {
            sink->note(sink, GT_NOTE_INCOMPLETE, found->error.message);
            continue;
        }
        found->info.exit_reason = exit_reason_of(&entries, found, run);
        sink->begin_process(sink, &found->info);
        sink->end_process(sink);
    }
    note_unrecorded(folder, sink);
    gt_folder_entries_free(&entries);
}

int gt_folder_read(const char *folder, const struct gt_run_info *run, struct gt_window window,
                   struct gt_sink *sink, struct gt_error *error) {
    struct gt_folder_entries entries;
    int result = gt_folder_list(folder, &entries, error);
    if (result < 0)
        return result;
    char *command = run ? NULL : read_command(folder);
    struct gt_run_info unfinished = {.command = command ? command : "", .status = GT_UNKNOWN};
    if (!run)
        run = &unfinished;
    sink->run(sink, run);
    struct gt_sink *enricher = gt_enricher_new(folder, sink);
    GT_EACH (found, &entries.list)
        read_process(&entries, found, run, window, enricher);
    gt_enricher_free(enricher);
    gt_pm_add_note(folder, sink);
    note_unrecorded(folder, sink);
    if (run == &unfinished && !entries.list.count)
        gt_sink_note(sink, GT_NOTE_INCOMPLETE,
                     "%s is an unfinished recording in which no process had used the GPU yet",
                     folder);
    free(command);
    gt_folder_entries_free(&entries);
    return 0;
}

bool gt_folder_has_hint(const char *folder, const char *prefix) {
    DIR *listing = opendir(folder);
    bool has_hint = false;
    for (const struct dirent *file; listing && !has_hint && (file = readdir(listing));)
        has_hint = gt_text_starts_with(file->d_name, prefix);
    if (listing)
        closedir(listing);
    return has_hint;
}

void gt_folder_remove(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *file; (file = readdir(listing));)
        if (unlinkat(dirfd(listing), file->d_name, 0) != 0 && file->d_name[0] != '.')
            unlinkat(dirfd(listing), file->d_name, AT_REMOVEDIR); // a hint
    closedir(listing);
    rmdir(folder);
}

bool gt_trace_is_recording_folder(const char *path) {
    DIR *listing = opendir(path);
    if (!listing)
        return false;
    const char *infix = strstr(path, GT_UNFINISHED_INFIX);
    bool is_recording = infix && (!strchr(infix, '/') || !strchr(infix, '/')[1]); // even if empty
    for (const struct dirent *file; !is_recording && (file = readdir(listing));)
        is_recording = gt_text_ends_with(file->d_name, GT_RECORDING_SUFFIX);
    closedir(listing);
    return is_recording;
}

char *gt_trace_find_unfinished(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char *parent = gt_format("%.*s.", (int)(name - path), path);
    char *prefix = gt_format("%s" GT_UNFINISHED_INFIX, name), *newest = NULL;
    DIR *listing = opendir(parent);
    time_t newest_time = 0;
    for (const struct dirent *file; listing && (file = readdir(listing));) {
        struct stat status;
        // Another user of a shared folder must not be able to supply the trace.
        if (!gt_text_starts_with(file->d_name, prefix) ||
            fstatat(dirfd(listing), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
            (newest && status.st_mtime < newest_time))
            continue;
        free(newest);
        newest = gt_format("%.*s%s", (int)(name - path), path, file->d_name);
        newest_time = status.st_mtime;
    }
    if (listing)
        closedir(listing);
    free(parent);
    free(prefix);
    return newest;
}
