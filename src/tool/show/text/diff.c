#include "tool/show/text/common.h"

#include <math.h>
#include <string.h>

enum { DETAILED_KINDS = 2 };

enum gt_style gt_style_of_outcome(enum gt_outcome outcome) {
    return outcome == GT_OUTCOME_FASTER || outcome == GT_OUTCOME_REMOVED ? GT_GREEN
           : outcome == GT_OUTCOME_SLOWER || outcome == GT_OUTCOME_ADDED ? GT_RED
                                                                         : GT_PLAIN;
}

static void add_counter_row(struct gt_table *table, const struct gt_kind_change *kind,
                            enum gt_counter counter) {
    int64_t a = kind->sides[GT_A].counters[counter], b = kind->sides[GT_B].counters[counter];
    gt_table_add(table, GT_PLAIN, "%s",
                 counter == GT_WAIT_POINTS ? "wait points" : gt_counter_name(counter));
    gt_table_add(table, GT_PLAIN, "%s", gt_show_count(a).text);
    gt_table_add(table, GT_PLAIN, "%s", gt_show_count(b).text);
    if (a == GT_UNKNOWN || b == GT_UNKNOWN || a == b)
        gt_table_add(table, GT_PLAIN, "%s", "");
    else
        gt_table_add(table, b < a ? GT_GREEN : GT_RED, "%s%s", b > a ? "+" : "",
                     gt_show_count(b - a).text);
}

// The median, and half the width of its 95% interval.
static void add_median_cell(struct gt_table *table, const struct gt_step_time *time) {
    double margin = (time->high_ns - time->low_ns) / 2 / time->median_ns;
    if (isfinite(margin))
        gt_table_add(table, GT_PLAIN, "%s ±%s", gt_show_time(time->median_ns).text,
                     gt_show_share(margin).text);
    else
        gt_table_add(table, GT_PLAIN, "%s", gt_show_time(time->median_ns).text);
}

static void add_change_cell(struct gt_table *table, enum gt_style style, double ratio) {
    gt_table_add(table, style, "%s%s", isfinite(ratio) && ratio > 1 ? "+" : "",
                 isfinite(ratio) ? gt_show_share(ratio - 1).text : "");
}

static void add_time_row(struct gt_table *table, const char *name, double a_ns, double b_ns) {
    if (isnan(a_ns) && isnan(b_ns))
        return;
    gt_table_add(table, GT_PLAIN, "%s", name);
    gt_table_add(table, GT_PLAIN, "%s", gt_show_time(a_ns).text);
    gt_table_add(table, GT_PLAIN, "%s", gt_show_time(b_ns).text);
    add_change_cell(table, GT_PLAIN, b_ns / a_ns);
}

static void add_bytes_row(struct gt_table *table, const struct gt_kind_change *kind) {
    double a = gt_kind_bytes(kind, GT_A), b = gt_kind_bytes(kind, GT_B);
    if (!kind->sides[GT_A].kind || !kind->sides[GT_B].kind || (isnan(a) && isnan(b)))
        return;
    const struct gt_floor *floors[] = {&kind->sides[GT_A].kind->summary.floor,
                                       &kind->sides[GT_B].kind->summary.floor};
    bool is_whole =
        (isnan(a) || floors[GT_A]->coverage == 1) && (isnan(b) || floors[GT_B]->coverage == 1);
    gt_table_add(table, GT_PLAIN, "%s", is_whole ? "bytes" : "known bytes");
    gt_table_add(table, GT_PLAIN, "%s", gt_show_bytes(a, floors[GT_A]->is_bound).text);
    gt_table_add(table, GT_PLAIN, "%s", gt_show_bytes(b, floors[GT_B]->is_bound).text);
    // Bytes by one kind of evidence say nothing of those by another.
    bool is_fair = floors[GT_A]->basis == floors[GT_B]->basis;
    add_change_cell(table,
                    !is_whole || !gt_bytes_differ(a, b) ? GT_PLAIN
                    : b < a                             ? GT_GREEN
                                                        : GT_RED,
                    is_fair && a != b ? b / a : NAN);
}

