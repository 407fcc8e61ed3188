#include "tool/budget/bytes.h"

#include "tool/base/text.h"

#include <string.h>

// Below this share of the kernels' time, or of untimed dispatches, too much is unknown to pass.
static const double LEAST_COVERAGE = 0.5;

struct reading {
    const struct gt_floor *floor;      // NULL where no process has evidence
    const struct gt_kind_report *kind; // NULL for the loop
};

static void consider(struct reading *most, const struct gt_floor *floor,
                     const struct gt_kind_report *kind) {
    if (floor->basis && (!most->floor || floor->most_bytes > most->floor->most_bytes))
        *most = (struct reading){floor, kind};
}

static struct reading highest(const struct gt_evidence *evidence, const struct gt_cost *cost) {
    struct reading most = {0};
    GT_EACH (process, &evidence->report->processes) {
        if (!gt_has_true_steps(process))
            continue;
        if (!cost->kind)
            consider(&most, &process->summary.floor, NULL);
        GT_EACH (kind, &process->kinds)
            if (cost->kind && strcmp(kind->kind->name, cost->kind->name) == 0)
                consider(&most, &kind->summary.floor, kind);
    }
    return most;
}

struct gt_measurement gt_measure_bytes(const struct gt_evidence *evidence,
                                       const struct gt_cost *cost) {
    const struct gt_floor *floor = highest(evidence, cost).floor;
    if (!floor)
        return (struct gt_measurement){.value = GT_UNKNOWN,
                                       .doubt =
                                           "the trace has no kernel's bytes; they need `record "
                                           "--roofline` and bindings that are no pools"};
    bool is_covered = gt_floor_coverage(floor) >= LEAST_COVERAGE;
    return (struct gt_measurement){
        .value = floor->most_bytes,
        .slack = (double)floor->most_bytes - floor->bytes,
        .doubt = is_covered ? NULL : "the bytes of most of the work are unknown"};
}

char *gt_explain_bytes(const struct gt_evidence *evidence, const struct gt_cost *cost) {
    struct reading most = highest(evidence, cost);
    if (!most.floor)
        return gt_strdup("");
    char *text =
        gt_format(" in step %zu%s%s, by its %s", most.floor->worst_step, most.kind ? " of " : "",
                  most.kind ? most.kind->kind->name : "", gt_roof_basis_name(most.floor->basis));
    const struct gt_tally *heaviest = NULL;
    double bytes = 0;
    for (size_t i = 0; i < (most.kind ? most.kind->kernels.count : evidence->report->kernels.count);
         i++) {
        const struct gt_step_tally *row = most.kind ? &most.kind->kernels.items[i] : NULL;
        const struct gt_tally *kernel = row ? row->tally : &evidence->report->kernels.items[i];
        double own_bytes = row ? row->step_bytes : kernel->step_bytes;
        heaviest = own_bytes > bytes ? kernel : heaviest;
        bytes = own_bytes > bytes ? own_bytes : bytes;
    }
    if (heaviest)
        gt_append(&text, "; %s from %s", gt_show_size(gt_whole_ns(bytes)).text,
                  gt_brief(heaviest->short_name).text);
    return text;
}
