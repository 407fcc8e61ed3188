// The run as a whole: its counters and steps, its processes, and what it left unfinished.

#include "tool/base/text.h"
#include "tool/model/stacks.h"
#include "tool/show/text/common.h"

#include <inttypes.h>
#include <string.h>

enum { COMMAND_WIDTH = 60, WAITS_SHOWN = 2, FACT_INDENT = 9 };

// A long command loses its folders before it loses its end.
static char *fit_command(const char *command) {
    char *printable = gt_text_printable(command), *to = printable, *word = printable;
    bool is_long = gt_text_width(printable) > COMMAND_WIDTH;
    for (const char *at = printable; *at; at++) {
        *to++ = *at;
        if (*at == '/' && is_long && at[1] && at[1] != ' ')
            to = word;
        else if (strchr(" ='", *at))
            word = to;
    }
    *to = '\0';
    char *fitted = gt_text_fit(printable, COMMAND_WIDTH);
    free(printable);
    return fitted;
}

static void print_title(FILE *out, const struct gt_report *report) {
    const struct gt_trace *trace = report->trace;
    const struct gt_process *process = report->main->process;
    const char *what = trace->command     ? gt_text_of(trace, trace->command)
                       : process->program ? gt_text_of(trace, process->program)
                                          : trace->source->title;
    char *fitted = fit_command(what);
    gt_print(out, GT_BOLD, "%s", fitted);
    // A process knows devices that it never uses.
    const struct gt_device *device = process->devices.count ? process->devices.items : NULL;
    if (process->kernels.count && process->kernels.items->device < process->devices.count)
        device = &process->devices.items[process->kernels.items->device];
    size_t gpu_count = report->main->run.gpus.count;
    if (gpu_count > 1)
        gt_print(out, GT_DIM, "  on %zu GPUs", gpu_count);
    else if (device && device->name)
        gt_print(out, GT_DIM, "  on %s", gt_text_of(trace, device->name));
    if (device && device->api)
        gt_print(out, GT_DIM, device->name || gpu_count > 1 ? ", %s" : "  on %s",
                 gt_api_name(device->api));
    fputs("\n\n", out);
    free(fitted);
}

static bool has_real_steps(const struct gt_process_report *result) {
    return result->summary.count && result->steps.source != GT_STEPS_RUN;
}

static void print_counters(FILE *out, const struct gt_report *report) {
    static const struct gt_column columns[] = {{.title = ""}, GT_COUNTER_COLUMNS};
    const struct gt_step_summary *summary = &report->main->summary;
    struct gt_table table = GT_TABLE(columns);
    gt_table_add(&table, GT_PLAIN, "total");
    gt_table_add_counters(&table, GT_PLAIN, report->counters);
    // An excerpt's totals are of the whole run so far.
    const char *part = has_real_steps(report->main)        ? "per step"
                       : report->main->process->is_excerpt ? "captured"
                       : summary->apart_dispatches > 0     ? "main round"
                                                           : NULL;
    if (part && summary->count) {
        gt_table_add(&table, GT_BOLD, "%s", part);
        gt_table_add_counters(&table, GT_BOLD, summary->median);
    }
    if (memcmp(summary->median, summary->worst, sizeof summary->worst) != 0) {
        gt_table_add(&table, GT_PLAIN, "worst step");
        gt_table_add_counters(&table, GT_PLAIN, summary->worst);
    }
    gt_table_flush(&table, out);
}

// How the numbers of steps relate to those of rounds, which are what --capture counts.
static void append_rounds(char **line, const struct gt_process_report *result) {
    const struct gt_step *step = &result->steps.items[result->first_step];
    while (!step->number)
        step++;
    uint32_t first = step->first_round;
    for (step = &result->steps.items[result->end_step - 1]; !step->number;)
        step--;
    uint32_t last = step->last_round;
    gt_append(line, ", in round%s %" PRIu32, first == last ? "" : "s", first);
    if (first != last)
        gt_append(line, "-%" PRIu32, last);
    if (last != step->number)
        gt_append(line, " (what --capture counts)");
    if (result->steps.rounds_per_step > 1)
        gt_append(line, ", %zu each", result->steps.rounds_per_step);
}

