#include "tool/base/file.h"
#include "tool/bench/compare.h"
#include "tool/cli/reporting.h"
#include "tool/show/json/diff.h"
#include "tool/show/page/page.h"
#include "tool/show/text/text.h"

#include <math.h>
#include <string.h>

static int compare_benchmarks(const struct gt_arguments *arguments,
                              const struct gt_reporting *reporting, char *const *paths,
                              size_t count) {
    struct gt_error error;
    if (count > 2)
        return gt_usage_error(
            arguments,
            "benchmark results hold their own repeats, so diff takes one file of them a side");
    if (reporting->page_path || reporting->step_marker || reporting->report.first_step ||
        reporting->report.kind || reporting->by || gt_option(arguments, "threshold"))
        return gt_usage_error(
            arguments, "benchmark results have no steps and no timeline, so only --json applies");
    return gt_bench_compare(paths[0], paths[1], reporting->as_json, stdout, &error)
               ? gt_input_error(&error)
               : GT_EXIT_OK;
}

static int write_page(const char *path, const struct gt_diff *diff, char *const *names,
                      struct gt_error *error) {
    struct gt_output page;
    int status = gt_output_open(&page, path, GT_MODE_SHARED, error);
    if (status)
        return status;
    gt_write_diff_page(page.stream, diff, names[0], names[1]);
    return gt_output_commit(&page, error);
}

static int show(const struct gt_reporting *reporting, const struct gt_diff *diff,
                char *const *names) {
    struct gt_error error;
    if (reporting->page_path && write_page(reporting->page_path, diff, names, &error))
        return gt_input_error(&error);
    if (reporting->as_json)
        gt_write_diff_json(stdout, diff);
    else if (reporting->has_text)
        gt_print_diff(stdout, diff, names[0], names[1], reporting->by, reporting->top);
    return diff->is_complete ? GT_EXIT_OK : GT_EXIT_INCOMPLETE;
}

// The first --pid is A's and the last B's, so one alone serves both.
static bool choose_process_of_a(const struct gt_arguments *arguments, struct gt_reporting *of_a) {
    struct gt_arguments first = *arguments;
    for (first.options.count = 0;
         first.options.count < arguments->options.count && !gt_option(&first, "pid");)
        first.options.count++;
    uint64_t pid = 0;
    bool is_good = gt_option_count(&first, "pid", 1, INT64_MAX, &pid);
    of_a->load.pid = (int64_t)pid;
    return is_good;
}

// A bare 0.1 could mean a tenth or a thousandth, so it needs its sign.
static bool parse_threshold(const struct gt_arguments *arguments, double *threshold) {
    const char *text = gt_option(arguments, "threshold");
    *threshold = NAN;
    if (!text)
        return true;
    char *end;
    double percent = strtod(text, &end);
    bool is_number = end > text && end == text + strspn(text, "0123456789.") && isfinite(percent);
    *threshold = percent / 100;
    if (is_number && (strcmp(end, "%") == 0 || (!*end && (percent == 0 || percent >= 1))))
        return true;
    gt_usage_error(arguments, "--threshold takes a percentage, such as 5%% or 0.5%%, not '%s'",
                   text);
    return false;
}

struct inputs { // A's runs, and then B's
    GT_VEC(char *) paths;
    struct gt_report **reports;
    size_t a_count;
};

// Two operands are always A and B, even if one is called vs.
static bool split_operands(const struct gt_arguments *arguments, struct inputs *inputs) {
    size_t count = arguments->operands.count, separator_count = 0;
    inputs->a_count = 1;
    GT_EACH (word, &arguments->operands) {
        if (count > 2 && strcmp(*word, "vs") == 0) {
            inputs->a_count = inputs->paths.count;
            separator_count++;
        } else {
            GT_PUSH(&inputs->paths, *word);
        }
    }
    inputs->reports = gt_alloc(inputs->paths.count, sizeof(struct gt_report *));
    if (separator_count == (count > 2) && inputs->a_count && inputs->a_count < inputs->paths.count)
        return true;
    gt_usage_error(arguments, "diff takes two traces, the earlier one first, or several a side "
                              "with vs between the sides");
    return false;
}

static struct gt_runs runs_of(const struct inputs *inputs, int side) {
    const struct gt_report *const *reports = (const struct gt_report *const *)inputs->reports;
    return side == GT_A
               ? (struct gt_runs){reports, inputs->a_count}
               : (struct gt_runs){reports + inputs->a_count, inputs->paths.count - inputs->a_count};
}

static int refocus(struct inputs *inputs, size_t index, struct gt_report_options options,
                   struct gt_error *error) {
    struct gt_report *focused;
    int status = gt_report_new(inputs->reports[index]->trace, &options, &focused, error);
    if (status)
        return gt_fail(error, -status, "%s: %s", inputs->paths.items[index], error->message);
    gt_report_free(inputs->reports[index]);
    inputs->reports[index] = focused;
    return 0;
}

