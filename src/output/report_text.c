#include "base/text.h"
#include "inspect/inspect.h"
#include "output/prose.h"

#include <math.h>
#include <string.h>

enum {
    BAR_CELLS = 24,
    OTHER_WORK_ROWS = 2,
    GROUPS_SHOWN = 5,
    FLAGS_SHOWN = 2,
    GROUP_NAME_WIDTH = 40
};

static void add_bar(struct gt_table *table, enum gt_style style, double share) {
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    long length = lround(share * BAR_CELLS * 8);
    char *bar = NULL;
    for (; length >= 8; length -= 8)
        gt_append(&bar, "█");
    gt_append(&bar, "%s", eighths[GT_MAX(length, 0)]);
    gt_table_add(table, style, "%s", bar);
    free(bar);
}

static void print_parts(FILE *out, const struct gt_verdict *verdict) {
    static const struct gt_column columns[] = {
        {.shrinks = true}, GT_FIGURE(NULL), GT_FIGURE(NULL), {.shrinks = true}};
    static const enum gt_style styles[GT_PART_COUNT] = {GT_GREEN, GT_GREEN, GT_CYAN, GT_CYAN,
                                                        GT_YELLOW};
    struct gt_table table = GT_TABLE(columns);
    for (int part = 0; part < GT_PART_COUNT; part++) {
        if (part == GT_PART_GAPS && !verdict->parts_ns[part])
            continue;
        double share = (double)verdict->parts_ns[part] / (double)verdict->wall_ns;
        gt_table_add(&table, GT_PLAIN, "%s", gt_part_words((enum gt_part)part));
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_duration(verdict->parts_ns[part]).text);
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_share(share).text);
        add_bar(&table, styles[part], share);
    }
    gt_table_flush(&table, out);
}

static void print_own_cost(FILE *out, const struct gt_verdict *verdict) {
    static const char *const bases[] = {
        [GT_COST_COMPARED] = "timed steps against untimed ones",
        [GT_COST_MEASURED] = "measured in the probe; timing may cost the GPU more",
        [GT_COST_ESTIMATED] = "an estimate; record --every 2 measures it",
        [GT_COST_AT_MOST] = "timed and untimed steps differ only by noise",
    };
    if (!verdict->profiler_basis)
        return;
    gt_print(out, GT_DIM, "  gputally itself added %s%s of this (%s).",
             verdict->profiler_basis == GT_COST_ESTIMATED ? "about "
             : verdict->profiler_basis == GT_COST_AT_MOST ? "at most "
                                                          : "",
             gt_show_duration(verdict->profiler_ns).text, bases[verdict->profiler_basis]);
    fputc('\n', out);
}

static void print_verdict(FILE *out, const struct gt_verdict *verdict) {
    char *lead = gt_format("%s. ", gt_bound_words(verdict->bound));
    fputc('\n', out);
    gt_print_wrapped(out, GT_BOLD, lead, 2, "%s", verdict->summary);
    free(lead);
    if (!verdict->bound)
        return;
    print_parts(out, verdict);
    print_own_cost(out, verdict);
    if (verdict->change_count)
        fputc('\n', out);
    for (size_t i = 0; i < verdict->change_count; i++) {
        const struct gt_change *change = &verdict->changes[i];
        char number[] = {' ', ' ', (char)('1' + i), '.', ' ', '\0'};
        gt_print_wrapped(out, GT_BOLD, number, 5, "%s (saves up to %s)", change->title,
                         gt_show_duration(change->saving_ns).text);
        gt_print_wrapped(out, GT_PLAIN, "     ", 5, "%s", change->evidence);
    }
}

struct layout {
    bool has_steps, has_times;
};

static void add_tally_row(struct gt_table *table, struct layout layout,
                          const struct gt_tally *tally) {
    bool is_kernel = tally->kind == GT_WORK_KERNEL;
    gt_table_add(table, GT_PLAIN, is_kernel ? "%s" : "[%s]", tally->short_name);
    gt_table_add(table, GT_PLAIN, "%s", gt_show_count(tally->count).text);
    if (layout.has_steps)
        gt_table_add(table, GT_PLAIN, "%s", gt_show_rate(tally->count_per_step).text);
    if (!layout.has_times)
        return;
    enum gt_style style = tally->timed_count ? GT_PLAIN : GT_DIM;
    gt_table_add(table, style, "%s", gt_show_duration(tally->mean_ns).text);
    gt_table_add(table, style, "%s", gt_show_duration(tally->total_ns).text);
    // A copy has no share of the kernels' time.
    bool is_copy = tally->kind == GT_WORK_COPY || tally->kind == GT_WORK_FILL;
    gt_table_add(table, style, "%s", is_copy ? "" : gt_show_share(tally->share).text);
}

static void add_rest_row(struct gt_table *table, struct layout layout,
                         const struct gt_tally *tallies, size_t count) {
    int64_t executions = 0;
    double per_step = 0, total_ns = NAN, share = NAN;
    for (size_t i = 0; i < count; i++) {
        executions += tallies[i].count;
        per_step += tallies[i].count_per_step;
        if (tallies[i].timed_count) {
            total_ns = (isnan(total_ns) ? 0 : total_ns) + (double)tallies[i].total_ns;
            share = (isnan(share) ? 0 : share) + tallies[i].share;
        }
    }
    gt_table_add(table, GT_DIM, "%s more", gt_show_count((int64_t)count).text);
    gt_table_add(table, GT_DIM, "%s", gt_show_count(executions).text);
    if (layout.has_steps)
        gt_table_add(table, GT_DIM, "%s", gt_show_rate(per_step).text);
    if (!layout.has_times)
        return;
    gt_table_add(table, GT_DIM, "%s", "");
    gt_table_add(table, GT_DIM, "%s", gt_show_time(total_ns).text);
    gt_table_add(table, GT_DIM, "%s", gt_show_share(share).text);
}

