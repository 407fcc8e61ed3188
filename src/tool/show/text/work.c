// Where GPU time goes, by kernel and by group, in the order of the report's ranking.
#include "tool/analyse/profile.h"
#include "tool/base/text.h"
#include "tool/show/text/common.h"

#include <math.h>
#include <string.h>

enum { OTHER_WORK_ROWS = 2, GROUPS_SHOWN = 5, PLACES_SHOWN = 4, GROUP_NAME_WIDTH = 40 };

// Less than these shares of the GPU's time is left to --json.
static const double LEAST_OTHER_WORK = 0.02, LEAST_GROUP = 0.005, LEAST_SPLIT = 0.05;

struct layout {
    bool has_steps, has_times, has_kinds, has_roofs, is_brief;
    enum gt_ranking ranking;
};

static int64_t add_known(int64_t sum, int64_t more) {
    return more == GT_UNKNOWN ? sum : GT_MAX(sum, 0) + GT_MIN(more, INT64_MAX - GT_MAX(sum, 0));
}

// The variants that are part of what the table ranks by; 0 where that is only one.
static size_t count_variants(const struct gt_tally *kernel) {
    size_t count = 0;
    for (size_t i = 0; i < kernel->variant_count; i++)
        count += kernel->variants[i].ranked_ns > 0;
    return count > 1 ? count : 0;
}

// Adds the cells that follow a row's name. A row with no name sums up others.
static void add_figures(struct gt_table *table, struct layout layout, const struct gt_tally *row,
                        bool has_share) {
    enum gt_style style = row->name && !row->parent ? GT_PLAIN : GT_DIM;
    bool is_estimated = row->estimated_count;
    gt_table_add(table, style, "%s", gt_show_count(row->count).text);
    if (layout.has_times)
        gt_table_add(table, style, "%s",
                     gt_show_estimate(gt_show_duration(row->total_ns), is_estimated).text);
    if (layout.has_kinds)
        gt_table_add(table, style, "%s", row->main_kind ? row->main_kind->name : "");
    else if (layout.has_steps)
        gt_table_add(table, style, "%s", gt_show_rate(row->count_per_step).text);
    if (!layout.has_times)
        return;
    // Where only some calls were timed, a step's time and its count come from different steps.
    bool is_whole = row->timed_count == row->count;
    double each_ns = is_whole && layout.ranking == GT_RANK_BY_STEP && row->step_ns > 0
                         ? (double)row->step_ns / row->count_per_step
                     : layout.ranking == GT_RANK_BY_RUN && row->run_count > 0
                         ? (double)row->run_ns / row->run_count
                     : row->mean_ns == GT_UNKNOWN ? NAN
                                                  : (double)row->mean_ns;
    gt_table_add(table, style, "%s",
                 !row->name ? ""
                 : count_variants(row)
                     ? "varies"
                     : gt_show_estimate(gt_show_time(each_ns), is_estimated).text);
    if (layout.ranking != GT_RANK_BY_TOTAL)
        gt_table_add(table, style, "%s",
                     gt_show_estimate(gt_show_duration(row->ranked_ns), is_estimated).text);
    gt_table_add(table, style, "%s", has_share ? gt_show_share(row->ranked_share).text : "");
    if (layout.has_roofs)
        gt_table_add(table, style, "%s",
                     row->name && !row->parent && row->kind == GT_WORK_KERNEL
                         ? gt_show_roof(&row->roofline).text
                         : "");
}

static void add_row(struct gt_table *table, struct layout layout, const struct gt_tally *row,
                    bool has_share) {
    gt_table_add(table, GT_PLAIN, // a batch may have the label of a pass inside it
                 row->kind == GT_WORK_KERNEL  ? "%s"
                 : row->kind == GT_WORK_BATCH ? "[batch: %s]"
                                              : "[%s]",
                 row->short_name);
    add_figures(table, layout, row, has_share);
}

static void add_variants(struct gt_table *table, struct layout layout,
                         const struct gt_tally *kernel) {
    for (size_t i = 0; i < kernel->variant_count; i++) {
        if (kernel->variants[i].ranked_ns <= 0)
            continue;
        gt_table_add(table, GT_DIM, "  %s", kernel->variants[i].name);
        add_figures(table, layout, &kernel->variants[i], true);
    }
}

