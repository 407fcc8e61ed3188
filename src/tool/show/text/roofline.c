// How near the steps and each shape of kernel come to the device's ceilings.
#include "tool/show/text/common.h"

#include <math.h>
#include <string.h>

enum { FLOORS_SHOWN = 2, SHAPES_SHOWN = 12 };

// A floor that leaves out nearly all of a step's time is left to --json.
static const double LEAST_COVERAGE = 0.1;

static const struct gt_shown blank = {"-"};

static struct gt_shown or_blank(struct gt_shown figure, double value) {
    return isnan(value) ? blank : figure;
}

struct gt_shown gt_show_roof(const struct gt_roofline *roofline) {
    return or_blank(gt_show_at_most(gt_show_roof_share(roofline), roofline->is_share_bound),
                    roofline->share);
}

struct gt_shown gt_show_bytes(double bytes, bool is_bound) {
    return gt_show_at_most(gt_show_size(gt_whole_ns(bytes)), is_bound);
}

void gt_print_floors(FILE *out, const struct gt_report *report, size_t top) {
    const struct gt_process_report *main = report->main;
    size_t shown = 0, most = top > GT_DEFAULT_TOP ? top : FLOORS_SHOWN;
    GT_EACH (kind, &main->kinds) {
        const char *summary = kind->summary.floor.summary;
        if (!summary || kind->summary.floor.time_coverage < LEAST_COVERAGE || shown == most ||
            (report->focus && !kind->kind->is_in_focus))
            continue;
        gt_print_fact(out, shown++ ? "" : "Floor",
                      main->steps.source == GT_STEPS_RUN ? gt_format("the run %s", summary)
                      : main->kinds.count == 1
                          ? gt_format("a step %s", summary)
                          : gt_format("a step of %s %s", kind->kind->name, summary));
    }
}

static struct gt_shown show_bottleneck(const struct gt_roofline *roofline) {
    struct gt_shown shown = blank;
    if (roofline->bottleneck)
        snprintf(shown.text, sizeof shown.text, "%s%s", gt_bottleneck_name(roofline->bottleneck),
                 roofline->is_share_bound && roofline->bottleneck == GT_BOTTLENECK_MEMORY ? "?"
                                                                                          : "");
    return shown;
}

// Three figures, and no unit: the column's title has it.
static struct gt_shown show_number(double value, bool is_bound) {
    struct gt_shown shown;
    if (value < 0.001)
        return (struct gt_shown){"<0.001"};
    snprintf(shown.text, sizeof shown.text, "%.*f", (value < 99.95) + (value < 9.995) + (value < 1),
             value);
    return or_blank(gt_show_at_most(shown, is_bound), value);
}

enum { KERNEL, SHAPE, COUNT, EACH, SHARE, BYTES, BANDWIDTH, ARITHMETIC, ROOF, LIMIT, COLUMN_COUNT };

static void fill_figures(const struct gt_shape *shape, struct gt_shown cells[COLUMN_COUNT]) {
    const struct gt_roofline *roofline = &shape->roofline;
    cells[COUNT] = gt_show_count(shape->count);
    cells[EACH] = or_blank(gt_show_estimate(gt_show_time(shape->mean_ns), shape->estimated_count),
                           shape->mean_ns);
    cells[SHARE] = or_blank(gt_show_share(shape->time_share), shape->time_share);
    cells[BYTES] = or_blank(gt_show_bytes(roofline->bytes, roofline->is_bound), roofline->bytes);
    cells[BANDWIDTH] = show_number(roofline->bytes_per_ns, roofline->is_bound);
    cells[ARITHMETIC] = show_number(roofline->flops_per_ns / 1000, false);
    cells[ROOF] = gt_show_roof(roofline);
    cells[LIMIT] = show_bottleneck(roofline);
}

// A column in which nothing is known is left out.
static void print_table(FILE *out, const struct gt_shape *shapes, size_t count) {
    static const struct gt_column all[COLUMN_COUNT] = {{.title = "kernel", .shrinks = true},
                                                       {.title = "shape"},
                                                       GT_FIGURE("count"),
                                                       GT_FIGURE("each"),
                                                       GT_FIGURE("share"),
                                                       GT_FIGURE("bytes"),
                                                       GT_FIGURE("GB/s"),
                                                       GT_FIGURE("TFLOP/s"),
                                                       GT_FIGURE("roof"),
                                                       {.title = "limit"}};
    struct gt_shown(*cells)[COLUMN_COUNT] = gt_alloc(count, sizeof *cells);
    bool is_shown[COLUMN_COUNT] = {[KERNEL] = true, [SHAPE] = true};
    for (size_t i = 0; i < count; i++) {
        fill_figures(&shapes[i], cells[i]);
        for (int column = COUNT; column < COLUMN_COUNT; column++)
            is_shown[column] |= strcmp(cells[i][column].text, blank.text) != 0;
    }
    struct gt_column columns[COLUMN_COUNT];
    struct gt_table table = {.columns = columns, .indent = 2};
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (is_shown[column])
            columns[table.column_count++] = all[column];
    for (size_t i = 0; i < count; i++) {
        gt_table_add(&table, GT_PLAIN, "%s", shapes[i].kernel->short_name);
        gt_table_add(&table, GT_PLAIN, "%s", shapes[i].name);
        for (int column = COUNT; column < COLUMN_COUNT; column++)
            if (is_shown[column])
                gt_table_add(&table, GT_PLAIN, "%s", cells[i][column].text);
    }
    gt_table_flush(&table, out);
    free(cells);
}