static void add_tally_rows(struct gt_table *table, struct layout layout,
                           const struct gt_tally *tallies, size_t count, size_t top) {
    size_t shown = GT_MIN(count, top);
    for (size_t i = 0; i < shown; i++)
        add_tally_row(table, layout, &tallies[i]);
    if (shown < count)
        add_rest_row(table, layout, tallies + shown, count - shown);
}

static void print_work(FILE *out, const struct gt_report *report, size_t top) {
    if (!report->kernels.count && !report->other_work.count)
        return;
    struct layout layout = {report->main->steps.source != GT_STEPS_RUN,
                            report->busy_ns != GT_UNKNOWN};
    struct gt_column columns[6] = {
        {.title = report->kernels.count ? "kernel" : "work", .shrinks = true}, GT_FIGURE("count")};
    struct gt_table table = {.columns = columns, .column_count = 2, .indent = 2};
    if (layout.has_steps)
        columns[table.column_count++] = (struct gt_column)GT_FIGURE("per step");
    if (layout.has_times) {
        columns[table.column_count++] = (struct gt_column)GT_FIGURE("mean");
        columns[table.column_count++] = (struct gt_column)GT_FIGURE("total");
        columns[table.column_count++] = (struct gt_column)GT_FIGURE("share");
    }
    add_tally_rows(&table, layout, report->kernels.items, report->kernels.count, top);
    if (!report->kernels.count)
        add_tally_rows(&table, layout, report->other_work.items, report->other_work.count, top);
    // Beside kernels, other work is shown where it matters.
    for (size_t i = 0;
         report->kernels.count && i < GT_MIN(report->other_work.count, (size_t)OTHER_WORK_ROWS);
         i++)
        if (report->other_work.items[i].share >= 0.02)
            add_tally_row(&table, layout, &report->other_work.items[i]);
    fputc('\n', out);
    gt_table_flush(&table, out);
}

static void print_flags(FILE *out, const struct gt_report *report) {
    struct gt_inspection inspection = {0};
    struct gt_kernel_flag flags[GT_FLAG_LIMIT];
    gt_inspect_trace(report->trace, &inspection);
    size_t count = gt_kernel_flags(&inspection, flags);
    for (size_t i = 0, shown = 0; i < count && shown < FLAGS_SHOWN; i++) {
        GT_EACH (tally, &report->kernels) {
            if (strcmp(gt_text_of(report->trace, tally->symbol), flags[i].kernel->symbol) != 0)
                continue;
            gt_print_wrapped(out, GT_YELLOW, "  ! ", 4, "%s %s", tally->short_name, flags[i].text);
            shown++;
        }
    }
    gt_inspection_free(&inspection);
}

// Fills lines with the largest groups, and breaks them only between two.
static void print_group_lines(FILE *out, const char *lead, const struct gt_group *groups,
                              size_t count) {
    size_t indent = strlen(lead), used = indent, width = gt_terminal_width(out);
    gt_print(out, GT_DIM, "%s", lead);
    for (size_t i = 0; i < count; i++) {
        char *printable = gt_text_printable(groups[i].name);
        char *name = gt_text_fit(printable, GT_MIN(width - indent - 8, (size_t)GROUP_NAME_WIDTH));
        char *item = gt_format("%s %s%s", name, gt_show_share(groups[i].share).text,
                               i + 1 < count ? "," : "");
        if (i && used + 1 + gt_text_width(item) > width) {
            fprintf(out, "\n%*s", (int)indent, "");
            used = indent;
        } else if (i) {
            fputc(' ', out);
            used++;
        }
        fputs(item, out);
        used += gt_text_width(item);
        free(printable);
        free(name);
        free(item);
    }
    fputc('\n', out);
}

static void print_groups(FILE *out, const struct gt_report *report, size_t top) {
    static const char *const leads[GT_GROUP_KIND_COUNT] = {"  By range     ", "  By operator  ",
                                                           "  By label     "};
    size_t most = top > GT_DEFAULT_TOP ? top : GT_MIN(top, (size_t)GROUPS_SHOWN);
    const char *gap = "\n";
    for (int kind = 0; kind < GT_GROUP_KIND_COUNT; kind++) {
        const struct gt_group *groups = report->groups[kind].items;
        size_t count = 0;
        while (count < GT_MIN(report->groups[kind].count, most) && groups[count].share >= 0.005)
            count++;
        // One range around everything says nothing.
        if (!count || (count == 1 && groups->share >= 0.995))
            continue;
        fputs(gap, out);
        gap = "";
        print_group_lines(out, leads[kind], groups, count);
    }
}

static void print_warnings(FILE *out, const struct gt_report *report) {
    if (report->warnings.count)
        fputc('\n', out);
    GT_EACH (warning, &report->warnings)
        gt_print_warning(out, warning->kind == GT_NOTE_INCOMPLETE ? "incomplete: " : "",
                         warning->text);
}

void gt_print_report(FILE *out, const struct gt_report *report, size_t top) {
    gt_print_overview(out, report);
    gt_print_processes(out, report, top);
    if (!report->is_empty)
        print_verdict(out, &report->main->verdict);
    print_work(out, report, top);
    print_flags(out, report);
    print_groups(out, report, top);
    gt_print_unfinished(out, report, top);
    print_warnings(out, report);
}

void gt_print_summary(FILE *out, const struct gt_report *report) {
    gt_print_overview(out, report);
    gt_print_processes(out, report, GT_DEFAULT_TOP);
    gt_print_unfinished(out, report, GT_DEFAULT_TOP);
    print_warnings(out, report);
}