// By default, variants take the rows of lesser kernels, so that the table grows no longer.
static void add_top_rows(struct gt_table *table, struct layout layout,
                         const struct gt_tally *const *rows, size_t count, size_t top) {
    struct gt_tally rest = {.total_ns = GT_UNKNOWN, .ranked_ns = GT_UNKNOWN, .ranked_share = NAN};
    size_t batch_count = 0;
    for (size_t i = 0; i < count; i++) {
        batch_count += rows[i]->kind == GT_WORK_BATCH;
        if (i < top) {
            add_row(table, layout, rows[i], true);
            size_t more = layout.has_times ? count_variants(rows[i]) : 0;
            if (more &&
                (!layout.is_brief || (rows[i]->ranked_share >= LEAST_SPLIT && i + more < top))) {
                add_variants(table, layout, rows[i]);
                top -= layout.is_brief ? more : 0;
            }
            continue;
        }
        rest.count += rows[i]->count;
        rest.estimated_count += rows[i]->estimated_count;
        rest.count_per_step += rows[i]->count_per_step;
        rest.total_ns = add_known(rest.total_ns, rows[i]->total_ns);
        rest.ranked_ns = add_known(rest.ranked_ns, rows[i]->ranked_ns);
        if (!isnan(rows[i]->ranked_share))
            rest.ranked_share = fmax(rest.ranked_share, 0) + rows[i]->ranked_share;
    }
    if (count <= top)
        return;
    gt_table_add(table, GT_DIM, "%s more", gt_show_count((int64_t)(count - top)).text);
    // Batches hold the time of the passes inside them, so the two are never added.
    if (batch_count == 0 || batch_count == count)
        add_figures(table, layout, &rest, true);
    while (table->cells.count % table->column_count)
        gt_table_add(table, GT_DIM, "%s", "");
}

enum contents { KERNELS_ALONE, KERNELS_AND_OTHER_WORK, OTHER_WORK_ALONE };

static void print_table(FILE *out, const struct gt_report *report, enum contents contents,
                        size_t top) {
    bool has_times = contents != KERNELS_ALONE && report->busy_ns != GT_UNKNOWN;
    const struct gt_steps *steps = &report->main->steps;
    struct layout layout = {.has_steps = steps->count && steps->source != GT_STEPS_RUN,
                            .has_times = has_times,
                            .is_brief = top <= GT_DEFAULT_TOP,
                            .ranking = has_times ? report->ranking : GT_RANK_BY_TOTAL};
    bool is_by_run = layout.ranking == GT_RANK_BY_RUN;
    layout.has_kinds = is_by_run && report->main->kinds.count > 1;
    GT_EACH (kernel, &report->kernels)
        layout.has_roofs |=
            contents == KERNELS_AND_OTHER_WORK && has_times && !isnan(kernel->roofline.share);
    const char *const titles[] = {"count",
                                  has_times ? "total" : NULL,
                                  layout.has_kinds   ? "mostly in"
                                  : layout.has_steps ? "per step"
                                                     : NULL,
                                  has_times ? "each" : NULL,
                                  is_by_run                           ? "in steps"
                                  : layout.ranking == GT_RANK_BY_STEP ? "step time"
                                                                      : NULL,
                                  has_times ? "share" : NULL,
                                  layout.has_roofs ? "roof" : NULL};
    struct gt_column columns[1 + GT_COUNT_OF(titles)] = {
        {.title = contents == OTHER_WORK_ALONE ? "work" : "kernel", .shrinks = true}};
    struct gt_table table = {.columns = columns, .column_count = 1, .indent = 2};
    for (size_t i = 0; i < GT_COUNT_OF(titles); i++)
        if (titles[i])
            columns[table.column_count++] =
                (struct gt_column){titles[i], true, layout.has_kinds && i == 2};
    const struct gt_tally *const *others = report->ranked_other_work.items;
    if (contents == OTHER_WORK_ALONE)
        add_top_rows(&table, layout, others, report->other_work.count, top);
    else
        add_top_rows(&table, layout, report->ranked_kernels.items, report->kernels.count, top);
    // Beside kernels, copies and batches are shown where they matter, with no share of their time.
    for (size_t i = 0; contents == KERNELS_AND_OTHER_WORK &&
                       i < GT_MIN(report->other_work.count, (size_t)OTHER_WORK_ROWS);
         i++)
        if (others[i]->ranked_share > LEAST_OTHER_WORK)
            add_row(&table, layout, others[i], false);
    fputc('\n', out);
    gt_table_flush(&table, out);
}

void gt_print_work(FILE *out, const struct gt_report *report, size_t top) {
    // On Metal the kernels have the counts, and their encoders and command buffers the times.
    bool are_apart = report->kernel_ns == GT_UNKNOWN && report->busy_ns != GT_UNKNOWN;
    if (report->kernels.count)
        print_table(out, report, are_apart ? KERNELS_ALONE : KERNELS_AND_OTHER_WORK, top);
    if (report->other_work.count && (are_apart || !report->kernels.count))
        print_table(out, report, OTHER_WORK_ALONE, top);
}

struct slice {
    char *name;
    double share;
    bool is_estimated;
};

struct slices {
    struct slice *items;
    size_t count, capacity;
    bool keep_ends;
};

static int compare_slices(const void *first, const void *second) {
    const struct slice *a = first, *b = second;
    return a->share != b->share ? GT_ORDER(b->share, a->share) : strcmp(a->name, b->name);
}