static void print_steps(FILE *out, const struct gt_report *report) {
    const struct gt_process_report *main = report->main;
    const struct gt_step_summary *summary = &main->summary;
    size_t count = summary->count + summary->dropped_count;
    size_t steady_count = summary->steady_count + summary->dropped_steady_count;
    char *line = NULL;
    if (main->steps.source == GT_STEPS_RUN)
        gt_append(&line, "none found: %s, so the %s counts as one",
                  main->counters[GT_WAIT_POINTS] == GT_UNKNOWN
                      ? "this trace has no marks or waits"
                      : "no marks, and nothing repeats as steps do",
                  summary->apart_dispatches > 0 ? "main round" : "run");
    else if (report->has_chosen_steps)
        gt_append(&line, "%u-%u of %s", main->steps.items[main->first_step].number,
                  main->steps.items[main->end_step - 1].number,
                  gt_show_count((int64_t)main->steps.numbered_count).text);
    else
        gt_append(&line, "%s", gt_show_count((int64_t)count).text);
    if (gt_kind_at(main, 1) && (report->focus || main->steps.source != GT_STEPS_MARKS))
        gt_append(&line, " of %s", report->focus ? report->focus : main->steps.loop_name);
    if (steady_count < count)
        gt_append(&line, " (%s steady)", gt_show_count((int64_t)steady_count).text);
    // `capture` marks steps that are too few to be found again, and its marks are like any others.
    bool is_capture = main->process->is_excerpt && !main->process->is_recent;
    if (main->steps.source == GT_STEPS_MARKS)
        gt_append(&line, ", marked by the program%s", is_capture ? " or the capture" : "");
    else if (main->steps.source == GT_STEPS_ROUNDS && !main->process->earlier)
        append_rounds(&line, main);
    else if (main->steps.source == GT_STEPS_WORK)
        gt_append(&line, main->steps.marker ? ", marked by the framework" : ", found in the work");

    if (summary->dropped_count)
        gt_append(&line, "; the ring kept %s%s", summary->count ? "the last " : "",
                  summary->count ? gt_show_count((int64_t)summary->count).text : "none");
    if (summary->apart_dispatches > 0 && !gt_kind_at(main, 1))
        gt_append(&line, "; %s dispatch%s set apart", gt_show_count(summary->apart_dispatches).text,
                  summary->apart_dispatches == 1 ? "" : "es");
    gt_print_fact(out, "Steps", line);
}

static void print_times(FILE *out, const struct gt_report *report) {
    const struct gt_step_summary *summary = &report->main->summary;
    char *line = NULL;
    if (!summary->wall_ns.count)
        gt_append(&line, "unknown");
    else if (has_real_steps(report->main) && summary->wall_ns.count == 1)
        gt_append(&line, "%s a step", gt_show_time(summary->wall_ns.median).text);
    else if (has_real_steps(report->main))
        gt_append(&line, "%s a step (median), mean %s, p95 %s, p99 %s",
                  gt_show_time(summary->wall_ns.median).text,
                  gt_show_time(summary->wall_ns.mean).text, gt_show_time(summary->wall_ns.p95).text,
                  gt_show_time(summary->wall_ns.p99).text);
    else
        gt_append(&line, "%s", gt_show_time(summary->wall_ns.median).text);
    if (report->main->steps.start_up_ns)
        gt_append(&line, ", after %s of start-up",
                  gt_show_duration(report->main->steps.start_up_ns).text);
    if (summary->untimed_wall_ns.count)
        gt_append(&line, ", over the %s timed; the other %s take %s",
                  gt_show_count((int64_t)summary->timed_count).text,
                  gt_show_count((int64_t)summary->untimed_wall_ns.count).text,
                  gt_show_time(summary->untimed_wall_ns.median).text);
    if (summary->gpu_bound_ns.count)
        gt_append(&line, "; %s step's GPU time is %s%s", summary->timed_count ? "an untimed" : "a",
                  summary->is_bound_exact ? "" : "at most ",
                  gt_show_time(summary->gpu_bound_ns.median).text);
    gt_print_fact(out, "Time", line);
}