// Beside other kinds, only the counters that moved are worth a row.
static void print_figures(FILE *out, const struct gt_kind_change *kind, bool is_alone) {
    const struct gt_column columns[] = {
        {.title = is_alone ? "per step" : kind->name, .shrinks = true},
        GT_FIGURE("A"),
        GT_FIGURE("B"),
        GT_FIGURE("change")};
    const struct gt_step_time *a = &kind->time.sides[GT_A], *b = &kind->time.sides[GT_B];
    struct gt_table table = GT_TABLE(columns);
    gt_table_add(&table, GT_PLAIN, "time");
    add_median_cell(&table, a);
    add_median_cell(&table, b);
    add_change_cell(&table, gt_style_of_outcome(kind->time.outcome), b->median_ns / a->median_ns);
    if (a->step_count > 1 || b->step_count > 1)
        add_time_row(&table, "mean", a->mean_ns, b->mean_ns);
    add_time_row(&table, "GPU busy", a->busy_ns, b->busy_ns);
    add_bytes_row(&table, kind);
    for (int counter = 0; counter < GT_COUNTER_COUNT; counter++)
        if (is_alone || kind->sides[GT_A].counters[counter] != kind->sides[GT_B].counters[counter])
            add_counter_row(&table, kind, (enum gt_counter)counter);
    gt_table_add(&table, GT_PLAIN, "bound");
    for (int side = GT_A; side < GT_SIDE_COUNT; side++) {
        enum gt_bound bound = kind->sides[side].kind->verdict.bound;
        gt_table_add(&table, GT_PLAIN, "%s", bound ? gt_bound_name(bound) : "unknown");
    }
    gt_table_add(&table, GT_PLAIN, "%s", "");
    fputc('\n', out);
    gt_table_flush(&table, out);
}

static bool has_changed(const struct gt_kernel_change *change) {
    return change->outcome > GT_OUTCOME_SAME || fabs(change->a_count - change->b_count) >= 0.5 ||
           gt_bytes_differ(change->bytes[GT_A], change->bytes[GT_B]);
}

static struct gt_shown show_side_time(const struct gt_tally *side, int64_t time_ns) {
    return side ? gt_show_estimate(gt_show_duration(time_ns), side->estimated_count)
                : (struct gt_shown){"-"};
}

static struct gt_shown show_side_bytes(const struct gt_tally *side, double bytes) {
    return side ? gt_show_bytes(bytes, side->roofline.is_bound) : (struct gt_shown){"-"};
}

static void add_kernel_row(struct gt_table *table, const struct gt_kernel_change *change,
                           bool has_bytes) {
    gt_table_add(table, gt_style_of_outcome(change->outcome), "%s", gt_kernel_change_word(change));
    gt_table_add(table, GT_PLAIN, "%s", change->short_name);
    gt_table_add(table, GT_PLAIN, "%s", change->a ? gt_show_rate(change->a_count).text : "-");
    gt_table_add(table, GT_PLAIN, "%s", change->b ? gt_show_rate(change->b_count).text : "-");
    gt_table_add(table, GT_PLAIN, "%s", show_side_time(change->a, change->a_ns).text);
    gt_table_add(table, GT_PLAIN, "%s", show_side_time(change->b, change->b_ns).text);
    if (!has_bytes)
        return;
    gt_table_add(table, GT_PLAIN, "%s", show_side_bytes(change->a, change->bytes[GT_A]).text);
    gt_table_add(table, GT_PLAIN, "%s", show_side_bytes(change->b, change->bytes[GT_B]).text);
}

static void print_kernels(FILE *out, const struct gt_kernel_changes *changes, size_t top) {
    static const struct gt_column columns[] = {
        {.title = ""},        {.title = "kernel, per step", .shrinks = true},
        GT_FIGURE("A count"), GT_FIGURE("B count"),
        GT_FIGURE("A time"),  GT_FIGURE("B time"),
        GT_FIGURE("A bytes"), GT_FIGURE("B bytes")};
    struct gt_table table = GT_TABLE(columns);
    bool has_bytes = false;
    GT_EACH (change, changes)
        has_bytes |= has_changed(change) && !isnan(fmax(change->bytes[GT_A], change->bytes[GT_B]));
    table.column_count -= has_bytes ? 0 : GT_SIDE_COUNT;
    size_t changed = 0, untimed = 0;
    GT_EACH (change, changes) {
        if (has_changed(change) && changed++ < top)
            add_kernel_row(&table, change, has_bytes);
        untimed += change->outcome == GT_OUTCOME_UNKNOWN;
    }
    if (!changes->count)
        return;
    fputc('\n', out);
    if (changed)
        gt_table_flush(&table, out);
    if (changed > top)
        gt_print_wrapped(out, GT_DIM, "  ", 2, "and %zu more; --top shows them", changed - top);
    if (!changed)
        gt_print_wrapped(out, GT_PLAIN, "  ", 2, "Both run the same kernels%s.",
                         untimed ? "" : ", none of them significantly faster or slower");
}