// Returns whether the name stands for several sizes of one kind in every run.
static bool focus_on_sizes(struct inputs *inputs, struct gt_report_options options) {
    struct gt_error unused;
    for (size_t i = 0; i < inputs->paths.count; i++)
        if (refocus(inputs, i, options, &unused) ||
            gt_kinds_in_focus(&inputs->reports[i]->main->steps) < 2)
            return false;
    return true;
}

// The kind may have another name in each run. A run that lacks it is dropped.
static int focus_on_kind(struct inputs *inputs, struct gt_report_options options,
                         struct gt_error *error) {
    size_t count = inputs->paths.count, a_count = inputs->a_count;
    const struct gt_kind **kinds = gt_alloc(count, sizeof(struct gt_kind *));
    int status =
        gt_diff_find_kind(runs_of(inputs, GT_A), runs_of(inputs, GT_B), options.kind, kinds, error);
    if (status) {
        free(kinds);
        return focus_on_sizes(inputs, options) ? 0 : status;
    }
    for (size_t i = 0; !status && i < count; i++) {
        options.kind = kinds[i] ? kinds[i]->name : NULL;
        status = kinds[i] ? refocus(inputs, i, options, error) : 0;
    }
    for (size_t i = 0, kept = 0; !status && i < count; i++) {
        if (kinds[i]) {
            inputs->paths.items[kept] = inputs->paths.items[i];
            inputs->reports[kept++] = inputs->reports[i];
        } else {
            gt_reporting_free(inputs->reports[i]);
            inputs->a_count -= i < a_count;
            inputs->paths.count--;
        }
    }
    free(kinds);
    return status;
}

static int load(struct inputs *inputs, const struct gt_reporting *of_a,
                const struct gt_reporting *of_b, struct gt_error *error) {
    for (size_t i = 0; i < inputs->paths.count; i++) {
        struct gt_reporting reporting = i < inputs->a_count ? *of_a : *of_b;
        if (reporting.report.kind) // which --steps then counts in
            reporting.report = (struct gt_report_options){0};
        int status =
            gt_reporting_load(&reporting, &inputs->paths.items[i], 1, &inputs->reports[i], error);
        if (status)
            return status;
    }
    return of_b->report.kind ? focus_on_kind(inputs, of_b->report, error) : 0;
}

static int compare(const struct gt_arguments *arguments, struct inputs *inputs) {
    struct gt_reporting reporting;
    double threshold;
    if (!gt_reporting_parse(arguments, &reporting) || !parse_threshold(arguments, &threshold))
        return GT_EXIT_BAD_INPUT;
    if (reporting.by == GT_BREAKDOWN_SHAPE)
        return gt_usage_error(arguments, "diff gives bytes for each kernel; use --by kernel");
    if (reporting.by == GT_BREAKDOWN_LAYER)
        return gt_usage_error(arguments, "diff folds the layers together; use --by module");
    struct gt_reporting of_a = reporting;
    if (!choose_process_of_a(arguments, &of_a))
        return GT_EXIT_BAD_INPUT;
    GT_EACH (path, &inputs->paths)
        if (gt_bench_is_results(*path))
            return compare_benchmarks(arguments, &reporting, inputs->paths.items,
                                      inputs->paths.count);

    struct gt_error error;
    if (load(inputs, &of_a, &reporting, &error))
        return gt_input_error(&error);
    struct gt_diff *diff = gt_diff_new(runs_of(inputs, GT_A), runs_of(inputs, GT_B), threshold);
    int status = show(&reporting, diff,
                      (char *[]){inputs->paths.items[diff->places[GT_A]],
                                 inputs->paths.items[inputs->a_count + diff->places[GT_B]]});
    gt_diff_free(diff);
    return status;
}

static int run(const struct gt_arguments *arguments) {
    struct inputs inputs = {0};
    int status =
        split_operands(arguments, &inputs) ? compare(arguments, &inputs) : GT_EXIT_BAD_INPUT;
    for (size_t i = 0; i < inputs.paths.count; i++)
        gt_reporting_free(inputs.reports[i]);
    free(inputs.reports);
    GT_VEC_FREE(&inputs.paths);
    return status;
}

const struct gt_command gt_command_diff = {
    .name = "diff",
    .usage = "[OPTION...] (A B | A... vs B...)",
    .summary = "Compare runs, kind of step by kind",
    .details =
        "A and B are traces of any kind that `report` reads, or two files from `bench --json`.\n"
        "Steps compare only with steps of their own kind and size. The speed-up is A's time per\n"
        "step over B's at one mix of those, and a change of mix is shown apart.\n\n"
        "A change counts once it exceeds both the noise between steps and the usual difference\n"
        "between two runs of one program. With several runs a side, that difference is "
        "measured.\n\n"
        "The status is 0 whichever run is faster (`check` is the gate), and 3 where a trace is\n"
        "incomplete.",
    .options =
        (const struct gt_option[]){
            GT_REPORTING_OPTIONS,
            {"by", 0, "WHAT", "the table's rows: kernel, line, module or memory"},
            {"threshold", 0, "PERCENT", "the least change of time that counts, such as 5%"},
            {"pid", 0, "PID", "cover only this process; give it twice for A's and B's"},
            {0}},
    .run = run,
};
