#include "tool/read/nsys/importer.h"

#include "tool/base/scratch.h"
#include "tool/model/build.h"
#include "tool/read/common/exporter.h"
#include "tool/read/common/gpu_log.h"
#include "tool/read/nsys/tables.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool starts_with(const struct gt_input *input, const char *magic) {
    return input->size_bytes >= strlen(magic) && memcmp(input->data, magic, strlen(magic)) == 0;
}

static bool is_report(const struct gt_input *input) {
    return starts_with(input, "NVIDIA Tegra Profiler Report");
}

static enum gt_match match_file(const struct gt_input *input, const char *text) {
    (void)text;
    return starts_with(input, "SQLite format 3") || is_report(input) ? GT_MATCH_CERTAIN
                                                                     : GT_MATCH_NONE;
}

static int read_database(struct gt_import *import, const char *path, const char *name) {
    struct gt_database database;
    int result = gt_database_open(&database, path, name, import->error);
    if (!result)
        result = gt_nsys_import(&database, import->trace, import->error);
    gt_database_close(&database);
    return result;
}

// Where `nsys export` and `nsys stats` put a report's database.
static char *export_path_of(const char *report) {
    const char *dot = strrchr(report, '.');
    size_t length = dot && !strchr(dot, '/') ? (size_t)(dot - report) : strlen(report);
    return gt_format("%.*s.sqlite", (int)length, report);
}

static int give_command(const char *report, struct gt_error *error) {
    char *path = export_path_of(report);
    char *from = gt_shell_word(report), *to = gt_shell_word(path);
    gt_fail(error, ENOEXEC,
            "%s is an Nsight Systems report, which only nsys can open; run `nsys export --type "
            "sqlite --output %s %s` where that is installed, and give the .sqlite file",
            report, to, from);
    free(from);
    free(to);
    free(path);
    return -ENOEXEC;
}

static int export_report(struct gt_import *import, const struct gt_input *input, const char *folder,
                         const char *path) {
    if (!input->is_plain_file)
        return give_command(input->name, import->error);
    char *log = gt_format("%s/log", folder);
    char *report = gt_format("%s%s", *input->name == '-' ? "./" : "", input->name);
    int result = 0, status = gt_exporter_run((const char *[]){"nsys", "export", "--type", "sqlite",
                                                              "--output", path, report, NULL},
                                             log);
    if (status == GT_STATUS_NOT_FOUND) {
        result = give_command(input->name, import->error);
    } else if (status || access(path, R_OK) != 0) {
        char *reason = gt_exporter_reason(log);
        result = gt_fail(import->error, EIO,
                         "`nsys export` failed on %s with status %d (%s); it must be no older than "
                         "the nsys that wrote the report",
                         input->name, status, reason);
        free(reason);
    }
    free(report);
    free(log);
    return result;
}

static int copy_input(struct gt_input *input, const char *path, struct gt_error *error) {
    FILE *copy = fopen(path, "wbe");
    int result = gt_input_copy(input, copy, error);
    if (copy)
        fclose(copy);
    return result;
}

static bool has_export_beside(const char *report) {
    char *path = export_path_of(report);
    bool is_there = strcmp(path, report) != 0 && access(path, F_OK) == 0;
    free(path);
    return is_there;
}

static int read_file(struct gt_import *import, void *state, struct gt_input *input) {
    (void)state;
    if (input->is_plain_file && !is_report(input))
        return read_database(import, input->name, input->name);
    if (is_report(input) && import->is_in_folder && has_export_beside(input->name))
        return give_command(input->name, import->error); // the loader passes over it
    char *folder = gt_scratch_new(import->error);
    if (!folder)
        return -EIO;
    char *path = gt_format("%s/export.sqlite", folder);
    int result = is_report(input) ? export_report(import, input, folder, path)
                                  : copy_input(input, path, import->error);
    if (result == -ENOEXEC && import->is_in_folder) // it may be a rank of the others' job
        gt_trace_note(import->trace, GT_NOTE_INFO, "%s", import->error->message);
    if (!result)
        result = read_database(import, path, input->name);
    if (!result && input->damage)
        gt_note_cut_short(import->trace, input->name, input->damage);
    free(path);
    gt_scratch_remove(folder);
    return result;
}

static const struct gt_source source = {
    .name = "nsys",
    .title = "Nsight Systems export",
    .why_no_work = "nsys recorded no kernel or copy while it was collecting",
    .why_no_resource_use = "an Nsight Systems export does not hold spills; for those use `gputally "
                           "record`, or give the library that has the kernels",
};

const struct gt_importer gt_nsys_importer = {
    .source = &source,
    .singular = "Nsight Systems export",
    .plural = "Nsight Systems exports",
    .suffixes = {".sqlite", ".sqlite.gz", ".nsys-rep"},
    .match_file = match_file,
    .read_file = read_file,
};
