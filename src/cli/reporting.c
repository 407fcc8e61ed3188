#include "cli/reporting.h"

#include "model/build.h"
#include "output/output.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool gt_reporting_parse(const struct gt_arguments *arguments, struct gt_reporting *reporting) {
    *reporting = (struct gt_reporting){.step_marker = gt_option(arguments, "step-marker"),
                                       .page_path = gt_option(arguments, "html"),
                                       .as_json = gt_option(arguments, "json") != NULL,
                                       .top = GT_DEFAULT_TOP};
    bool page_takes_stdout = reporting->page_path && strcmp(reporting->page_path, "-") == 0;
    reporting->has_text = !reporting->as_json && !page_takes_stdout;
    if (page_takes_stdout && reporting->as_json) {
        gt_usage_error(arguments, "--json and --html - cannot both go to stdout");
        return false;
    }
    uint64_t pid = 0;
    bool is_good = gt_option_count(arguments, "pid", 1, INT64_MAX, &pid) &&
                   gt_option_count(arguments, "top", 1, UINT32_MAX, &reporting->top) &&
                   gt_option_span(arguments, "steps", &reporting->report.first_step,
                                  &reporting->report.last_step);
    reporting->load.pid = (int64_t)pid;
    return is_good;
}

int gt_reporting_load(const struct gt_reporting *reporting, char *const *paths, size_t count,
                      struct gt_report **report, struct gt_error *error) {
    for (size_t i = 0; reporting->page_path && i < count; i++)
        if (is_same_file(paths[i], reporting->page_path))
            return gt_fail(error, EINVAL, "--html %s would replace the trace; choose another file",
                           reporting->page_path);
    struct gt_trace *trace;
    int status = gt_trace_load(paths, count, &reporting->load, &trace, error);
    if (status)
        return status;
    if (reporting->step_marker && !gt_steps_mark(trace, reporting->step_marker))
        status =
            gt_fail(error, EINVAL,
                    "no range or label is called '%s'; `report --json` lists those that hold work",
                    reporting->step_marker);
    else
        status = gt_report_new(trace, &reporting->report, report, error);
    if (!status)
        return 0;
    gt_trace_free(trace);
    return count == 1 ? gt_fail(error, -status, "%s: %s", paths[0], error->message) : status;
}

void gt_reporting_free(struct gt_report *report) {
    struct gt_trace *trace = report ? (struct gt_trace *)report->trace : NULL;
    gt_report_free(report);
    gt_trace_free(trace);
}