static void print_gpus(FILE *out, const struct gt_report *report) {
    const struct gt_run *run = &report->main->run;
    char *line = NULL;
    if (report->busy_ns == GT_UNKNOWN)
        return;
    if (run->gpus.count > 1) {
        GT_EACH (gpu, &run->gpus)
            gt_append(&line, "%s%u is busy %s (%s)", line ? "; " : "",
                      gt_device_number(report->main->process, gpu->device),
                      gt_show_share(gpu->busy_share).text, gt_show_duration(gpu->busy_ns).text);
        gt_print_fact(out, "GPUs", line);
    }
    if (run->gpus.count > 1 || (report->main->kinds.count > 1 &&
                                report->timed_dispatches == report->counters[GT_DISPATCHES]))
        return; // the figures are on the screen already
    line = gt_format("busy %s in all", gt_show_duration(report->busy_ns).text);
    if (report->kernel_ns != GT_UNKNOWN)
        gt_append(&line, "; kernels sum to %s", gt_show_duration(report->kernel_ns).text);
    if (report->kernel_ns != GT_UNKNOWN &&
        report->timed_dispatches < report->counters[GT_DISPATCHES])
        gt_append(&line, ", over the %s timed dispatches",
                  gt_show_count(report->timed_dispatches).text);
    gt_print_fact(out, "GPU", line);
}

// One line of code may wait through several native callers, which share a row.
struct wait_row {
    char *text;
    gt_stack stack;
    double count;
};

// Cut to one line of the terminal, unless that would take its file and line.
static char *word_wait(FILE *out, const struct gt_trace *trace, const struct wait_row *row,
                       bool is_by_step) {
    char *location = gt_frame_location(trace, gt_place_of(trace, row->stack));
    char *text = gt_format("%s %s%s", gt_show_rate(row->count).text,
                           is_by_step ? "a step" : "in all", row->text);
    char *printable = gt_text_printable(text), *wanted = gt_text_printable(location);
    char *fitted = gt_text_fit(printable, gt_terminal_width(out) - FACT_INDENT);
    bool is_enough = strstr(fitted, wanted);
    free(location);
    free(text);
    free(wanted);
    free(is_enough ? printable : fitted);
    return is_enough ? fitted : printable;
}

// Where the host waits, the longest first.
static void print_waits(FILE *out, const struct gt_report *report) {
    bool is_by_step = has_real_steps(report->main);
    struct wait_row rows[WAITS_SHOWN];
    size_t shown = 0;
    GT_EACH (wait, &report->waits) {
        if (is_by_step && wait->count_per_step < 0.5)
            continue;
        char *place = gt_wait_place_text(report->trace, wait->caller, wait->stack);
        char *text =
            gt_format("%s: %s%s", wait->is_inferred ? ", inferred" : "",
                      wait->name ? gt_text_of(report->trace, wait->name) : "a wait", place);
        size_t row = 0;
        while (row < shown && strcmp(rows[row].text, text) != 0)
            row++;
        if (row == shown && shown < WAITS_SHOWN)
            rows[shown++] = (struct wait_row){.text = gt_strdup(text), .stack = wait->stack};
        if (row < shown)
            rows[row].count += is_by_step ? wait->count_per_step : (double)wait->count;
        free(place);
        free(text);
    }
    for (size_t row = 0; row < shown; row++) {
        gt_print_fact(out, row ? "" : "Waits",
                      word_wait(out, report->trace, &rows[row], is_by_step));
        free(rows[row].text);
    }
    if (report->stall_count)
        gt_print_fact(out, "Stalls",
                      gt_format("%s in all, inferred: %s asleep for the GPU, outside wait points",
                                gt_show_count(report->stall_count).text,
                                gt_show_duration(report->stall_ns).text));
}

void gt_print_overview(FILE *out, const struct gt_report *report, size_t top) {
    print_title(out, report);
    gt_print_run(out, report, top);
    print_counters(out, report);
    bool has_steps = report->main->summary.count || report->main->summary.dropped_count;
    if (report->is_empty || has_steps)
        fputc('\n', out);
    if (report->is_empty) {
        gt_print(out, GT_RED, "  NO GPU WORK WAS CAPTURED");
        fputc('\n', out);
    } else if (has_steps) {
        print_steps(out, report);
        print_times(out, report);
        gt_print_floors(out, report, top);
        gt_print_tail(out, report, top);
        print_gpus(out, report);
        gt_print_memory_facts(out, report);
        print_waits(out, report);
    }
}

static char *name_process(const struct gt_process *process) {
    return process->rank != GT_UNKNOWN  ? gt_format("rank %" PRId64, process->rank)
           : process->pid != GT_UNKNOWN ? gt_format("pid %" PRId64, process->pid)
                                        : gt_strdup("process");
}

