#include "tool/base/file.h"
#include "tool/base/terminal.h"
#include "tool/cli/export_tables.h"
#include "tool/cli/files.h"
#include "tool/cli/reporting.h"
#include "tool/show/export/export.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FORMATS "perfetto, chrome, csv, parquet, pprof or folded"
#define MEASURES "gpu, idle, launches, waits, wait_time or bytes"

struct export_request {
    const char *path;
    const struct gt_export_format *format;
    enum gt_sample_type measure; // GT_SAMPLE_TYPE_COUNT where none was named
    struct gt_reporting reporting;
};

static int read_measure(const struct gt_arguments *arguments, struct export_request *request) {
    const char *name = gt_option(arguments, "measure");
    for (request->measure = 0; request->measure < GT_SAMPLE_TYPE_COUNT; request->measure++)
        if (name && strcmp(name, gt_measures[request->measure].name) == 0)
            break;
    if (name && request->measure == GT_SAMPLE_TYPE_COUNT)
        return gt_usage_error(arguments, "--measure takes " MEASURES ", not '%s'", name);
    if (name && !request->format->write_profile)
        return gt_usage_error(arguments, "--measure goes with pprof or folded, not with %s",
                              request->format->name);
    return gt_reporting_parse(arguments, &request->reporting) ? GT_EXIT_OK : GT_EXIT_BAD_INPUT;
}

static int read_request(const struct gt_arguments *arguments, struct export_request *request) {
    const char *name = gt_option(arguments, "format"), *path = gt_option(arguments, "output");
    if (!path)
        return gt_usage_error(arguments, "name the file to write with -o FILE, or -o - for stdout");
    if (gt_option(arguments, "tag"))
        return gt_usage_error(arguments, "--tag goes with --format parquet");
    request->path = path;
    request->format = name ? gt_export_format_named(name) : gt_export_format_of_path(path);
    if (!request->format && name)
        return gt_usage_error(arguments, "--format takes " FORMATS ", not '%s'", name);
    if (!request->format)
        return gt_usage_error(
            arguments,
            "cannot tell the format from '%s'; end it in .pftrace, .json, .csv, .pb.gz or "
            ".folded, or add --format perfetto|chrome|csv|parquet|pprof|folded",
            path);
    if (request->format->is_binary && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return gt_usage_error(arguments, "this format is binary; write it to a file or a pipe");
    if (!gt_option_may_write(arguments, "output"))
        return GT_EXIT_BAD_INPUT;
    return read_measure(arguments, request);
}

// With none named, it is the first that the trace has.
static int choose_measure(enum gt_sample_type *measure, const struct gt_report *report,
                          struct gt_error *error) {
    struct gt_stack_samples samples = gt_stack_samples_of(report);
    char *known = gt_strdup("");
    for (enum gt_sample_type each = 0; each < GT_SAMPLE_TYPE_COUNT; each++) {
        if (!samples.is_known[each])
            continue;
        *measure = *measure == GT_SAMPLE_TYPE_COUNT ? each : *measure;
        gt_append(&known, "%s%s", *known ? ", " : "", gt_measures[each].name);
    }
    int result = 0;
    if (!*known)
        result = gt_fail(error, ENODATA, "the trace has no GPU work or waits to make a profile of");
    else if (!samples.is_known[*measure])
        result = gt_fail(error, ENODATA, "the trace has no figures for --measure %s; it has %s",
                         gt_measures[*measure].name, known);
    free(known);
    gt_stack_samples_free(&samples);
    return result;
}

static int write_file(const struct export_request *request, const struct gt_report *report) {
    struct gt_error error;
    struct gt_output output;
    const struct gt_export_format *format = request->format;
    enum gt_sample_type measure = request->measure;
    if (format->write_profile && choose_measure(&measure, report, &error) < 0)
        return gt_input_error(&error);
    if (gt_output_open(&output, request->path, GT_MODE_SHARED, &error) < 0)
        return gt_input_error(&error);
    struct gt_export_counts counts = format->write_profile
                                         ? format->write_profile(output.stream, report, measure)
                                         : format->write(output.stream, report);
    if (gt_output_commit(&output, &error) < 0)
        return gt_input_error(&error);

    GT_EACH (warning, &report->warnings)
        if (warning->kind != GT_NOTE_INFO || report->shows_no_work)
            gt_say("%s", warning->text);
    if (counts.untimed)
        gt_say("left out %s piece%s of GPU work with no times; --format csv lists those too",
               gt_show_count(counts.untimed).text, gt_plural(counts.untimed));
    if (strcmp(request->path, "-") != 0)
        gt_say("wrote %s %s%s to %s; %s", gt_show_count(counts.written).text,
               format->write_profile ? "stack" : "event", gt_plural(counts.written), request->path,
               format->viewer);
    if (format->write_profile && request->measure != measure && measure != GT_SAMPLE_TYPE_GPU)
        gt_say("the trace has no GPU times, so the measure is %s", gt_measures[measure].name);
    return report->is_complete ? GT_EXIT_OK : GT_EXIT_INCOMPLETE;
}

static int run_export(const struct gt_arguments *arguments) {
    if (gt_export_wants_tables(arguments))
        return gt_export_tables(arguments);
    struct export_request request = {0};
    int status = read_request(arguments, &request);
    if (status != GT_EXIT_OK || !request.format)
        return status;
    struct gt_paths paths = gt_traces_to_read(arguments);
    if (!paths.count)
        return GT_EXIT_BAD_INPUT;
    struct gt_error error;
    struct gt_report *report = NULL;
    if (gt_reporting_load(&request.reporting, paths.items, paths.count, &report, &error))
        return gt_input_error(&error);
    status = write_file(&request, report);
    gt_reporting_free(report);
    return status;
}

const struct gt_command gt_command_export = {
    .name = "export",
    .usage = "[TRACE...] [--format perfetto|chrome|csv|parquet|pprof|folded] -o FILE [OPTION...]",
    .summary = "Write a trace for Perfetto, a spreadsheet, SQL, pprof or a flame graph",
    .details = "Times are exact nanoseconds from the start of the first process. Several traces go "
               "into one file, on one clock. The status is 3 where the trace is incomplete; the "
               "file then holds all that was recorded.\n\n"
               "With --format parquet, FILE is a folder of tables, to which many runs and machines "
               "may add. That needs a Python with pyarrow.",
    .options =
        (const struct gt_option[]){
            {"output", 'o', "FILE", "the file to write, or - for stdout"},
            {"format", 0, "NAME", FORMATS " (default: by the file's name)"},
            {"measure", 0, "NAME", "of stacks: " MEASURES},
            {"tag", 0, "KEY=VALUE", "for parquet: a label, such as release=1.4; may be repeated"},
            {"steps", 0, "N-M", "only these steps, counting from 1"},
            {"step-marker", 0, "NAME", GT_STEP_MARKER_HELP},
            {"pid", 0, "PID", "only this process"},
            {0},
        },
    .run = run_export,
};
