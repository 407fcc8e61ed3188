#include "tool/show/text/common.h"

#include <math.h>
#include <string.h>

enum { BAR_CELLS = 24, FLAGS_SHOWN = 2, SCREEN_LINES = 45, LEAST_ROWS = 3 };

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
        {0}, GT_FIGURE(NULL), GT_FIGURE(NULL), {.shrinks = true}};
    static const enum gt_style styles[GT_PART_COUNT] = {GT_GREEN, GT_GREEN, GT_CYAN, GT_CYAN,
                                                        GT_YELLOW};
    struct gt_table table = GT_TABLE(columns);
    for (int part = 0; part < GT_PART_COUNT; part++) {
        if ((part == GT_PART_GAPS || verdict->is_unseen[part]) && !verdict->parts_ns[part])
            continue;
        double share = (double)verdict->parts_ns[part] / (double)verdict->wall_ns;
        gt_table_add(&table, GT_PLAIN, "%s",
                     part == GT_PART_HOST && verdict->is_unseen[GT_PART_LAUNCH]
                         ? "GPU idle, waiting for the host"
                         : gt_part_label((enum gt_part)part));
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_duration(verdict->parts_ns[part]).text);
        gt_table_add(&table, GT_PLAIN, "%s", gt_show_share(share).text);
        add_bar(&table, styles[part], share);
    }
    gt_table_flush(&table, out);
}

static void print_overhead(FILE *out, const struct gt_verdict *verdict) {
    static const char *const bases[] = {
        [GT_COST_COMPARED] = "timed steps against untimed ones",
        [GT_COST_MEASURED] = "measured in the probe; timing may cost the GPU more",
        [GT_COST_ESTIMATED] = "an estimate; compare with gputally stat",
        [GT_COST_AT_MOST] = "timed and untimed steps differ only by noise",
    };
    if (!verdict->profiler_basis)
        return;
    struct gt_shown low = gt_show_duration(verdict->profiler_low_ns);
    struct gt_shown high = gt_show_duration(verdict->profiler_high_ns);
    char *amount = verdict->profiler_high_ns == GT_UNKNOWN ? gt_format("at least %s", low.text)
                   : !verdict->profiler_low_ns             ? gt_format("at most %s", high.text)
                   : strcmp(low.text, high.text) == 0      ? gt_strdup(low.text)
                                                      : gt_format("%s to %s", low.text, high.text);
    gt_print_wrapped(out, GT_PLAIN, "  ", 2, "gputally itself added %s (%s).", amount,
                     bases[verdict->profiler_basis]);
    free(amount);
}

static void print_verdict(FILE *out, const struct gt_verdict *verdict) {
    char *lead = gt_format("%s. ", gt_bound_label(verdict->bound));
    fputc('\n', out);
    gt_print_wrapped(out, GT_BOLD, lead, 2, "%s", verdict->summary);
    free(lead);
    if (!verdict->bound)
        return;
    print_parts(out, verdict);
    print_overhead(out, verdict);
    if (verdict->suggestion_count)
        fputc('\n', out);
    for (size_t i = 0; i < verdict->suggestion_count; i++) {
        const struct gt_suggestion *change = &verdict->suggestions[i];
        char number[] = {' ', ' ', (char)('1' + i), '.', ' ', '\0'};
        gt_print_wrapped(out, GT_BOLD, number, 5, "%s", change->title);
        gt_print_wrapped(out, GT_PLAIN, "     ", 5, "Saves up to %s. %s",
                         gt_show_duration(change->saving_ns).text, change->evidence);
    }
    if (verdict->at_roof) {
        fputc('\n', out);
        gt_print_wrapped(out, GT_PLAIN, "  ", 2, "%s", verdict->at_roof);
    }
}

static void print_flags(FILE *out, const struct gt_report *report) {
    size_t shown = 0;
    GT_EACH (each, &report->flags)
        if (each->tally && each->tally->ranked_ns != 0 && shown++ < FLAGS_SHOWN)
            gt_print_wrapped(out, GT_YELLOW, "  ! ", 4, "%s %s", each->tally->short_name,
                             each->flag.text);
}

static void print_warnings(FILE *out, const struct gt_report *report) {
    if (report->warnings.count)
        fputc('\n', out);
    GT_EACH (warning, &report->warnings)
        gt_print_warning(out, warning->kind == GT_NOTE_INCOMPLETE ? "incomplete: " : "",
                         warning->text);
}

static void print_sections(FILE *out, const struct gt_report *report, enum gt_breakdown by,
                           size_t top, size_t rows, size_t groups) {
    gt_print_overview(out, report, top);
    gt_print_processes(out, report, top);
    if (!report->is_empty && by != GT_BREAKDOWN_MEMORY) // whose tables need the room
        print_verdict(out, report->ranking == GT_RANK_BY_RUN ? &report->main->run.verdict
                                                             : &report->main->verdict);
    if (by == GT_BREAKDOWN_KERNEL) {
        gt_print_work(out, report, rows);
        print_flags(out, report);
        gt_print_groups(out, report, groups);
    } else if (by == GT_BREAKDOWN_MEMORY) {
        gt_print_memory(out, report, top);
    } else if (by == GT_BREAKDOWN_SHAPE) {
        gt_print_shapes(out, report, top);
    } else {
        gt_print_profile(out, report, by, top);
    }
    gt_print_unfinished(out, report, top);
    print_warnings(out, report);
}

// By default the kernel table gives up rows, and then the lists under it names, so that the report
// stays on one screen.
void gt_print_report(FILE *out, const struct gt_report *report, enum gt_breakdown by, size_t top) {
    char *text = NULL;
    size_t size_bytes = 0, line_count = 0, rows = top, groups = top;
    FILE *draft = top == GT_DEFAULT_TOP ? open_memstream(&text, &size_bytes) : NULL;
    if (draft) {
        print_sections(draft, report, by, top, rows, groups);
        fclose(draft);
        for (size_t i = 0; i < size_bytes; i++)
            line_count += text[i] == '\n';
        free(text);
        size_t excess = GT_MAX(line_count, (size_t)SCREEN_LINES) - SCREEN_LINES;
        rows -= GT_MIN(excess, rows - LEAST_ROWS);
        groups = excess > top - rows ? LEAST_ROWS : top;
    }
    print_sections(out, report, by, top, rows, groups);
}

void gt_print_summary(FILE *out, const struct gt_report *report) {
    gt_print_overview(out, report, GT_DEFAULT_TOP);
    gt_print_processes(out, report, GT_DEFAULT_TOP);
    gt_print_unfinished(out, report, GT_DEFAULT_TOP);
    print_warnings(out, report);
}