// Breaks lines only between two slices.
static void print_slices(FILE *out, const char *lead, const struct slice *slices, size_t count,
                         bool keep_ends) {
    bool is_brief = keep_ends && count <= PLACES_SHOWN; // and then on one line
    size_t indent = strlen(lead), used = indent, width = gt_terminal_width(out);
    gt_print(out, GT_DIM, "%s", lead);
    for (size_t i = 0; i < count; i++) {
        char *printable = gt_text_printable(slices[i].name);
        char *name = (keep_ends ? gt_text_fit_end : gt_text_fit)(
            printable, GT_MIN(width - indent - 8, (size_t)GROUP_NAME_WIDTH));
        char *item = gt_format(
            "%s %s", name,
            gt_show_estimate(gt_show_share(slices[i].share), slices[i].is_estimated).text);
        bool is_full = i && used + strlen(", ,") + gt_text_width(item) > width;
        if (is_full && is_brief)
            count = i;
        else if (is_full)
            fprintf(out, ",\n%*s%s", (int)indent, "", item);
        else
            fprintf(out, "%s%s", i ? ", " : "", item);
        used = (is_full ? indent : used + (i ? 2 : 0)) + gt_text_width(item);
        free(printable);
        free(name);
        free(item);
    }
    fputc('\n', out);
}

// Takes `name`.
static void add_slice(struct slices *slices, char *name, double share, bool is_estimated) {
    GT_EACH (slice, slices) {
        if (strcmp(slice->name, name) != 0)
            continue;
        slice->share += fmax(share, 0);
        free(name);
        return;
    }
    if (share >= LEAST_GROUP && *name)
        GT_PUSH(slices, (struct slice){name, share, is_estimated});
    else
        free(name);
}

// Prints the largest, after a blank line if they are the first, and frees them all.
static void flush_slices(FILE *out, const char *lead, struct slices *slices, size_t most,
                         bool *has_begun) {
    GT_SORT(slices, compare_slices);
    if (slices->count) {
        fputs(*has_begun ? "" : "\n", out);
        *has_begun = true;
        print_slices(out, lead, slices->items, GT_MIN(slices->count, most), slices->keep_ends);
    }
    GT_EACH (slice, slices)
        free(slice->name);
    GT_VEC_FREE(slices);
}

static void print_code(FILE *out, const struct gt_report *report, size_t most, bool *has_begun) {
    const struct gt_profile *profile = report->profile;
    const struct gt_amounts *sum = &profile->sum.ranked;
    struct slices lines = {.keep_ends = true}, modules = lines, idle = lines;
    double activity_ns[GT_ACTIVITY_COUNT] = {0}; // a collection may start at any line
    GT_EACH (line, &profile->lines) {
        add_slice(&lines, gt_frame_location(report->trace, line->place),
                  line->amounts.ranked.gpu_ns / sum->gpu_ns,
                  line->hottest && line->hottest->estimated_count);
        if (line->activity)
            activity_ns[line->activity] += fmax(line->amounts.ranked.host_ns, 0);
        else
            add_slice(&idle, gt_frame_location(report->trace, line->place),
                      line->amounts.ranked.host_ns / sum->host_ns, false);
    }
    for (int activity = GT_ACTIVITY_CODE + 1; activity < GT_ACTIVITY_COUNT; activity++)
        add_slice(&idle, gt_strdup(gt_activity_label((enum gt_activity)activity)),
                  activity_ns[activity] / sum->host_ns, false);
    GT_EACH (module, &profile->modules)
        add_slice(&modules, gt_module_label(report->trace, module, false),
                  module->amounts.ranked.gpu_ns / sum->gpu_ns,
                  module->hottest && module->hottest->estimated_count);
    flush_slices(out, "  By line      ", &lines, most, has_begun);
    flush_slices(out, "  By module    ", &modules, most, has_begun);
    flush_slices(out, "  GPU idle in  ", &idle, most, has_begun);
}

void gt_print_groups(FILE *out, const struct gt_report *report, size_t top) {
    static const char *const leads[GT_GROUP_KIND_COUNT] = {"  By range     ", "  By operator  ",
                                                           "  By label     "};
    bool has_begun = false;
    for (int kind = 0; kind < GT_GROUP_KIND_COUNT; kind++) {
        struct slices slices = {0};
        GT_EACH (group, &report->groups[kind])
            add_slice(&slices, gt_strdup(group->name), group->ranked_share, group->is_estimated);
        flush_slices(out, leads[kind], &slices,
                     top > GT_DEFAULT_TOP ? top : GT_MIN(top, (size_t)GROUPS_SHOWN), &has_begun);
    }
    print_code(out, report, top > GT_DEFAULT_TOP ? top : GT_MIN(top, (size_t)PLACES_SHOWN),
               &has_begun);
}