static void add_process_row(struct gt_table *table, const struct gt_report *report,
                            const struct gt_process_report *result) {
    const struct gt_process *process = result->process;
    const struct gt_step_summary *summary = &result->summary;
    enum gt_style style = result == report->straggler ? GT_YELLOW : GT_PLAIN;
    char *name = name_process(process);
    gt_table_add(table, style, "%s", name);
    free(name);
    gt_table_add(table, style, "%s",
                 gt_text_of(report->trace, process->rank != GT_UNKNOWN || !process->program
                                               ? process->host
                                               : process->program));
    gt_table_add(table, style, "%s", gt_show_count(result->counters[GT_DISPATCHES]).text);
    gt_table_add(table, style, "%s", gt_show_count(result->counters[GT_WAITS]).text);
    gt_table_add(table, style, "%s",
                 gt_show_count((int64_t)(summary->count + summary->dropped_count)).text);
    gt_table_add(table, style, "%s", gt_show_time(summary->wall_ns.median).text);
    gt_table_add(table, style, "%s", gt_show_time(summary->busy_ns.median).text);
    gt_table_add(
        table, style, "%s",
        result->collective_ns == GT_UNKNOWN ? "-" : gt_show_duration(result->collective_ns).text);
    gt_table_add(table, style, "%s",
                 result->verdict.bound ? gt_bound_name(result->verdict.bound) : "-");
}

void gt_print_processes(FILE *out, const struct gt_report *report, size_t top) {
    static const struct gt_column columns[] = {
        {.title = "process"},    {.title = "", .shrinks = true},
        GT_FIGURE("dispatches"), GT_FIGURE("waits"),
        GT_FIGURE("steps"),      GT_FIGURE("per step"),
        GT_FIGURE("GPU busy"),   GT_FIGURE("collectives"),
        {.title = "bound"}};
    struct gt_table table = GT_TABLE(columns);
    size_t working = 0, shown = 0;
    GT_EACH (result, &report->processes)
        working += result->steps.count > 0;
    if (working < 2)
        return;
    // Every rank gets its row; a crowd of other processes does not.
    GT_EACH (result, &report->processes) {
        if (result->steps.count &&
            (shown < top || result == report->main || result->process->rank != GT_UNKNOWN)) {
            add_process_row(&table, report, result);
            shown++;
        }
    }
    fputc('\n', out);
    gt_table_flush(&table, out);
    if (shown < working)
        gt_print_wrapped(out, GT_DIM, "  ", 2, "and %zu more", working - shown);
    char *name = name_process(report->main->process);
    if (report->straggler)
        gt_print_wrapped(out, GT_YELLOW, "  Straggler: ", 2, "%s. %s Figures per step are for it.",
                         name, report->straggler_evidence);
    else
        gt_print_wrapped(out, GT_DIM, "  ", 2,
                         "No straggler stands out. Figures per step are for %s.", name);
    free(name);
}

static void print_pending(FILE *out, const struct gt_process_report *result, size_t top) {
    char *line = NULL;
    size_t shown = GT_MIN(result->pending.count, top);
    for (size_t i = 0; i < shown; i++) {
        const struct gt_pending *pending = &result->pending.items[i];
        gt_append(&line, "%s%s", i ? ", " : "", pending->short_name);
        if (pending->count > 1)
            gt_append(&line, " (%s times)", gt_show_count(pending->count).text);
    }
    if (shown < result->pending.count)
        gt_append(&line, " and %zu more", result->pending.count - shown);
    if (line)
        gt_print_wrapped(out, GT_PLAIN, "  ", 4,
                         "Submitted and never seen to finish, oldest first: %s", line);
    free(line);
}

void gt_print_unfinished(FILE *out, const struct gt_report *report, size_t top) {
    GT_EACH (result, &report->processes) {
        if (!result->unfinished_waits.count && !result->pending.count)
            continue;
        char *name = name_process(result->process);
        fputc('\n', out);
        gt_print(out, GT_RED, "Unfinished work in %s", name);
        fputc('\n', out);
        free(name);
        for (size_t i = 0; i < GT_MIN(result->unfinished_waits.count, top); i++) {
            const struct gt_wait *wait = result->unfinished_waits.items[i];
            char *place = gt_wait_place_text(report->trace, wait->caller, wait->stack);
            gt_print_wrapped(out, GT_PLAIN, "  ", 4, "%s%s never returned.",
                             wait->name ? gt_text_of(report->trace, wait->name) : "A wait", place);
            free(place);
        }
        print_pending(out, result, top);
    }
}
