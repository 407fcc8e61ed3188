#include "tool/base/file.h"
#include "tool/base/terminal.h"
#include "tool/cli/files.h"
#include "tool/cli/running.h"
#include "tool/launch/pattern.h"
#include "tool/show/json/report.h"
#include "tool/show/text/text.h"

#include <sys/stat.h>

// Opens and drops the file, so that a bad path shows before the run and a kill leaves nothing.
static int check_writable(const char *path, struct gt_error *error) {
    struct stat status;
    struct gt_output output;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) // closing it would end its reader
        return 0;
    int outcome = gt_output_open(&output, path, GT_MODE_PRIVATE, error);
    if (outcome == 0)
        gt_output_discard(&output);
    return outcome;
}

static int write_json(const char *path, const struct gt_report *report, struct gt_error *error) {
    struct gt_output output;
    int outcome = gt_output_open(&output, path, GT_MODE_PRIVATE, error);
    if (outcome < 0)
        return outcome;
    gt_write_report_json(output.stream, report);
    return gt_output_commit(&output, error);
}

static int summarise(const struct gt_trace *trace, void *json_path, struct gt_error *error) {
    struct gt_report *report;
    int outcome = gt_report_new(trace, NULL, &report, error);
    if (outcome < 0)
        return outcome;
    if (json_path)
        outcome = write_json(json_path, report, error);
    gt_print_summary(stderr, report);
    gt_report_free(report);
    return outcome;
}

static int run(const struct gt_arguments *arguments) {
    // The launcher is quiet, since the summary prints the warnings.
    struct gt_launch launch = {.is_count_only = true, .is_bounded = true, .is_quiet = true};
    if (!gt_running_parse(arguments, &launch) || !gt_option_may_write(arguments, "json"))
        return GT_EXIT_BAD_INPUT;
    const char *pattern = gt_option(arguments, "json");
    char *json_path = pattern ? gt_pattern_expand(pattern) : NULL;
    struct gt_launch_result result = {0};
    struct gt_error error;
    int outcome = json_path ? check_writable(json_path, &error) : 0;
    if (outcome == 0)
        outcome = gt_launch_and_show(&launch, summarise, json_path, &result, &error);
    free(json_path);
    return outcome < 0 ? gt_running_error(outcome, &result, &error) : result.status;
}

const struct gt_command gt_command_stat = {
    .name = "stat",
    .usage = "[OPTIONS] -- PROGRAM [ARGUMENT...]",
    .summary = "Run a program, and count its dispatches, commits, syncs and waits",
    .details = "Nothing is timed on the GPU, so the program is hardly slowed. The summary goes to\n"
               "stderr. The program keeps its stdin, stdout and signals, and its exit status is\n"
               "returned. In FILE, %h is the host, %p the process and %r the rank.",
    .options = (const struct gt_option[]){{"json", 0, "FILE", "also write the report as JSON"},
                                          GT_RUNNING_OPTIONS,
                                          {0}},
    .program_rule = GT_PROGRAM_IS_OPERAND,
    .run = run,
};
