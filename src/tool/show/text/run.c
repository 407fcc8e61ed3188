// Where the run's time went: start-up, each kind of step and idle time; its tokens and its tail.
#include "tool/show/text/common.h"

#include <math.h>

enum { KINDS_SHOWN = 5 };

// A step slower than its kind's median by less than this is no part of a tail.
static const double SLOW = 1.5;

static void append_time(char **line, const char *name, int64_t time_ns) {
    if (time_ns > 0)
        gt_append(line, ", %s %s", name, gt_show_duration(time_ns).text);
}

static void print_kinds(FILE *out, const struct gt_report *report, size_t top) {
    static const struct gt_column columns[] = {{.title = "kind of step", .shrinks = GT_KEEPS_END},
                                               GT_FIGURE("count"),
                                               GT_FIGURE("time"),
                                               GT_FIGURE("GPU busy"),
                                               GT_FIGURE("median"),
                                               GT_FIGURE("p99"),
                                               GT_FIGURE("dispatches"),
                                               GT_FIGURE("waits"),
                                               {.title = "bound"}};
    struct gt_table table = GT_TABLE(columns);
    const struct gt_process_report *main = report->main;
    size_t count = main->kinds.count + main->dropped_kinds.count, shown = 0;
    size_t most = top > GT_DEFAULT_TOP ? top : KINDS_SHOWN + (count == KINDS_SHOWN + 1);
    for (size_t place = 0; place < count; place++) {
        const struct gt_kind_report *kind = gt_kind_at(main, place);
        if (shown >= most && !kind->kind->is_in_focus)
            continue;
        shown++;
        const struct gt_step_summary *summary = &kind->summary;
        enum gt_style style = kind->kind->is_in_focus ? GT_BOLD : GT_PLAIN;
        const struct gt_shown cells[] = {
            gt_show_count((int64_t)(summary->count + summary->dropped_count)),
            gt_show_duration(kind->wall_ns),
            gt_show_duration(kind->gpu_ns),
            gt_show_time(summary->wall_ns.median),
            gt_show_time(summary->wall_ns.p99),
            gt_show_count(summary->median[GT_DISPATCHES]),
            gt_show_count(summary->median[GT_WAITS])};
        gt_table_add(&table, style, "%s", kind->kind->name);
        for (size_t i = 0; i < GT_COUNT_OF(cells); i++)
            gt_table_add(&table, style, "%s", cells[i].text);
        gt_table_add(&table, style, "%s",
                     kind->verdict.bound ? gt_bound_name(kind->verdict.bound) : "-");
    }
    gt_table_flush(&table, out);
    if (shown < count)
        gt_print_wrapped(out, GT_DIM, "  ", 2, "and %zu more kinds; --top %zu lists them",
                         count - shown, GT_MAX(count, GT_DEFAULT_TOP + 1U));
}

void gt_print_run(FILE *out, const struct gt_report *report, size_t top) {
    const struct gt_run *run = &report->main->run;
    if (run->wall_ns == GT_UNKNOWN || report->main->steps.source == GT_STEPS_RUN)
        return;
    char *line = gt_format("%s in all", gt_show_duration(run->wall_ns).text);
    append_time(&line, "start-up", run->start_up_ns);
    int64_t steps_ns = run->wall_ns - run->start_up_ns - run->idle_ns - run->other_ns;
    append_time(&line, "steps", steps_ns);
    if (run->warm_up_ns > steps_ns / 10)
        gt_append(&line, " (%s in warm-up)", gt_show_duration(run->warm_up_ns).text);
    append_time(&line, "idle", run->idle_ns);
    append_time(&line, "other", run->other_ns);
    if (run->coverage < 0.95)
        gt_append(&line, "; the steps hold only %s of the GPU's work",
                  gt_show_share(run->coverage).text);
    gt_print_fact(out, "Run", line);
    if (gt_kind_at(report->main, 1))
        print_kinds(out, report, top);
    fputc('\n', out);
}

static void append_tokens(char **line, const char *lead, const struct gt_distribution *times_ns) {
    if (times_ns->count)
        gt_append(line, "%s%s %s", *line ? "; " : "", gt_show_time(times_ns->median).text, lead);
    if (times_ns->count > 1)
        gt_append(line, " (p99 %s)", gt_show_time(times_ns->p99).text);
}

void gt_print_tail(FILE *out, const struct gt_report *report, size_t top) {
    const struct gt_process_report *main = report->main;
    char *line = NULL;
    append_tokens(&line, "to the first", &main->run.first_token_ns);
    append_tokens(&line, "between them", &main->run.between_tokens_ns);
    if (line)
        gt_print_fact(out, "Tokens", line);
    size_t shown = 0;
    GT_EACH (slow, &main->run.slowest) {
        const struct gt_step *step = slow->step;
        if ((double)step->wall_ns < SLOW * (double)slow->median_ns ||
            (shown && top <= GT_DEFAULT_TOP && !report->focus))
            continue;
        line = step->number
                   ? gt_format("step %u", step->number)
                   : gt_format("%s %zu", main->steps.kinds.items[step->kind].name, slow->place);
        gt_append(&line, ", %s: %s", gt_show_duration(step->wall_ns).text, slow->cause);
        gt_print_fact(out, shown++ ? "" : "Slow", line);
    }
}