static bool has_other_kernels(const struct gt_kind_change *kind) {
    GT_EACH (change, &kind->kernels)
        if (has_changed(change) && fmax(change->a_count, change->b_count) >= 0.5)
            return true;
    return false;
}

static const char *outcome_words(const struct gt_kind_change *kind) {
    switch (kind->exclusion) {
    case GT_ONE_SIDE_ONLY:
        return kind->sides[GT_A].kind ? "only in A" : "only in B";
    case GT_FEW_STEPS:
        return "few steps";
    case GT_OTHER_SIZES:
        return "other sizes";
    case GT_WARM_UP_ONLY:
        return "warm-up";
    case GT_NO_TIMES:
        return "unknown";
    case GT_INCLUDED:
        break;
    }
    bool has_moved = fabs(log(kind->time.speedup)) > log1p(kind->time.threshold);
    return kind->time.outcome == GT_OUTCOME_SAME && has_moved ? "within noise"
                                                              : gt_outcome_name(kind->time.outcome);
}

static void add_kind_row(struct gt_table *table, const struct gt_kind_change *kind) {
    const struct gt_kind_side *sides = kind->sides;
    if (sides[GT_A].kind && sides[GT_B].kind &&
        strcmp(kind->name, sides[GT_B].kind->kind->name) != 0)
        gt_table_add(table, GT_PLAIN, "%s = %s", kind->name, sides[GT_B].kind->kind->name);
    else
        gt_table_add(table, GT_PLAIN, "%s", kind->name);
    for (int side = GT_A; side < GT_SIDE_COUNT; side++) {
        if (sides[side].kind)
            gt_table_add(table, GT_PLAIN, "%s %3.0f%%",
                         gt_show_count((int64_t)sides[side].step_count).text,
                         100 * sides[side].step_share);
        else
            gt_table_add(table, GT_PLAIN, "-");
    }
    for (int side = GT_A; side < GT_SIDE_COUNT; side++)
        gt_table_add(table, GT_PLAIN, "%s",
                     sides[side].kind ? gt_show_time(kind->time.sides[side].median_ns).text : "-");
    enum gt_style style = kind->exclusion ? GT_DIM : gt_style_of_outcome(kind->time.outcome);
    add_change_cell(table, style, 1 / kind->time.speedup);
    gt_table_add(table, style, "%s", outcome_words(kind));
}

// Above 0 for a kind whose time, counters or kernels changed, and highest where time moved most.
static double interest_of(const struct gt_kind_change *kind) {
    if (!gt_is_like_for_like(kind))
        return 0;
    if (kind->time.outcome > GT_OUTCOME_SAME)
        return 2 + kind->weight *
                       fabs(kind->time.sides[GT_B].median_ns - kind->time.sides[GT_A].median_ns);
    return !gt_has_same_counts(kind) || has_other_kernels(kind) ? 1 : 0;
}

struct ranked_kind {
    const struct gt_kind_change *kind;
    double interest;
};

static int compare_interest(const void *first, const void *second) {
    const struct ranked_kind *a = first, *b = second;
    return a->interest != b->interest ? GT_ORDER(b->interest, a->interest)
                                      : GT_ORDER(a->kind, b->kind);
}

static void print_changed_kinds(FILE *out, const struct gt_diff *diff, size_t top) {
    GT_VEC(struct ranked_kind) changed = {0};
    bool does_any_compare = false;
    GT_EACH (kind, &diff->kinds) {
        does_any_compare |= gt_is_like_for_like(kind);
        if (interest_of(kind) > 0)
            GT_PUSH(&changed, (struct ranked_kind){kind, interest_of(kind)});
    }
    if (!does_any_compare)
        return;
    GT_SORT(&changed, compare_interest);
    size_t shown = GT_MIN(changed.count, GT_MAX(top * DETAILED_KINDS / GT_DEFAULT_TOP, 1U));
    for (size_t i = 0; i < shown; i++) {
        print_figures(out, changed.items[i].kind, false);
        print_kernels(out, &changed.items[i].kind->kernels, top);
    }
    if (!changed.count || shown < changed.count)
        fputc('\n', out);
    if (!changed.count)
        gt_print_wrapped(out, GT_PLAIN, "  ", 2,
                         "The kinds that compare have the same counters and kernels.");
    else if (shown < changed.count)
        gt_print_wrapped(out, GT_DIM, "  ", 2, "%zu more kind%s changed; --kind opens one",
                         changed.count - shown, gt_plural((int64_t)(changed.count - shown)));
    GT_VEC_FREE(&changed);
}