static void print_ceilings(FILE *out, const struct gt_report *report) {
    static const char *const peaks[GT_PEAK_COUNT] = {NULL, "f32", "16-bit matrices"};
    struct gt_map seen = {0};
    GT_EACH (device, &report->main->process->devices) {
        const struct gt_ceilings *ceilings = &device->ceilings;
        if (!ceilings->bytes_per_ns || (*gt_map_at(&seen, device->name))++)
            continue;
        char *line = gt_format("%s: %s", gt_text_of(report->trace, device->name),
                               gt_show_bandwidth(ceilings->bytes_per_ns).text);
        for (int peak = GT_PEAK_F32; peak < GT_PEAK_COUNT; peak++)
            if (ceilings->flops_per_ns[peak] > 0)
                gt_append(&line, ", %s in %s", gt_show_flop_rate(ceilings->flops_per_ns[peak]).text,
                          peaks[peak]);
        gt_print_wrapped(out, GT_DIM, "  Ceilings  ", 12, "%s", line);
        free(line);
    }
    if (!seen.count)
        gt_print_wrapped(out, GT_DIM, "  Ceilings  ", 12,
                         "unknown, and so are shares of the roof. On a machine with that device, "
                         "run `gputally ceilings` and report again.");
    gt_map_free(&seen);
}

static void print_bases(FILE *out, const struct gt_shape *shapes, size_t count) {
    static const char *const meanings[GT_ROOF_BASIS_COUNT] = {
        [GT_ROOF_BASIS_BINDINGS] =
            "bindings: the buffer ranges that a dispatch can reach, so an upper "
            "bound (≤). FLOPs are unknown, and the roof is memory's alone.",
        [GT_ROOF_BASIS_SHAPES] =
            "shapes, as MxNxK: each operand once, and 2 FLOPs for a multiply-add.",
        [GT_ROOF_BASIS_COUNTERS] =
            "counters: the traffic to and from DRAM, in the dispatches that were sampled. It is at "
            "most (≤) that for a kernel that shares its samples with others. With no FLOPs, the "
            "arithmetic roof is the peak rate of tensor cores or of instructions.",
    };
    bool is_used[GT_ROOF_BASIS_COUNT] = {0}, has_excess = false, may_be_cached = false;
    for (size_t i = 0; i < count; i++) {
        is_used[shapes[i].roofline.basis] = true;
        has_excess |= shapes[i].exceeds_roof;
        may_be_cached |= shapes[i].roofline.is_share_bound && !shapes[i].roofline.is_bound;
    }
    for (int basis = GT_ROOF_BASIS_COUNT - 1; basis > GT_ROOF_BASIS_NONE; basis--)
        if (is_used[basis])
            gt_print_wrapped(out, GT_DIM, "  Basis     ", 12, "%s", meanings[basis]);
    if (may_be_cached)
        gt_print_wrapped(out, GT_DIM, "  memory?   ", 12, "a cache may hold much of its operands.");
    if (is_used[GT_ROOF_BASIS_NONE] || has_excess)
        gt_print_wrapped(out, GT_DIM, "  -         ", 12, "unknown%s",
                         has_excess ? ". Some have more bytes than memory could bring in their "
                                      "time: a cache serves them, or they touch only a part."
                                    : "");
}

void gt_print_shapes(FILE *out, const struct gt_report *report, size_t top) {
    size_t count = GT_MIN(report->shapes.count, top == GT_DEFAULT_TOP ? SHAPES_SHOWN : top);
    if (!count)
        return;
    fputc('\n', out);
    print_table(out, report->shapes.items, count);
    if (count < report->shapes.count)
        gt_print_wrapped(out, GT_DIM, "  ", 2, "and %zu more; --top shows them",
                         report->shapes.count - count);
    fputc('\n', out);
    if (!report->has_evidence) {
        gt_print_wrapped(
            out, GT_PLAIN, "  ", 2,
            "Bytes and FLOPs are unknown. `gputally record --roofline` finds them, and so "
            "does a PyTorch profile with record_shapes=True for its matmuls.");
        return;
    }
    print_ceilings(out, report);
    print_bases(out, report->shapes.items, count);
}
