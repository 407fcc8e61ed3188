#include "tool/budget/evidence.h"

#include "tool/analyse/deltas.h"
#include "tool/budget/bytes.h"
#include "tool/budget/memory.h"
#include "tool/model/build.h"
#include "tool/model/names.h"

#include <inttypes.h>
#include <math.h>

static void add_kernels(struct gt_evidence *evidence, const struct gt_inspection *inspection) {
    GT_EACH (kernel, &inspection->kernels)
        GT_PUSH(&evidence->codes,
                (struct gt_named_kernel){.kernel = kernel,

                                         .short_name = gt_short_name(kernel->symbol)});
}

int gt_evidence_add_binary(struct gt_evidence *evidence, const char *path, struct gt_error *error) {
    struct gt_inspection inspection = {0};
    int result = gt_inspect_binary(path, NULL, &inspection, error);
    if (result) {
        gt_inspection_free(&inspection);
        return result;
    }
    if (!inspection.is_complete)
        GT_PUSH(&evidence->doubts,
                gt_format("part of %s is unreadable; `gputally kernels` says which", path));
    else if (!inspection.kernels.count)
        GT_PUSH(&evidence->doubts, gt_format("%s holds no kernel", path));
    GT_PUSH(&evidence->inspections, inspection);
    add_kernels(evidence, &inspection);
    evidence->has_binary = true;
    return 0;
}

static void doubt_run(struct gt_evidence *evidence) {
    const struct gt_report *report = evidence->report;
    if (evidence->trace->exit_status > 0)
        GT_PUSH(&evidence->doubts, gt_format("the program failed, with status %" PRId64,
                                             evidence->trace->exit_status));
    if (report->is_empty)
        GT_PUSH(&evidence->doubts, gt_strdup("the run has no GPU work"));
    else if (report->shows_no_work)
        GT_PUSH(&evidence->doubts, gt_strdup("the run's GPU work is unknown"));
    else if (!report->has_whole_counts)
        GT_PUSH(&evidence->doubts, gt_strdup("the counts may be short"));
    GT_EACH (warning, &report->warnings)
        if (report->shows_no_work ||
            (!report->has_whole_counts && warning->kind == GT_NOTE_INCOMPLETE))
            GT_PUSH(&evidence->doubts, gt_strdup(warning->text));
}

int gt_evidence_add_run(struct gt_evidence *evidence, struct gt_trace *trace, bool wants_code,
                        struct gt_error *error) {
    evidence->trace = trace;
    int result = gt_report_new(trace, NULL, &evidence->report, error);
    if (result)
        return result;
    gt_costs_take(evidence->report, &evidence->costs);
    doubt_run(evidence);
    if (wants_code && !evidence->has_binary)
        add_kernels(evidence, &evidence->report->inspection);
    return 0;
}

void gt_evidence_free(struct gt_evidence *evidence) {
    GT_EACH (code, &evidence->codes)
        free(code->short_name);
    GT_EACH (inspection, &evidence->inspections)
        gt_inspection_free(inspection);
    GT_EACH (doubt, &evidence->doubts)
        free(*doubt);
    GT_VEC_FREE(&evidence->codes);
    GT_VEC_FREE(&evidence->inspections);
    GT_VEC_FREE(&evidence->doubts);
    gt_costs_free(&evidence->costs);
    if (evidence->report)
        gt_report_free(evidence->report);
    gt_trace_free(evidence->trace);
}

const char *gt_doubt_about(const struct gt_evidence *evidence, enum gt_scope scope) {
    if (!evidence->report)
        return "a binary has no counts; give a trace or a command too";
    const struct gt_process_report *main = evidence->report->main;
    if (scope != GT_SCOPE_STEP || gt_has_true_steps(main))
        return NULL;
    return main->summary.dropped_steady_count
               ? "the ring kept no steady step; give a larger --keep, or use [total]"
               : "no steady step; run more steps, mark them, or use [total]";
}

const struct gt_inventory *gt_inventory_behind(const struct gt_evidence *evidence,
                                               const struct gt_cost *cost) {
    return cost->kind ? &cost->inventory : &evidence->costs.inventory;
}

// Fusing kernels passes a floor, unless it saves more than a quarter and more than two; the loss of
// whole layers to the CPU does not.
static struct gt_measurement measure_counter(const struct gt_cost *cost, const struct gt_key *key) {
    const struct gt_count_cost *count = &cost->counts[key->which];
    if (!key->is_floor)
        return (struct gt_measurement){
            .value = count->worst, .slack = count->slack, .count = count};
    double median = (double)count->median;
    return (struct gt_measurement){
        .value = count->median, .slack = fmin(fmax(fmax(median / 4, 2), count->slack), median - 1)};
}

static int64_t compare_lists(const struct gt_key *key, const struct gt_inventory *baseline,
                             const struct gt_inventory *run) {
    if (key->measure == GT_MEASURE_FIXED)
        return gt_fixed_part(&baseline->lists[key->which], &run->lists[key->which], NULL);
    struct gt_deltas deltas = {0};
    gt_deltas_of_set(&baseline->lists[GT_LIST_KERNELS], &run->lists[GT_LIST_KERNELS], &deltas);
    int64_t count = (int64_t)deltas.count;
    GT_VEC_FREE(&deltas);
    return count;
}

struct gt_measurement gt_measure(const struct gt_evidence *evidence, const struct gt_cost *cost,
                                 const struct gt_key *key, const struct gt_inventory *baseline) {
    bool is_total = cost == &evidence->costs.total;
    const char *doubt = gt_doubt_about(evidence, is_total ? GT_SCOPE_TOTAL : GT_SCOPE_STEP);
    struct gt_measurement measurement = {.value = GT_UNKNOWN, .doubt = doubt};
    if (!evidence->report)
        return measurement;
    if (key->measure == GT_MEASURE_MEMORY)
        return doubt ? measurement : gt_measure_memory(evidence, cost, key);
    if (key->measure == GT_MEASURE_BYTES)
        return doubt ? measurement : gt_measure_bytes(evidence, cost);
    bool is_of_waits = key->measure == GT_MEASURE_FIXED && key->which == GT_LIST_WAITS;
    int counter = key->measure == GT_MEASURE_COUNTER ? key->which
                  : is_of_waits                      ? GT_WAIT_POINTS
                                                     : GT_DISPATCHES;
    if (key->measure == GT_MEASURE_TIME) {
        measurement.value = doubt ? GT_UNKNOWN : cost->times_ns[key->which];
        measurement.slack = cost->time_slacks_ns[key->which];
        if (!doubt && measurement.value == GT_UNKNOWN)
            measurement.doubt = "none of these steps was timed";
    } else if (evidence->report->counters[counter] == GT_UNKNOWN) {
        measurement.doubt = "this trace cannot tell";
    } else if (key->measure == GT_MEASURE_COUNTER) {
        measurement = measure_counter(cost, key);
        measurement.doubt = doubt;
    } else if (!doubt && !baseline) {
        measurement.doubt = "there is no baseline to compare with; write it with --update";
    } else if (!doubt) {
        measurement.value = compare_lists(key, baseline, gt_inventory_behind(evidence, cost));
    }
    return measurement;
}