static void print_kinds(FILE *out, const struct gt_diff *diff, size_t top) {
    static const struct gt_column columns[] = {{.title = "kind of step", .shrinks = GT_KEEPS_END},
                                               GT_FIGURE("A steps"),
                                               GT_FIGURE("B steps"),
                                               GT_FIGURE("A time"),
                                               GT_FIGURE("B time"),
                                               GT_FIGURE("change"),
                                               {.title = ""}};
    struct gt_table table = GT_TABLE(columns);
    size_t hidden = 0;
    GT_EACH (kind, &diff->kinds) {
        if ((size_t)(kind - diff->kinds.items) < top || interest_of(kind) > 1)
            add_kind_row(&table, kind);
        else
            hidden++;
    }
    fputc('\n', out);
    gt_table_flush(&table, out);
    if (hidden)
        gt_print_wrapped(out, GT_DIM, "  ", 2, "and %zu more; --top shows them", hidden);
}

static void print_side(FILE *out, const struct gt_diff *diff, int side, const char *name) {
    const struct gt_report *report = side == GT_A ? diff->a : diff->b;
    int64_t step_count = 0;
    GT_EACH (kind, &diff->kinds)
        step_count += (int64_t)kind->sides[side].step_count;
    gt_print(out, GT_BOLD, "%c", "AB"[side]);
    gt_print(out, GT_PLAIN, "  %s", name);
    if (diff->run_counts[side] > 1)
        gt_print(out, GT_PLAIN, " and %zu more", diff->run_counts[side] - 1);
    if (report->main->steps.source == GT_STEPS_RUN)
        gt_print(out, GT_DIM, "  no steps; the run counts as one");
    else
        gt_print(out, GT_DIM, "  %s step%s%s%s", gt_show_count(step_count).text,
                 gt_plural(step_count), report->focus ? " of " : "",
                 report->focus ? report->focus : "");
    fputc('\n', out);
}

static void print_summary(FILE *out, const struct gt_diff *diff) {
    const struct gt_time_change *time = &diff->time;
    gt_print_wrapped(out,
                     time->outcome > GT_OUTCOME_SAME ? gt_style_of_outcome(time->outcome) : GT_BOLD,
                     "", 0, "%s", diff->summary);
    if (diff->code_summary)
        gt_print_wrapped(out, GT_PLAIN, "", 0, "%s", diff->code_summary);
    if (time->outcome != GT_OUTCOME_SAME)
        return;
    gt_print_wrapped(out, GT_DIM, "", 0, "A change counts once it exceeds %.3g%% and the %s.",
                     time->threshold < 0.1 ? round(1000 * time->threshold) / 10
                                           : round(100 * time->threshold),
                     time->has_run_spread
                         ? "spread between runs"
                         : "noise, and shows in the fastest steps too. More runs show a smaller "
                           "one: gputally diff A1 A2 A3 vs B1 B2 B3");
}

void gt_print_diff(FILE *out, const struct gt_diff *diff, const char *a_name, const char *b_name,
                   enum gt_breakdown by, size_t top) {
    print_side(out, diff, GT_A, a_name);
    print_side(out, diff, GT_B, b_name);
    fputc('\n', out);
    print_summary(out, diff);
    bool is_by_kernel = by == GT_BREAKDOWN_KERNEL;
    if (diff->kinds.count == 1 && diff->kinds.items->exclusion != GT_ONE_SIDE_ONLY) {
        print_figures(out, diff->kinds.items, true);
        if (is_by_kernel)
            print_kernels(out, &diff->kinds.items->kernels, top);
    } else if (diff->kinds.count && !diff->a->is_empty && !diff->b->is_empty) {
        print_kinds(out, diff, top);
        if (is_by_kernel)
            print_changed_kinds(out, diff, top);
    }
    if (by == GT_BREAKDOWN_MEMORY)
        gt_print_peaks(out, diff, top);
    else if (!is_by_kernel && !diff->a->is_empty && !diff->b->is_empty)
        gt_print_code_changes(out, diff, by == GT_BREAKDOWN_LINE ? GT_CODE_LINES : GT_CODE_MODULES,
                              top);
    gt_print_memory_change(out, diff);
    if (diff->warnings.count || diff->a->warnings.count || diff->b->warnings.count)
        fputc('\n', out);
    GT_EACH (warning, &diff->warnings)
        gt_print_warning(out, "", *warning);
    GT_EACH (warning, &diff->a->warnings)
        gt_print_warning(out, "A: ", warning->text);
    GT_EACH (warning, &diff->b->warnings)
        gt_print_warning(out, "B: ", warning->text);
}
